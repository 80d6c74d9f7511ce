"""The options of `melserve train`."""

from dataclasses import dataclass
from pathlib import Path

import torch

from melserve.models.text.tokens import TokenKind

AUTO = "auto"
TRANSCRIBER = "openai/whisper-small"


@dataclass(frozen=True)
class TrainingOptions:
    """What is None was not given."""

    corpus: Path
    model: str  # or AUTO
    out: Path
    device: torch.device
    start: str | None = None
    vocoder: str | None = None
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    size: str | None = None
    tokens: TokenKind | None = None
    language: str | None = None
    config: Path | None = None
    alignments: Path | None = None
    transcript: Path | None = None
    transcriber: str | None = None
