"""Batches of utterances. Their order follows from the seed alone, so a resumed run repeats it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from melserve.models.audio.mel import MelConvention
from melserve.models.fastspeech2.config import Scale
from melserve.models.training.prepare import Utterance
from melserve.models.voice import VoiceConfig


class Batch(NamedTuple):
    tokens: Tensor  # [batch, tokens]
    mel: Tensor  # [batch, frames, bands], scaled for the network
    durations: Tensor  # [batch, tokens]
    log_pitch: Tensor  # by token or by frame, as the network predicts it
    log_energy: Tensor
    token_lengths: Tensor
    frame_lengths: Tensor
    speakers: Tensor


def epoch_batches(lengths: Sequence[int], frames: int, seed: int, epoch: int) -> list[list[int]]:
    """Of like lengths, each of at most `frames` with its padding."""
    random = np.random.default_rng([seed, epoch])
    batches: list[list[int]] = [[]]
    longest = 0
    for index in (lengths * random.uniform(0.95, 1.05, len(lengths))).argsort():
        longest = max(longest, lengths[index])
        if batches[-1] and longest * (len(batches[-1]) + 1) > frames:
            batches.append([])
        batches[-1].append(index)
    order = random.permutation(len(batches)).tolist()
    if epoch == 0:  # the longest clips come first: memory runs out at once, or never
        order.sort(key=lambda place: place != len(batches) - 1)
    return [batches[place] for place in order]


class BatchOrder:
    def __init__(self, utterances: Sequence[Utterance], frames: int, seed: int) -> None:
        self._utterances, self._frames, self._seed = utterances, frames, seed
        self._lengths = [utterance.frames for utterance in utterances]
        self._epoch, self._first_step = 0, 0
        self._batches = epoch_batches(self._lengths, frames, seed, 0)

    def __len__(self) -> int:
        """Steps in the current epoch."""
        return len(self._batches)

    def at(self, step: int) -> list[Utterance]:
        """Steps may not go back to an earlier epoch."""
        while step >= self._first_step + len(self):
            self._epoch, self._first_step = self._epoch + 1, self._first_step + len(self)
            self._batches = epoch_batches(self._lengths, self._frames, self._seed, self._epoch)
        return [self._utterances[index] for index in self._batches[step - self._first_step]]


def average_by_token(values: Tensor, durations: Tensor) -> Tensor:
    """Return each token's mean of `values`. A token of duration 0 takes the next frame's value."""
    ends = durations.cumsum(0)
    starts = (ends - durations).clamp(max=len(values) - 1)
    ends = ends.maximum(starts + 1)
    sums = torch.cat([torch.zeros(1), values.double().cumsum(0)])
    return ((sums[ends] - sums[starts]) / (ends - starts)).float()


def compute_log_energy(mel: Tensor, convention: MelConvention) -> Tensor:
    """Return the natural log of each frame's L2 norm, from a log-mel [frames, bands]."""
    return (2 * convention.nats * mel).logsumexp(1) / 2


def _row(utterance: Utterance, config: VoiceConfig) -> list[Tensor]:
    mel, hz, _ = (part[utterance.span] for part in utterance.recording.features())
    durations = torch.from_numpy(utterance.durations)
    prosody = [hz.log(), compute_log_energy(mel, config.mel)]
    if config.network.kind == "fastspeech2":
        for index, variance in enumerate((config.network.pitch, config.network.energy)):
            if variance.level == "token":
                prosody[index] = average_by_token(prosody[index], durations)
    return [torch.from_numpy(utterance.tokens), config.mel_scale.from_mel(mel), durations, *prosody]


def load_batch(utterances: Sequence[Utterance], config: VoiceConfig) -> Batch:
    columns = zip(*(_row(utterance, config) for utterance in utterances), strict=True)
    numbers = {name: number for number, name in enumerate(config.speakers)}
    counts = [
        (len(item.tokens), item.frames, numbers.get(item.recording.clip.speaker, 0))
        for item in utterances
    ]
    padded = (pad_sequence(list(column), batch_first=True) for column in columns)
    return Batch._make([*padded, *torch.tensor(counts).T.contiguous()])


def sample_of(utterances: Sequence[Utterance]) -> Sequence[Utterance]:
    """Enough for statistics."""
    return utterances[:: len(utterances) // 200 + 1]


def measure_scales(utterances: Sequence[Utterance], config: VoiceConfig) -> tuple[Scale, Scale]:
    """Of pitch and of energy."""
    rows = [_row(utterance, config)[3:] for utterance in sample_of(utterances)]
    pitch, energy = (
        Scale(mean=float(values.mean()), std=max(0.01, float(values.std(correction=0))), log=True)
        for values in map(torch.cat, zip(*rows, strict=True))
    )
    return pitch, energy
