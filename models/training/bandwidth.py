"""Detect a corpus of narrowband recordings, even if they were resampled to a higher rate."""

import logging
from collections.abc import Sequence

import torch

from melserve.models.training.features import Recording

logger = logging.getLogger(__name__)

CUTOFF_HZ = 4500  # just above the Nyquist frequency of 8 kHz audio
MIN_HIGH_BAND_DB = -55  # the power above CUTOFF_HZ, relative to the total
SAMPLED_RECORDINGS = 50
MIN_NARROWBAND_FRACTION = 0.2


def measure_high_band_db(samples: torch.Tensor, sample_rate: int) -> float:
    power = torch.fft.rfft(samples * torch.hann_window(len(samples))).abs().square()
    is_high_band = torch.fft.rfftfreq(len(samples), 1 / sample_rate) > CUTOFF_HZ
    return float(10 * torch.log10(power[is_high_band].sum() / power.sum()))


def warn_of_narrowband_audio(recordings: Sequence[Recording], sample_rate: int) -> None:
    sample = recordings[:: max(1, len(recordings) // SAMPLED_RECORDINGS)]
    narrowband_count = sum(
        measure_high_band_db(recording.samples(), sample_rate) < MIN_HIGH_BAND_DB
        for recording in sample
    )
    if narrowband_count > MIN_NARROWBAND_FRACTION * len(sample):
        logger.warning(
            "%d of %d sampled recordings have no signal above %d Hz, like audio at 8 kHz, so the "
            "voice will sound like a telephone; use recordings made at 22,050 Hz or more",
            narrowband_count,
            len(sample),
            CUTOFF_HZ,
        )
