"""Each step's input. It is a function of the step's number, whoever loads it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset

from melserve.models.training.batches import Batch, BatchOrder, load_batch
from melserve.models.training.crops import Cropper, Crops
from melserve.models.training.prepare import Utterance
from melserve.models.training.settings import Hyperparameters
from melserve.models.voice import VoiceConfig


class Example(NamedTuple):
    batch: Batch | None
    crops: Crops | None
    counts: bool  # False for a process that the step's batch has no row for


class SpeakerOrder:
    """For a vocoder alone: each speaker is drawn equally often, however little they say."""

    def __init__(self, utterances: Sequence[Utterance], rows: int, seed: int) -> None:
        groups = defaultdict(list)
        for utterance in utterances:
            groups[utterance.recording.clip.speaker].append(utterance)
        self._groups = [(own, np.cumsum([item.frames for item in own])) for own in groups.values()]
        self._rows, self._seed = rows, seed
        self._steps = len(utterances) // rows + 1

    def __len__(self) -> int:
        return self._steps

    def at(self, step: int) -> list[Utterance]:
        random = np.random.default_rng([self._seed, step])
        groups = [self._groups[at] for at in random.integers(len(self._groups), size=self._rows)]
        return [own[ends.searchsorted(random.integers(ends[-1]), "right")] for own, ends in groups]


@dataclass
class Examples(Dataset[Example]):
    utterances: Sequence[Utterance]
    config: VoiceConfig | None  # of the acoustic network, if there is one
    cropper: Cropper | None  # likewise, for the vocoder
    settings: Hyperparameters
    seed: int
    rank: int = 0
    processes: int = 1

    def __post_init__(self) -> None:
        self.order = (
            BatchOrder(self.utterances, self.settings.batch_frames, self.seed)
            if self.config
            else SpeakerOrder(self.utterances, self.settings.crops, self.seed)
        )

    def __getitem__(self, step: int) -> Example:
        """This process's share: the rows are dealt out, and each crop goes with its row."""
        rows = self.order.at(step)
        rank = self.rank if self.rank < len(rows) else 0
        own = range(rank, len(rows), self.processes)
        batch = load_batch([rows[at] for at in own], self.config) if self.config else None
        crops = None
        if self.cropper:
            parts = [
                self.cropper.crop(
                    rows[at], own.index(at), np.random.default_rng([self.seed, step, n + 1])
                )
                for n in range(max(self.settings.crops, self.processes))
                if (at := n % len(rows)) in own
            ]
            crops = Crops(*map(torch.stack, zip(*parts, strict=True)))
        return Example(batch, crops, rank == self.rank)
