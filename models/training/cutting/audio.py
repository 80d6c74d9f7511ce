"""Stretches of a recording of any length, read in one pass, and their level."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from melserve.models.audio.files import Samples, read_blocks

ANALYSIS_RATE = 16000  # what both Silero and Whisper hear
SPEECH_DB, HIGHEST_PEAK = -23.0, 0.97  # the level of the bundled voices, below full scale
LEVEL_SECONDS = 0.032
SPEECH_RANGE_DB = 25  # frames further below a clip's loud ones are pauses

TimeSpan = tuple[float, float]  # seconds


def read_spans(path: Path, rate: int, spans: Iterable[TimeSpan]) -> Iterator[Samples]:
    """The spans must be in order. Memory holds little more than one of them."""
    blocks, held, offset = read_blocks(path, rate, skips_damage=True), np.zeros(0, np.float32), 0
    for span in spans:
        first, last = (round(seconds * rate) for seconds in span)
        while offset + len(held) < last and (block := next(blocks, None)) is not None:
            passed = min(len(held), first - offset)
            held, offset = np.concatenate([held[passed:], block]), offset + passed
        yield held[first - offset : last - offset]


def decibels(frames: Samples) -> NDArray[np.float32]:
    """The level of each row, without any constant offset."""
    levels: NDArray[np.float32] = 10 * np.log10(frames.var(-1) + np.float32(1e-10))
    return levels


def evened(samples: Samples, rate: int) -> Samples:
    """With its speech at `SPEECH_DB`, or as near as its peak allows."""
    size = round(LEVEL_SECONDS * rate)
    levels = decibels(np.pad(samples, (0, size - len(samples) % size)).reshape(-1, size))
    speech = levels[levels > np.percentile(levels, 95) - SPEECH_RANGE_DB]
    gain = 10 ** (SPEECH_DB / 20) / np.sqrt(np.mean(10 ** (speech / 10)))
    return samples * np.float32(min(gain, HIGHEST_PEAK / np.abs(samples).max(initial=1e-6)))
