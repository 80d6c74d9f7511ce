"""FastSpeech2 on the true durations, pitch and energy."""

from typing import NamedTuple

import torch
from torch import Tensor

from melserve.models.fastspeech2.network import FastSpeech2, GivenValues
from melserve.models.layers import length_mask, speaker_vectors


class Variances(NamedTuple):
    """Each [batch, tokens]. Pitch and energy are normalised; one of `level: frame` is by frame."""

    durations: Tensor  # true ones in frames; predicted ones as ln(frames + 1)
    pitch: Tensor
    energy: Tensor


class FastSpeech2Output(NamedTuple):
    before_postnet: Tensor  # [batch, frames, bands]
    after_postnet: Tensor | None
    predicted: Variances


def teacher_force_fastspeech2(
    network: FastSpeech2,
    tokens: Tensor,
    lengths: Tensor,
    true: Variances,
    speakers: Tensor | None = None,
    frame_count: int | None = None,
) -> FastSpeech2Output:
    """Run the network on the true variances, and pad its output to `frame_count`.

    The default is the longest row's length, which costs a synchronization with the device.
    """
    mask = length_mask(lengths, tokens.shape[1])
    speaker = speaker_vectors(network.speaker_embedding, speakers)
    encoded, log_durations = network.read(tokens, mask, speaker)
    given = {
        variance: GivenValues(values, torch.ones_like(values, dtype=torch.bool))
        for variance, values in ((network.pitch, true.pitch), (network.energy, true.energy))
    }
    by_token = network.adapt(encoded, mask, "token", given)
    frame_lengths = true.durations.sum(1)
    frames = torch.arange(frame_count or int(frame_lengths.max()), device=tokens.device)
    expanded = network.regulate(by_token.sequence, true.durations, frames.expand(len(tokens), -1))
    mask = length_mask(frame_lengths, len(frames))
    by_frame = network.adapt(expanded, mask, "frame", given)
    predicted = by_token.predicted | by_frame.predicted
    return FastSpeech2Output(
        *network.mels(by_frame.sequence, mask),
        Variances(log_durations, predicted[network.pitch], predicted[network.energy]),
    )
