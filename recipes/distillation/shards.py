"""The corpus's files. A shard holds concatenated clips, in tensors with one row per frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional


class Clip(NamedTuple):
    prompt_index: int | None  # None for a resampled copy
    speed: float
    shard_index: int
    offset: int  # in the shard's frames
    frame_count: int


def get_shard_path(directory: Path, shard_index: int) -> Path:
    return directory / f"shard-{shard_index}.safetensors"


def read_frames(directory: Path, clip: Clip, name: str) -> Tensor:
    with safe_open(get_shard_path(directory, clip.shard_index), "pt") as file:
        return file.get_slice(name)[clip.offset : clip.offset + clip.frame_count].float()


def write_shard(
    directory: Path,
    shard_index: int,
    clip_features: Sequence[Mapping[str, Tensor]],
    hop_length: int,
) -> None:
    """Store the results of `compute_features`, with "samples" padded to [frames, hop_length]."""
    framed_features = []
    for features in clip_features:
        padding = len(features["hz"]) * hop_length - len(features["samples"])
        samples = functional.pad(features["samples"], (0, padding)).view(-1, hop_length)
        framed_features.append({**features, "samples": samples})
    tensors = {
        name: torch.cat([features[name] for features in framed_features])
        for name in framed_features[0]
    }
    save_file(tensors, get_shard_path(directory, shard_index))
