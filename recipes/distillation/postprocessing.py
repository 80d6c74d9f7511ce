"""Turn the teacher's waveforms into a shard: loudness, rising questions and resampled copies."""

import logging
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyloudnorm

from melserve.models.audio.files import resample
from melserve.models.training.crops import SHIFTS
from melserve.models.training.features import compute_features
from melserve.models.vocoders.source_filter import SourceFilter
from recipes.add_rises import with_rise
from recipes.distillation.manifest import Prompt
from recipes.distillation.shards import Clip, write_shard
from recipes.distillation.synthesis import Waveform
from recipes.distillation.teacher import SAMPLE_RATE

logger = logging.getLogger(__name__)

TARGET_LUFS = -19.0
SHIFTED_FRACTION = 0.08  # of the clips, which get a resampled copy that only the vocoder learns


def normalize_loudness(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    # The meter needs one block of 0.4 s, and its gate ignores the padding.
    padded = np.pad(samples, (0, max(0, sample_rate // 2 - len(samples))))
    loudness = pyloudnorm.Meter(sample_rate).integrated_loudness(padded)
    if not np.isfinite(loudness):
        raise ValueError(f"expected a finite loudness, got {loudness} LUFS")
    return samples * np.float32(10 ** ((TARGET_LUFS - loudness) / 20))


def iter_variants(
    waveform: Waveform, prompt: Prompt, vocoder: SourceFilter, generator: random.Random
) -> Iterator[tuple[int | None, np.ndarray]]:
    """Yield (Clip.prompt_index, samples) for the waveform, and sometimes for a resampled copy."""
    sample_rate = vocoder.mel.sample_rate
    samples = resample(waveform.samples.astype(np.float32), SAMPLE_RATE, sample_rate)
    samples = normalize_loudness(samples, sample_rate)
    if prompt.has_rise:
        samples = with_rise(samples, vocoder, generator).astype(np.float32)
    yield waveform.prompt_index, samples
    if waveform.speed == 1 and generator.random() < SHIFTED_FRACTION:
        gain = 2 ** generator.uniform(-2, 0.5)
        yield None, resample(samples, generator.choice(SHIFTS), 1) * gain


def process_waveforms(
    directory: Path,
    shard_index: int,
    waveforms: Sequence[Waveform],
    prompts: Sequence[Prompt],
    vocoder: SourceFilter,
) -> list[Clip]:
    """Write the shard and return its clips. Write nothing if no waveform is usable."""
    generator = random.Random(shard_index)
    clips = []
    features = []
    offset = 0
    for waveform in waveforms:
        prompt = prompts[waveform.prompt_index]
        try:
            variants = list(iter_variants(waveform, prompt, vocoder, generator))
        except (ValueError, IndexError) as error:  # silent, not finite, or unvoiced throughout
            logger.warning("skipped prompt %d: %r", waveform.prompt_index, error)
            continue
        for prompt_index, samples in variants:
            features.append(compute_features(samples, vocoder.mel))
            frame_count = len(features[-1]["hz"])
            clips.append(Clip(prompt_index, waveform.speed, shard_index, offset, frame_count))
            offset += frame_count
    if clips:
        write_shard(directory, shard_index, features, vocoder.mel.hop)
    return clips
