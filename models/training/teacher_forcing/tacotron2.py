"""Tacotron2 on the true frames. It equals a run of `Tacotron2.step`, and trains much faster."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from melserve.models.layers import dropout, in_fp32, length_mask, speaker_vectors
from melserve.models.tacotron2.network import ENDED_LOGIT, AttentionState, Memory, Tacotron2
from melserve.models.training.teacher_forcing.lstm import given, unroll
from melserve.models.training.teacher_forcing.repeated import repeated_product


class Tacotron2Output(NamedTuple):
    before_postnet: Tensor  # [batch, frames, bands]
    mel: Tensor
    stop_logits: Tensor  # [batch, steps]
    alignments: Tensor  # [batch, steps, tokens]


def _attention_states(
    network: Tacotron2, features: Tensor, state: AttentionState, memory: Memory, blocked: Tensor
) -> list[AttentionState]:
    """After each step, from the prenet's `features` [batch, steps, prenet_width]."""
    shares, lstm = given(network.attention_lstm, features)
    read, states = repeated_product(memory.values, torch.float32), []
    # In half precision, gradients summed over hundreds of steps would lose their digits.
    with in_fp32(features.device):
        for share in shares:
            if network.config.attend_first:
                context = read(weights := network.attend(state.hidden, state, memory.keys, blocked))
                query, cell = lstm([share, context], state.hidden, state.cell)
            else:
                query, cell = lstm([share, state.context], state.hidden, state.cell)
                context = read(weights := network.attend(query, state, memory.keys, blocked))
            state = AttentionState(query, cell, context, weights, state.weight_sum + weights)
            states.append(state)
    return states


def teacher_force_tacotron2(
    network: Tacotron2,
    tokens: Tensor,
    token_lengths: Tensor,
    mel: Tensor,
    frame_lengths: Tensor,
    speakers: Tensor | None = None,
) -> Tacotron2Output:
    """From [batch, tokens] and the true [batch, frames, bands]."""
    batch, length, _ = mel.shape
    reduction = network.config.reduction
    steps = math.ceil(length / reduction)
    mask = length_mask(frame_lengths, steps * reduction)
    previous = functional.pad(mel, (0, 0, reduction, 0))[:, : steps * reduction]
    keep = dropout(
        mel.new_ones(2, batch, steps, network.config.prenet_width),
        network.config.prenet_dropout if network.training else network.config.inference_dropout,
    )
    memory = network.encode(
        tokens, token_lengths, speaker_vectors(network.speaker_embedding, speakers)
    )
    blocked = ~length_mask(token_lengths, tokens.shape[1])[..., 0]
    first = network.first_state(token_lengths, tokens.shape[1]).attention
    features = network.run_prenet(previous.reshape(batch, steps, -1), keep)
    states = _attention_states(network, features, first, memory, blocked)
    queries = torch.stack([state.hidden for state in states], 1)
    contexts = torch.stack([state.context for state in states], 1)
    # Given the true frames, the decoder LSTM feeds nothing back, so it runs after the loop.
    hidden = unroll(network.decoder_lstm, torch.cat([queries, contexts], -1))
    frames, stop_logits = network.emit(hidden, contexts)
    frames = frames.reshape(batch, -1, network.bands) * mask
    step_mask = mask[:, ::reduction]
    return Tacotron2Output(
        frames[:, :length],
        network.refine(frames, frame_lengths)[:, :length],
        stop_logits.masked_fill(~step_mask[..., 0], ENDED_LOGIT),
        torch.stack([state.weights for state in states], 1) * step_mask,
    )
