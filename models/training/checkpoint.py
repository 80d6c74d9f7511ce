"""The state from which a run resumes: one file of tensors and plain values, replaced atomically."""

import io
import pickle
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from melserve.models.atomic_files import replacing
from melserve.models.errors import TrainingError
from melserve.models.training.settings import default_settings

FORMAT_VERSION = 2
CHECKPOINT_FILE = "checkpoint.pt"


@dataclass
class TrainingCheckpoint:
    model: str
    config: str  # the voice's or the vocoder's, as JSON
    seed: int
    settings: dict[str, Any]
    origin: dict[str, Any]  # the options that made the network, and cannot change
    corpus: list[int]  # checksums of a sample of the clips' names and texts
    step: int = 0
    skipped_steps: int = 0  # that were not finite
    total_steps: int | None = None
    minutes: float | None = None  # what `total_steps` was worked out from
    seconds: float = 0.0  # spent on the steps so far
    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    optimizer: list[dict[str, Any]] = field(default_factory=list)

    @property
    def is_done(self) -> bool:
        return self.total_steps is not None and self.step >= self.total_steps


def _from_version_1(fields: dict[str, Any], gpu: bool) -> dict[str, Any]:
    """It held one network, and a rate as its only setting."""
    settings = default_settings(fields["model"], False, gpu, 1).model_dump()
    part = "vocoder" if fields["model"] == "vocoder" else "acoustic"
    settings |= {"rate": fields.pop("rate"), "validation_clips": 0, "adversarial": False}
    weights = {f"{part}.{name}": weight for name, weight in fields["weights"].items()}
    return fields | {"settings": settings, "origin": {}, "corpus": [], "weights": weights}


def write_checkpoint(folder: Path, checkpoint: TrainingCheckpoint) -> None:
    # By way of memory, since torch's own writer hides why a write failed.
    torch.save({"format_version": FORMAT_VERSION, **vars(checkpoint)}, content := io.BytesIO())
    with replacing(folder / CHECKPOINT_FILE) as temporary_path:
        temporary_path.write_bytes(content.getbuffer())


def _verify_checksums(path: Path) -> None:
    """Check the CRC-32 of each record, which torch.save writes and torch.load ignores."""
    if not zipfile.is_zipfile(path):
        return  # torch.load reports a truncated file
    with zipfile.ZipFile(path) as archive:
        if record_name := archive.testzip():
            raise ValueError(
                f"{record_name} fails its checksum; restore the file from a backup, "
                f"or train --from {path.parent} into another --out"
            )


def read_checkpoint(folder: Path, gpu: bool = False) -> TrainingCheckpoint | None:
    """None for a new run."""
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        return None
    try:
        _verify_checksums(path)
        fields = dict(torch.load(path, "cpu", weights_only=True))
    except (
        OSError,
        RuntimeError,
        EOFError,
        TypeError,
        ValueError,
        pickle.UnpicklingError,
        zipfile.BadZipFile,
    ) as error:
        raise TrainingError(f"cannot read {path}: {error}") from error
    version = fields.pop("format_version", None)
    if version is None:
        raise TrainingError(f"{path} is not melserve's; choose another --out")
    if version not in (1, FORMAT_VERSION):
        raise TrainingError(f"{path} has format version {version}; upgrade melserve")
    return TrainingCheckpoint(**(_from_version_1(fields, gpu) if version == 1 else fields))
