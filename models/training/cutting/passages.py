"""Where a recording's speech lies.

A phrase is speech without a pause. A passage is a run of phrases that is short enough for a clip.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melserve.models.training.cutting.audio import TimeSpan
from melserve.models.training.cutting.noises import find_noises
from melserve.models.training.cutting.voice_activity import (
    FRAME_SECONDS,
    PERHAPS_SPEECH,
    SURELY_SPEECH,
    Activity,
)

# In frames of 32 ms.
SHORTEST_PAUSE, LONG_PAUSE = 3, 16  # a long pause always ends a passage
SHORTEST_PASSAGE, SHORTEST_CUT_PASSAGE, LONGEST_PASSAGE = 6, 125, 410
LEAD, TAIL = 5, 5  # kept around speech, for its soft edges
DIP = 3  # over so many frames, the quietest place in a phrase is looked for

FrameRange = tuple[int, int]


class Passage(NamedTuple):
    edges: tuple[int, ...]  # frames: its start, the middle of each pause in it, and its end

    def span(self, first: int = 0, last: int = -1) -> TimeSpan:
        """From one edge to another."""
        return self.edges[first] * FRAME_SECONDS, self.edges[last] * FRAME_SECONDS

    @property
    def seconds(self) -> float:
        return (self.edges[-1] - self.edges[0]) * FRAME_SECONDS


def _runs(marked: NDArray[np.bool_]) -> list[FrameRange]:
    changes = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))


def _phrases(activity: Activity) -> Iterator[FrameRange]:
    runs: list[FrameRange] = []
    for first, last in _runs(activity.speech > PERHAPS_SPEECH):
        is_joined = runs and first - runs[-1][1] < SHORTEST_PAUSE
        runs.append((runs.pop()[0] if is_joined else first, last))
    for first, last in runs:
        if activity.speech[first:last].max() < SURELY_SPEECH:
            continue
        while last - first > LONGEST_PASSAGE:
            begin = first + SHORTEST_CUT_PASSAGE
            levels = activity.levels[begin : min(first + LONGEST_PASSAGE, last - LONG_PAUSE)]
            cut = begin + int(np.convolve(levels, np.ones(DIP), "valid").argmin()) + DIP // 2
            yield first, cut
            first = cut
        yield first, last


def _groups(phrases: Iterator[FrameRange]) -> Iterator[list[FrameRange]]:
    """A run of phrases that grows too long is cut at its longest pause."""
    group: list[FrameRange] = []
    for phrase in phrases:
        if group and phrase[0] - group[-1][1] >= LONG_PAUSE:
            yield group
            group = []
        group.append(phrase)
        while phrase[1] - group[0][0] > LONGEST_PASSAGE:
            merits = [
                (before[1] - group[0][0] >= SHORTEST_CUT_PASSAGE, after[0] - before[1])
                for before, after in pairwise(group)
            ]
            count = merits.index(max(merits)) + 1
            yield group[:count]
            group = group[count:]
    if group:
        yield group


def _passages(activity: Activity) -> list[Passage]:
    """Of a stretch without noises."""
    groups = [
        own for own in _groups(_phrases(activity)) if own[-1][1] - own[0][0] >= SHORTEST_PASSAGE
    ]
    middles = [(before[-1][1] + after[0][0]) // 2 for before, after in pairwise(groups)]
    limits = pairwise([0, *middles, len(activity.speech)])
    return [
        Passage(
            (
                max(low, group[0][0] - LEAD),
                *((before[1] + after[0]) // 2 for before, after in pairwise(group)),
                min(high, group[-1][1] + TAIL),
            )
        )
        for group, (low, high) in zip(groups, limits, strict=False)
    ]


def find_passages(activity: Activity) -> list[Passage]:
    """In order and without overlap. None holds a noise, in a pause or at an edge."""
    return [
        Passage(tuple(first + edge for edge in passage.edges))
        for first, last in _runs(~find_noises(activity))
        for passage in _passages(Activity(activity.speech[first:last], activity.levels[first:last]))
    ]
