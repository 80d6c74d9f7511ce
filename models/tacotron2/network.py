"""Tacotron2: an encoder, and a decoder step whose state the caller holds."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from melserve.models.layers import (
    NormedConvs,
    Postnet,
    length_mask,
    rows_at,
    speaker_table,
    window_product,
)
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.tacotron2.lstm import LstmCell, lstm_precision

ENDED_LOGIT = 1e3


class Memory(NamedTuple):
    values: Tensor  # [batch, tokens, memory_width]
    keys: Tensor  # [batch, tokens, attention_width]

    def read(self, weights: Tensor) -> Tensor:
        return torch.bmm(weights[:, None], self.values)[:, 0].float()


class AttentionState(NamedTuple):
    hidden: Tensor  # [batch, attention_lstm_width]
    cell: Tensor
    context: Tensor  # [batch, memory_width]
    weights: Tensor  # [batch, tokens]
    weight_sum: Tensor


class DecoderState(NamedTuple):
    attention: AttentionState
    hidden: Tensor  # [batch, decoder_lstm_width]
    cell: Tensor
    frames: Tensor  # [batch, reduction * bands]


class Encoder(nn.Module):
    def __init__(self, config: Tacotron2Config, symbols: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols, config.embedding_width)
        bound = math.sqrt(3 * 2 / (symbols + config.embedding_width))
        nn.init.uniform_(self.embedding.weight, -bound, bound)
        widths = [config.embedding_width, *[config.encoder_width] * config.encoder_layers]
        self.convs = NormedConvs(widths, config.encoder_kernel, config.encoder_dropout, torch.relu)
        self.forwards = nn.LSTM(widths[-1], config.memory_width // 2, batch_first=True)
        self.backwards = nn.LSTM(widths[-1], config.memory_width // 2, batch_first=True)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        mask = length_mask(lengths, tokens.shape[1])
        features = self.convs(self.embedding(tokens), mask)
        # Reversing each row within its length is several times faster than a packed sequence.
        places = torch.arange(tokens.shape[1], device=tokens.device)
        mirror = (lengths[:, None] - 1 - places).clamp(min=0)
        with lstm_precision(features) as features:
            backwards = rows_at(self.backwards(rows_at(features, mirror))[0], mirror)
            return torch.cat([self.forwards(features)[0], backwards], -1) * mask


class Attention(nn.Module):
    """Location-sensitive: the scores also see the last weights and their running sum."""

    def __init__(self, config: Tacotron2Config) -> None:
        super().__init__()
        width, kernel = config.attention_width, config.location_kernel
        self.query = nn.Linear(config.attention_lstm_width, width, bias=False)
        self.key = nn.Linear(config.memory_width, width)
        self.location_conv = nn.Linear(2 * kernel, config.location_filters, bias=False)
        self.location = nn.Linear(config.location_filters, width, bias=False)
        self.activation = nn.Tanh()
        self.score = nn.Linear(width, 1)
        self.sigmoid_norm = config.attention_norm == "sigmoid"

    def forward(self, query: Tensor, history: Tensor, keys: Tensor, blocked: Tensor) -> Tensor:
        """`history` is [batch, tokens, 2]; `blocked` and the weights are [batch, tokens]."""
        features = self.location(window_product(history, self.location_conv.weight))
        features += keys
        features += self.query(query)[:, None]
        scores: Tensor = self.score(self.activation(features))[..., 0]
        if self.sigmoid_norm:
            scores = functional.logsigmoid(scores.float())
        return scores.masked_fill(blocked, -math.inf).softmax(-1, dtype=torch.float32)


class Tacotron2(nn.Module):
    def __init__(
        self, config: Tacotron2Config, symbols: int, bands: int, speakers: int = 1
    ) -> None:
        super().__init__()
        self.config, self.bands = config, bands
        step_width = bands * config.reduction
        self.feedback_width = step_width if config.feedback == "step" else bands
        self.encoder = Encoder(config, symbols)
        self.speaker_embedding = speaker_table(speakers, config.memory_width, 0.1)
        # The reference prenet has no bias. These stay zero, unless a checkpoint brings its own.
        self.prenet = nn.ModuleList(
            nn.Linear(inputs, config.prenet_width)
            for inputs in (self.feedback_width, config.prenet_width)
        )
        self.attention_lstm = LstmCell(
            config.prenet_width + config.memory_width,
            config.attention_lstm_width,
            config.attention_lstm_dropout,
            config.zoneout,
        )
        self.attention = Attention(config)
        self.decoder_lstm = LstmCell(
            config.attention_lstm_width + config.memory_width,
            config.decoder_lstm_width,
            config.decoder_lstm_dropout,
            config.zoneout,
        )
        # A step's frames, then its stop logit.
        self.heads = nn.Linear(
            config.decoder_lstm_width + config.memory_width, step_width + config.gates
        )
        self.postnet_width = step_width if config.postnet_input == "step" else bands
        self.postnet = Postnet(self.postnet_width, config.postnet)
        for layer in (*self.prenet, self.attention.key, self.attention.score):
            nn.init.zeros_(layer.get_parameter("bias")).requires_grad_(False)

    def encode(self, tokens: Tensor, lengths: Tensor, speaker: Tensor | None = None) -> Memory:
        """`speaker` is each row's vector."""
        values = self.encoder(tokens, lengths).float()
        if speaker is not None:
            values = values + speaker[:, None]
        return Memory(values, self.attention.key(values).float())

    def first_state(self, lengths: Tensor, tokens: int) -> DecoderState:
        config = self.config

        def zeros(width: int) -> Tensor:
            return torch.zeros(lengths.shape[0], width, device=lengths.device)

        weights = zeros(tokens)
        if config.uniform_first_weights:
            weights = length_mask(lengths, tokens)[..., 0] / lengths[:, None]
        query, output = zeros(config.attention_lstm_width), zeros(config.decoder_lstm_width)
        attention = AttentionState(query, query, zeros(config.memory_width), weights, zeros(tokens))
        return DecoderState(attention, output, output, zeros(self.bands * config.reduction))

    def run_prenet(self, frames: Tensor, keep: Tensor) -> Tensor:
        """`keep` [2, ..., prenet_width] is the dropout: 0, or what scales a survivor."""
        features = frames[..., -self.feedback_width :]
        for layer, factors in zip(self.prenet, keep, strict=True):
            features = layer(features).relu_() * factors
        return features

    def attend(self, query: Tensor, state: AttentionState, keys: Tensor, blocked: Tensor) -> Tensor:
        """The next weights [batch, tokens]."""
        history = torch.stack(self.get_history(state), -1)
        weights: Tensor = self.attention(query, history, keys, blocked)
        return weights

    def get_history(self, state: AttentionState) -> tuple[Tensor, Tensor]:
        """Return the last weights and their running sum, as the attention's scores read them."""
        weight_sum = state.weight_sum
        if self.config.uniform_first_weights:  # they stand in for the sum while that is empty
            weight_sum = torch.where(weight_sum.any(1, keepdim=True), weight_sum, state.weights)
        return state.weights, weight_sum

    def read_memory(
        self, query: Tensor, state: AttentionState, memory: Memory, blocked: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the next weights [batch, tokens] and their context [batch, memory_width]."""
        weights = self.attend(query, state, memory.keys, blocked)
        return weights, memory.read(weights)

    def project_outputs(self, hidden: Tensor, context: Tensor) -> Tensor:
        outputs: Tensor = self.heads(torch.cat([hidden, context], -1))
        return outputs.float()

    def emit(self, hidden: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """A step's frames side by side, and its stop logit."""
        outputs = self.project_outputs(hidden, context)
        gates = self.config.gates
        logits = outputs[..., -1] if gates == 1 else outputs[..., -gates:].amax(-1)
        return outputs[..., :-gates], logits

    def step(
        self, state: DecoderState, memory: Memory, blocked: Tensor, keep: Tensor
    ) -> tuple[DecoderState, Tensor]:
        """One step of inference. Returns the new state and the stop logits [batch]."""
        features, last = self.run_prenet(state.frames, keep), state.attention
        if self.config.attend_first:
            weights, context = self.read_memory(last.hidden, last, memory, blocked)
            query, cell = self.attention_lstm([features, context], last.hidden, last.cell)
        else:
            query, cell = self.attention_lstm([features, last.context], last.hidden, last.cell)
            weights, context = self.read_memory(query, last, memory, blocked)
        attention = AttentionState(query, cell, context, weights, last.weight_sum + weights)
        hidden, cell = self.decoder_lstm([query, context], state.hidden, state.cell)
        frames, stop_logits = self.emit(hidden, context)
        return DecoderState(attention, hidden, cell, frames), stop_logits

    def refine(self, frames: Tensor, lengths: Tensor) -> Tensor:
        """The postnet, on [batch, frames, bands] that start on a step and fill their last one."""
        mask = length_mask(lengths, frames.shape[1])
        grouped = (frames * mask).view(frames.shape[0], -1, self.postnet_width)
        refined: Tensor = self.postnet(grouped, mask[:, :: self.postnet_width // self.bands])
        return refined.reshape(frames.shape) * mask
