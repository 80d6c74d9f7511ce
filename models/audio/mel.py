"""Mel conventions, and the spectrogram that each one defines."""

import math
from functools import cache
from typing import Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import (
    Field,
    FiniteFloat,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from torch import Tensor

from melserve.models.config import Config


class MelConvention(Config):
    """Centred Hann frames, magnitudes, and Slaney's scale and area norm are common to all."""

    sample_rate: int = Field(default=22050, gt=0, le=192_000)
    fft_size: int = Field(default=1024, gt=0, le=16_384)
    hop: PositiveInt = 256
    window: PositiveInt = 1024
    bands: PositiveInt = 80
    min_hz: NonNegativeFloat = 0.0
    max_hz: float = 8000.0
    log: Literal["ln", "log10"] = "ln"
    floor: PositiveFloat = 1e-5
    normalised: bool = False  # each band, by a mean and a deviation that the checkpoint has lost

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.hop <= self.window <= self.fft_size:
            raise ValueError("hop, window and fft_size must each be at most the next")
        if not self.min_hz < self.max_hz < math.inf:
            raise ValueError("max_hz must be above min_hz")
        return self

    @property
    def frame_rate(self) -> float:
        return self.sample_rate / self.hop

    @property
    def nats(self) -> float:
        """Natural-log units in one unit of this convention."""
        return 1.0 if self.log == "ln" else math.log(10)


class MelScale(Config):
    """The mel is a network's values * std + mean; one value, or one for each band."""

    mean: tuple[FiniteFloat, ...] = (0.0,)
    std: tuple[PositiveFloat, ...] = (1.0,)
    limits: tuple[float, float] | None = None  # that the network's values are clipped to

    @classmethod
    def of(cls, mean: Tensor, std: Tensor, limits: tuple[float, float] | None = None) -> Self:
        return cls(
            mean=tuple(mean.flatten().tolist()), std=tuple(std.flatten().tolist()), limits=limits
        )

    def clip(self, values: Tensor) -> Tensor:
        return values if self.limits is None else values.clamp(*self.limits)

    def to_mel(self, output: Tensor) -> Tensor:
        return self.clip(output) * output.new_tensor(self.std) + output.new_tensor(self.mean)

    def from_mel(self, mel: Tensor) -> Tensor:
        return self.clip((mel - mel.new_tensor(self.mean)) / mel.new_tensor(self.std))


def band_edges(convention: MelConvention) -> NDArray[np.float64]:
    """[bands + 2] in Hz; band i peaks at edge i + 1. Linear to 1 kHz, logarithmic above."""
    step = math.log(6.4) / 27
    low, high = (
        hz * 0.015 if hz < 1000 else 15 + math.log(hz / 1000) / step
        for hz in (convention.min_hz, convention.max_hz)
    )
    mels = np.linspace(low, high, convention.bands + 2)
    return np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * step))


@cache
def filter_bank(convention: MelConvention) -> NDArray[np.float32]:
    """[bins, bands]"""
    edges = band_edges(convention)
    hz = np.fft.rfftfreq(convention.fft_size, 1 / convention.sample_rate)[:, None]
    rising = (hz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hz) / (edges[2:] - edges[1:-1])
    triangles = np.maximum(0, np.minimum(rising, falling))
    return np.asarray(triangles * 2 / (edges[2:] - edges[:-2]), np.float32)


def spectrum(samples: Tensor, fft_size: int, hop: int, window: int | None = None) -> Tensor:
    """[..., samples] to complex [..., samples // hop + 1, bins]"""
    hann = torch.hann_window(window or fft_size, device=samples.device)
    padding = "reflect" if samples.shape[-1] > fft_size // 2 else "constant"
    return torch.stft(
        samples, fft_size, hop, window, hann, pad_mode=padding, return_complex=True
    ).mT


@cache
@torch.inference_mode(False)
def _get_device_filter_bank(convention: MelConvention, device: torch.device) -> Tensor:
    """Return `filter_bank` on `device`. A copy in every training step would synchronize with it."""
    return torch.tensor(filter_bank(convention), device=device)


def mel_of_magnitudes(magnitudes: Tensor, convention: MelConvention) -> Tensor:
    bank = _get_device_filter_bank(convention, magnitudes.device)
    return (magnitudes @ bank).clamp(min=convention.floor).log() / convention.nats


def mel_spectrogram(samples: Tensor, convention: MelConvention) -> Tensor:
    """[..., samples] to [..., frames, bands]"""
    frames = spectrum(samples, convention.fft_size, convention.hop, convention.window)
    return mel_of_magnitudes(frames.abs(), convention)
