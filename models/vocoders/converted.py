"""The light vocoder, serving a mel of another convention than the one it was trained on."""

import math
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from melserve.models.audio.mel import MelConvention, MelScale, band_edges, filter_bank
from melserve.models.config import Config
from melserve.models.vocoders.base import Excitation, ScaledVocoder
from melserve.models.vocoders.source_filter import SourceFilter, SourceFilterConfig

SMOOTH_HZ = 30.0  # how far apart two bins of a spectrum are still taken to be alike
RIDGE = 1e-4


class ConvertedConfig(Config):
    kind: Literal["converted"] = "converted"
    network: SourceFilterConfig
    mel: MelConvention  # what the network reads
    scale: MelScale = MelScale()  # applied first


def is_convertible(source: MelConvention, target: MelConvention) -> bool:
    """The source must resolve harmonics, cover speech and have a similar frame rate."""
    covers = source.bands >= 0.75 * target.bands and source.min_hz <= 150 and source.max_hz >= 7000
    return covers and 0.6 <= source.frame_rate / target.frame_rate <= 1.6


def band_map(
    source: MelConvention, target: MelConvention
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The matrix [source bands, target bands] and the offsets that convert a natural-log mel.

    It is the conditional mean where a log spectrum is a Gaussian process over frequency. On real
    speech that is closer than the same map on magnitudes, and it cannot go negative.
    """

    def covariance(one: MelConvention, other: MelConvention) -> NDArray[np.float64]:
        hz, other_hz = (np.fft.rfftfreq(mel.fft_size, 1 / mel.sample_rate) for mel in (one, other))
        kernel = np.exp(-np.abs(hz[:, None] - other_hz) / SMOOTH_HZ)
        return np.asarray(filter_bank(one).T @ kernel @ filter_bank(other))

    def noise_level(mel: MelConvention) -> NDArray[np.float64]:
        """What each band measures of the same white noise."""
        areas = filter_bank(mel).sum(0).clip(min=1e-6)
        return np.asarray(np.log(areas * math.sqrt(mel.window * mel.sample_rate)))

    own = covariance(source, source)
    ridge = RIDGE * own.max() * np.eye(source.bands)
    matrix = np.linalg.solve(own + ridge, covariance(source, target))
    matrix /= matrix.sum(0)
    # Below the source's lowest band, speech falls off by about 6 dB an octave.
    fall = np.log(band_edges(target)[1:-1] / band_edges(source)[1]).clip(max=0)
    return matrix, noise_level(target) - noise_level(source) @ matrix + fall


class Converted(ScaledVocoder):
    matrix: Tensor
    offsets: Tensor

    def __init__(self, config: ConvertedConfig, mel: MelConvention) -> None:
        super().__init__(mel, config.scale)
        self.config = config
        self.network = SourceFilter(config.network, config.mel)
        self.shifts_pitch, self.int8 = self.network.shifts_pitch, self.network.int8
        same_frames = (mel.sample_rate, mel.hop) == (config.mel.sample_rate, config.mel.hop)
        self.context = self.network.context if same_frames else None
        # Stored with the weights, so that a better map never changes an imported voice's sound.
        matrix, offsets = band_map(mel, config.mel)
        self.register_buffer("matrix", torch.from_numpy(matrix).float())
        self.register_buffer("offsets", torch.from_numpy(offsets).float())

    def convert(self, mel: Tensor) -> Tensor:
        floor = math.log(self.config.mel.floor)
        # The clamp ahead of the map keeps digital silence from ringing into its neighbours.
        logs = ((mel * self.input_std + self.input_mean) * self.mel.nats).clamp(min=floor - 2)
        return (logs @ self.matrix + self.offsets).clamp(min=floor) / self.config.mel.nats

    def _retimed(self, mel: Tensor, excitation: Excitation) -> Tensor:
        """One whole row [frames, bands], spoken at the network's rates and resampled."""
        ratio = self.config.mel.frame_rate / self.mel.frame_rate
        frames = max(1, round(len(mel) * ratio))
        stretched = functional.interpolate(mel.T[None], frames, mode="linear").mT
        samples = self.network(stretched, torch.tensor([frames], device=mel.device), excitation)[0]
        spectrum = torch.fft.rfft(samples[0], norm="forward")
        resampled: Tensor = torch.fft.irfft(spectrum, len(mel) * self.mel.hop, norm="forward")
        return resampled

    def excerpt(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation, first: Tensor, frames: int
    ) -> tuple[Tensor, Tensor | None]:
        if self.context is None:
            return super().excerpt(mel, lengths, excitation, first, frames)
        return self.network.excerpt(self.convert(mel), lengths, excitation, first, frames)

    def forward(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation
    ) -> tuple[Tensor, Tensor | None]:
        if self.context is not None:
            return self.excerpt(mel, lengths, excitation, torch.zeros_like(lengths), mel.shape[1])
        mel = self.convert(mel)
        samples = mel.new_zeros(len(mel), mel.shape[1] * self.mel.hop)
        for row, length in enumerate(lengths.tolist()):
            own = Excitation(*(field[row : row + 1] for field in excitation))
            samples[row, : length * self.mel.hop] = self._retimed(mel[row, :length], own)
        return samples, None


def converted(vocoder: SourceFilter, mel: MelConvention, scale: MelScale) -> Converted:
    wrapper = Converted(ConvertedConfig(network=vocoder.config, mel=vocoder.mel, scale=scale), mel)
    wrapper.network = vocoder
    return wrapper.eval()
