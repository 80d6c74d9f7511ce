"""What comes out of the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

StopReason = Literal["duration", "gate", "attention", "max_steps"]  # from best to worst
Floats = NDArray[np.float32]


class TimedWord(NamedTuple):
    text: str
    start: float  # in seconds
    end: float
    span: tuple[int, int]  # character offsets in the text as sent
    punctuation: str  # the punctuation that follows it, if any


class TimedPhoneme(NamedTuple):
    """One token, in the form in which a request takes it back."""

    symbol: str
    start: float
    end: float
    word: int | None  # its word's place among the text's
    piece: int
    pitch: float | None = None  # FastSpeech2's
    energy: float | None = None


class TimedMark(NamedTuple):
    """One of SSML's."""

    name: str
    time: float  # in seconds


@dataclass(slots=True)
class Chunk:
    data: Floats  # samples, or a mel [frames, bands]
    frames: int
    words: list[TimedWord]  # those that start in it, or did earlier and whose end is now known
    text_index: int = 0
    stop_reason: StopReason | None = None  # on a piece's last chunk
    # Where they were asked for: a row or a value for each decoder step since the last chunk.
    alignments: Floats | None = None
    stop_logits: Floats | None = None
    step_times: Floats | None = None
    phonemes: Sequence[TimedPhoneme] = ()  # chosen like the words, where they were asked for
    mel: Floats | None = None  # beside the samples, likewise
    marks: Sequence[TimedMark] = ()  # each comes with the word that follows it
    ends_flush: bool = False  # it is empty, and follows all the speech of the text ahead of a flush
