"""Which corpora need cutting or transcribing, and their recordings with any transcripts."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from melserve.models.audio.files import read_mono, stated_seconds
from melserve.models.cache import digest
from melserve.models.errors import TrainingError
from melserve.models.training.corpus.clip import Clip
from melserve.models.training.corpus.transcripts import read_transcript
from melserve.models.training.cutting.audio import ANALYSIS_RATE
from melserve.models.training.features import LONGEST_SECONDS

logger = logging.getLogger(__name__)

PROBES = 25


class SourceRecording(NamedTuple):
    name: str
    path: Path
    speaker: str
    transcript: str  # empty where there is none
    transcript_name: str
    audio_digest: bytes

    @property
    def key(self) -> str:
        """Changes with the sound and with the transcript, but not when a file is moved."""
        return digest(self.audio_digest + self.transcript.encode(errors="replace")).hex()[:32]


def _measure_seconds(path: Path) -> float:
    """Return the stated duration. A file that states none is decoded, up to LONGEST_SECONDS."""
    seconds = stated_seconds(path)
    return seconds or len(read_mono(path, ANALYSIS_RATE, LONGEST_SECONDS)) / ANALYSIS_RATE


def _is_uncut(clip: Clip) -> bool:
    if clip.path and clip.text:
        with suppress(OSError, ValueError):  # the check of the clips names what is unreadable
            return _measure_seconds(clip.path) > LONGEST_SECONDS
    return not clip.text


def need_cutting(clips: Sequence[Clip]) -> bool:
    """Whether most of the audio, by its bytes, is in recordings that are long or have no text."""
    found = [(clip, clip.path.stat().st_size) for clip in clips if clip.path and clip.path.exists()]
    if not found:
        return False
    ends = np.cumsum([size for _, size in found])
    places = ends.searchsorted((np.arange(PROBES) + 0.5) / PROBES * ends[-1])
    return 2 * sum(_is_uncut(found[at][0]) for at in places) > PROBES


def read_sources(clips: Sequence[Clip], transcript: Path | None) -> list[SourceRecording]:
    """`transcript` is for all the recordings. One that is there twice is taken once."""
    read, sources = cache(read_transcript), dict[bytes, SourceRecording]()
    for clip in clips:
        if clip.path is None:
            logger.warning("skipping %r: %s", clip.name[:200], clip.fault)
            continue
        text_file = transcript or clip.text_file
        text = read(text_file) if text_file else clip.text
        if text_file and not text.strip():
            raise TrainingError(f"the transcript {text_file} has no words; fill it, or remove it")
        with clip.path.open("rb") as file:
            own = hashlib.file_digest(file, "sha256").digest()
        source = SourceRecording(
            clip.name, clip.path, clip.speaker, text, str(text_file or "in the list"), own
        )
        sources.setdefault(own, source)
    if not sources:
        raise TrainingError("none of the corpus's recordings was found")
    return list(sources.values())
