"""What the Python API returns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import soxr

from melserve.models.errors import InputError
from melserve.models.output_files import open_output
from melserve.service.encoding import MEDIA_TYPES, AudioEncoder, format_of, limited, output_rate
from melserve.service.engine.chunk import (
    Chunk,
    Floats,
    StopReason,
    TimedMark,
    TimedPhoneme,
    TimedWord,
)
from melserve.service.engine.synthesis import Synthesis
from melserve.service.engine.text_queue import TextProgress
from melserve.service.request import Format

ENCODED_AT_ONCE = 2**18  # samples


@dataclass(frozen=True)
class SpeechChunk:
    samples: Floats
    sample_rate: int
    words: list[TimedWord]  # with times from the start of the stream
    phonemes: Sequence[TimedPhoneme] = ()  # where `include` names them, like the mel
    mel: Floats | None = None
    marks: Sequence[TimedMark] = ()


class Speech:
    """One text's speech, with the fields of a JSON reply."""

    def __init__(self, synthesis: Synthesis, text: TextProgress, chunks: Sequence[Chunk]) -> None:
        self._options, self.mel_convention = synthesis.options, synthesis.voice.config.mel
        self._data = np.concatenate([chunk.data for chunk in chunks])
        self.sample_rate: int = synthesis.sample_rate
        self.frames: int = text.frames
        self.duration: float = text.frames / self.mel_convention.frame_rate
        self.words: list[TimedWord] = [word for chunk in chunks for word in chunk.words]
        self.marks: list[TimedMark] = [mark for chunk in chunks for mark in chunk.marks]
        self.stop_reason: StopReason = text.stop_reason
        self.cut_spans: list[tuple[int, int]] = text.cut_spans
        self.normalized_text: str = text.normalized_text
        self.warnings: list[str] = text.warnings
        # Where `include` names them.
        self.phonemes: list[TimedPhoneme] = [own for chunk in chunks for own in chunk.phonemes]
        mels = [chunk.mel for chunk in chunks if chunk.mel is not None]
        self._mel = np.concatenate(mels) if mels else None
        self.alignments = self._by_piece("alignments", chunks)
        self.stop_logits = self._by_piece("stop_logits", chunks)

    def _by_piece(self, name: str, chunks: Sequence[Chunk]) -> list[Floats]:
        arrays: list[Floats] = []
        parts: list[Floats] = []
        for chunk in chunks if name in self._options.include else ():
            if (part := getattr(chunk, name)) is not None:
                parts.append(part)
            if chunk.stop_reason:
                arrays, parts = [*arrays, np.concatenate(parts)], []
        return arrays

    def __repr__(self) -> str:
        return f"<Speech of {self.duration:.2f} s: {self.normalized_text[:40]!r}>"

    def _check_samples(self) -> None:
        if self._options.format == "mel":
            raise InputError('this speech has no samples; leave out format="mel"', "format")

    @cached_property
    def samples(self) -> Floats:
        """Mono, and within -1 and 1."""
        self._check_samples()
        own_rate, samples = self.mel_convention.sample_rate, self._data
        if own_rate != self.sample_rate:
            samples = soxr.resample(samples, own_rate, self.sample_rate)
        return limited(samples)

    @property
    def mel(self) -> Floats:
        """[frames, bands]"""
        if (mel := self._data if self._options.format == "mel" else self._mel) is None:
            advice = 'ask for it with format="mel" or include=["mel"]'
            raise InputError(f"this speech has no mel; {advice}", "format")
        return mel

    def encode(self, format: Format | None = None) -> bytes:
        """A file's bytes. The default is the format that the speech was asked for in."""
        format, mel = format or self._options.format, self.mel_convention
        if format not in MEDIA_TYPES:
            raise InputError(f"format: choose from {', '.join(MEDIA_TYPES)}", "format")
        if format == "mel":
            data, rate = self.mel, mel.sample_rate
        else:
            self._check_samples()
            data, rate = self._data, output_rate(format, self._options.sample_rate, mel.sample_rate)
        encoder = AudioEncoder(format, mel, rate)
        for start in range(0, len(data), ENCODED_AT_ONCE):
            encoder.write(data[start : start + ENCODED_AT_ONCE])
        return b"".join(encoder.finish())

    def save(self, path: str | os.PathLike[str], format: Format | None = None) -> None:
        """The suffix gives the format. A file that is there stays until the new one is whole."""
        content = self.encode(format or format_of(Path(path)))
        with open_output(Path(path)) as file:
            file.write(content)
