"""Tacotron2's inference: encode a piece, take runs of decoder steps, and refine their frames."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from melserve.models.audio.mel import MelScale
from melserve.models.stages import (
    Input,
    Int8,
    RecurrentStage,
    Stage,
    ToMel,
    structure_of,
)
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.tacotron2.network import AttentionState, DecoderState, Memory, Tacotron2

# For each part of the decoder's state but the peak, whether it has an axis of tokens.
STATE_BY_TOKEN = (False, False, False, True, True, False, False, False)
LARGE_POSTNET = 2**19
LARGE_LSTM = 2**21  # a smaller LSTM fits the cache as it is, and int8 dulls its speech


def draw_dropout(config: Tacotron2Config, seed: int, step: int, steps: int) -> NDArray[np.float32]:
    """The prenet's factors [steps, 2, width] from `step` on: a function of the row's own seed."""
    draws = np.random.default_rng([seed, step]).random((steps, 2, config.prenet_width), np.float32)
    kept = (draws >= config.inference_dropout).astype(np.float32)
    return kept / np.float32(1 - config.inference_dropout)


class Encode(Stage):
    """Returns the memory's values and keys, then the decoder's first state but for its peak."""

    name = "encoder"

    def __init__(self, network: Tacotron2) -> None:
        super().__init__()
        self.network = network
        symbols = network.encoder.embedding.num_embeddings
        self.structure = structure_of(network.config, network.bands, symbols)
        self.inputs = {
            "tokens": Input(("tokens",), torch.int64),
            "lengths": Input((), torch.int64),
            "speaker": Input((network.config.memory_width,)),
        }

    def forward(self, tokens: Tensor, lengths: Tensor, speaker: Tensor) -> tuple[Tensor, ...]:
        state = self.network.first_state(lengths, tokens.shape[1])
        return (*self.network.encode(tokens, lengths, speaker), *state.attention, *state[1:])


class Decode(RecurrentStage):
    """A step's outputs are its frames, its stop logit, its attention and the peak."""

    name = "decoder"
    state_size = 9
    int8 = Int8(LARGE_LSTM, "row")
    tolerates_fp16 = True

    def __init__(self, network: Tacotron2) -> None:
        super().__init__()
        config = network.config
        self.network, self.structure = network, structure_of(config, network.bands)
        self.inputs = {
            "values": Input(("tokens", config.memory_width)),
            "keys": Input(("tokens", config.attention_width)),
            "lengths": Input((), torch.int64),
            # Attention sees the tokens from this far behind the peak to this far ahead of it.
            "behind": Input((), torch.int64),
            "ahead": Input((), torch.int64),
            "attention_hidden": Input((config.attention_lstm_width,)),
            "attention_cell": Input((config.attention_lstm_width,)),
            "context": Input((config.memory_width,)),
            "weights": Input(("tokens",)),
            "weight_sum": Input(("tokens",)),
            "hidden": Input((config.decoder_lstm_width,)),
            "cell": Input((config.decoder_lstm_width,)),
            "frames": Input((config.reduction * network.bands,)),
            "peak": Input((), torch.int64),  # the furthest token that attention has peaked on
            "dropout": Input((2, config.prenet_width)),
        }

    def prepare_constants(self, *constants: Tensor) -> Sequence[Tensor]:
        """Return the memory, and for each token the range of peaks from which it is visible."""
        values, keys, lengths, behind, ahead = constants
        positions = torch.arange(values.shape[1], device=values.device)
        min_peaks = positions - ahead[:, None]
        max_peaks = torch.where(positions < lengths[:, None], positions + behind[:, None], -1)
        return values.to(self.network.heads.weight.dtype), keys, min_peaks, max_peaks

    def compute_step(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        values, keys, min_peaks, max_peaks, *attention, hidden, cell, frames, peak, keep = inputs
        blocked = peak[:, None].clamp(min_peaks, max_peaks) != peak[:, None]
        state = DecoderState(AttentionState(*attention), hidden, cell, frames)
        state, logit = self.network.step(state, Memory(values, keys), blocked, keep.transpose(0, 1))
        weights = state.attention.weights
        peak = torch.maximum(peak, weights.argmax(1))
        return (*state.attention, *state[1:], peak, state.frames, logit, weights, peak)

    def compared(self, *outputs: Tensor) -> Sequence[Tensor]:
        """The first few steps: feedback grows any rounding into another, equally good reading."""
        frames, _, alignments, _ = outputs[self.state_size :]
        return frames[:, :4], alignments[:, :4]


class Refine(Stage):
    name = "postnet"
    int8 = Int8(LARGE_POSTNET, "fixed")  # tanh bounds their inputs
    tolerates_fp16 = True

    def __init__(self, network: Tacotron2, scale: MelScale) -> None:
        super().__init__()
        self.network, self.to_mel = network, ToMel(scale, network.bands)
        self.structure = structure_of(network.config, network.bands, scale)
        self.inputs = {
            "steps": Input(("steps", network.config.reduction * network.bands)),
            "lengths": Input((), torch.int64),
        }

    def forward(self, steps: Tensor, lengths: Tensor) -> tuple[Tensor]:
        frames = steps.reshape(steps.shape[0], -1, self.network.bands)
        refined = self.network.refine(frames, lengths * self.network.config.reduction)
        return (self.to_mel(refined),)
