"""Each clip's samples, mel and pitch, computed once and kept on disk."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load, save
from torch import Tensor
from tqdm import tqdm

from melserve.models.audio.files import read_mono
from melserve.models.audio.mel import MelConvention, mel_spectrogram
from melserve.models.cache import cache_path, read_cache_entry, write_cache_entry
from melserve.models.errors import TrainingError
from melserve.models.training.corpus.clip import Clip, Skipped, UnusableClipError
from melserve.models.training.parallel import in_parallel
from melserve.models.training.pitch import track_pitch

VERSION = b"2"  # raise it when the features change
SAMPLES_SUFFIX = ".samples"  # a separate entry, since an acoustic model reads only the features
SHORTEST_SECONDS, LONGEST_SECONDS = 0.1, 30
QUIETEST, LOUDEST = 1e-3, 100  # peaks, where full scale is 1


class Features(NamedTuple):
    mel: Tensor  # [frames, bands]
    hz: Tensor  # [frames]
    voiced: Tensor


@dataclass(frozen=True, slots=True)
class Recording:
    clip: Clip
    features_path: Path
    frames: int

    def features(self) -> Features:
        features = Features(**_load_tensors(self.features_path))
        return features._replace(mel=features.mel.float())

    def samples(self) -> Tensor:
        return _load_tensors(self.features_path.with_suffix(SAMPLES_SUFFIX))["samples"].float()


def _load_tensors(path: Path) -> dict[str, Tensor]:
    content = read_cache_entry(path)
    if content is None:
        raise TrainingError(
            f"the cache entry {path} was corrupted or deleted during the run; "
            "run the same command to recompute it and resume"
        )
    return load(content)


def compute_features(samples: NDArray[np.float32], convention: MelConvention) -> dict[str, Tensor]:
    """Return the fields of `Features` and "samples", in the dtypes that they are stored in."""
    hz, voiced = map(torch.from_numpy, track_pitch(samples, convention))
    wave = torch.from_numpy(samples)
    features = Features(mel_spectrogram(wave, convention).half().contiguous(), hz, voiced)
    return features._asdict() | {"samples": wave.half()}


def _extract(path: Path, convention: MelConvention) -> dict[str, Tensor]:
    try:
        samples = read_mono(path, convention.sample_rate, LONGEST_SECONDS)
    except ValueError as error:
        raise UnusableClipError(f"unreadable audio: {error}") from error
    if (seconds := len(samples) / convention.sample_rate) > LONGEST_SECONDS:
        raise UnusableClipError(f"too long: over {LONGEST_SECONDS} s; cut it into sentences")
    if seconds < SHORTEST_SECONDS:
        raise UnusableClipError(f"too short: {seconds:.2f} s")
    if not (peak := np.abs(samples).max()) < LOUDEST:
        raise UnusableClipError("unreadable audio: samples are not finite, or far past full scale")
    if peak < QUIETEST:
        raise UnusableClipError("silent")
    return compute_features(samples, convention)


def _get_cached_frame_count(path: Path) -> int | None:
    """Return None unless both the features and the samples are cached and intact."""
    content = read_cache_entry(path)
    if content is None or read_cache_entry(path.with_suffix(SAMPLES_SUFFIX)) is None:
        return None
    return len(load(content)["hz"])


def _prepare(convention: MelConvention, clip: Clip) -> Recording | str:
    """Or why the clip is unusable."""
    if clip.fault or clip.path is None:
        return clip.fault
    try:
        with clip.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        return f"unreadable audio: {error.strerror}"
    path = cache_path("features", VERSION, convention.model_dump_json().encode(), digest)
    if (frames := _get_cached_frame_count(path)) is None:
        try:
            tensors = _extract(clip.path, convention)
        except UnusableClipError as error:
            return str(error)
        samples = {"samples": tensors.pop("samples")}
        write_cache_entry(path.with_suffix(SAMPLES_SUFFIX), save(samples))
        write_cache_entry(path, save(tensors))
        frames = len(tensors["hz"])
    return Recording(clip, path, frames)


def prepare_recordings(
    clips: Sequence[Clip], convention: MelConvention, skipped: Skipped
) -> list[Recording]:
    with tqdm(desc="features", total=len(clips), disable=None) as bar:
        results = in_parallel(partial(_prepare, convention), clips, bar)
    skipped += [
        (c, fault) for c, fault in zip(clips, results, strict=True) if isinstance(fault, str)
    ]
    return [result for result in results if isinstance(result, Recording)]
