"""Tacotron2's decoder step in eight kernels. A step waits for launches, not for arithmetic."""

from typing import cast

from torch import Tensor, nn

from melserve.models.tacotron2.lstm import LstmCell
from melserve.models.tacotron2.network import AttentionState, Memory, Tacotron2
from melserve.service.engine.backends.cuda.kernels.attention import compute_scores, read_context
from melserve.service.engine.backends.cuda.kernels.linear import advance_lstm, apply_linear


class FusedLstmCell(LstmCell):
    def forward(self, inputs: list[Tensor], hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        return self.regularise(hidden, cell, *advance_lstm(self.gates, [*inputs, hidden], cell))


class FusedTacotron2(Tacotron2):
    location_weight: Tensor  # the location convolution and its projection, as one matrix

    def run_prenet(self, frames: Tensor, keep: Tensor) -> Tensor:
        features = frames[:, -self.feedback_width :]
        for layer, factors in zip(self.prenet, keep, strict=True):
            features = apply_linear(cast(nn.Linear, layer), [features], factors)
        return features

    def read_memory(
        self, query: Tensor, state: AttentionState, memory: Memory, blocked: Tensor
    ) -> tuple[Tensor, Tensor]:
        query = apply_linear(self.attention.query, [query])
        history = self.get_history(state)
        scores = compute_scores(
            self.attention, self.location_weight, query, history, memory.keys, blocked
        )
        return read_context(scores, memory)

    def project_outputs(self, hidden: Tensor, context: Tensor) -> Tensor:
        return apply_linear(self.heads, [hidden, context])


def fuse_decoder(network: Tacotron2) -> None:
    attention = network.attention
    location = attention.location.weight.float() @ attention.location_conv.weight.float()
    network.register_buffer("location_weight", location.T.contiguous().half())
    network.__class__ = FusedTacotron2
    network.attention_lstm.__class__ = FusedLstmCell
    network.decoder_lstm.__class__ = FusedLstmCell
