"""A recording with its text, and why one may be left out."""

from dataclasses import dataclass
from pathlib import Path

ONLY_SPEAKER = "default"


class UnusableClipError(Exception):
    """Training goes on without the clip; the message says why."""


@dataclass(frozen=True, slots=True)
class Clip:
    name: str  # as the corpus gives it
    path: Path | None  # None with a fault
    text: str
    speaker: str = ONLY_SPEAKER
    phonemes: str = ""  # where the corpus gives them beside the text
    text_file: Path | None = None  # where the text has a file of its own
    textgrid: Path | None = None
    fault: str = ""  # known before the audio is read


Skipped = list[tuple[Clip, str]]
