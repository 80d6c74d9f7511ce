"""The light vocoder: a pulse train and noise, shaped by filters that a small network predicts.

It is handed its harmonics, so it learns to speak within minutes, and every layer runs at the frame
rate. Filters change once or twice per frame.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from melserve.models.audio.fourier import inverse_real_fft, real_fft
from melserve.models.audio.mel import MelConvention, band_edges
from melserve.models.config import Config
from melserve.models.layers import ConvBlock, in_fp32, length_mask, rows_at
from melserve.models.stages import SMALL_MATRIX, Int8
from melserve.models.vocoders.base import Excitation, Vocoder

LOWEST_HZ, OCTAVES, PITCH_BINS = 50.0, 4, 241
BINS_PER_OCTAVE = (PITCH_BINS - 1) / OCTAVES
PITCH_FEATURES = 8
RENDER_CONTEXT = 3  # frames on each side that the overlap of segments reaches
NOISE_FRAMES = 1024  # the noise repeats after this many, about 12 s


class SourceFilterConfig(Config):
    kind: Literal["source_filter"] = "source_filter"
    width: int = 192
    hidden: int = 576
    kernel: int = 5
    pitch_layers: int = 2
    filter_layers: int = 3
    filters_per_frame: Literal[1, 2] = 2


def pitch_bin(hz: Tensor) -> Tensor:
    return (hz / LOWEST_HZ).log2() * BINS_PER_OCTAVE


def _spread(mel: MelConvention, bins: int) -> Tensor:
    """[bands, bins]: a smooth envelope from a mel, wide enough to blur its harmonics away."""
    edges = torch.from_numpy(band_edges(mel))
    centres, widths = edges[1:-1, None], (edges[2:] - edges[:-2])[:, None]
    hz = torch.linspace(0, mel.sample_rate / 2, bins).clamp(float(edges[1]), float(edges[-2]))
    shares = (-0.5 * ((hz - centres) / (0.4 * widths).clamp(min=90)).square()).softmax(0).float()
    return shares * (shares > 1e-20)  # denormal numbers would slow its product many times


def _minimum_phase(bins: int) -> Tensor:
    """[bins, bins]: from a log-magnitude to the phase of its minimum-phase filter."""
    cepstra = torch.fft.irfft(torch.eye(bins))
    cepstra[:, 1 : bins - 1] *= 2
    cepstra[:, bins:] = 0
    phases: Tensor = torch.fft.rfft(cepstra).imag
    return phases.contiguous()


def _fixed_linear(matrix: Tensor) -> nn.Linear:
    """A product with [inputs, outputs] that is neither trained nor stored."""
    layer = nn.Linear(len(matrix), matrix.shape[1], bias=False, device="meta")
    del layer.weight
    layer.register_buffer("weight", matrix.T.contiguous(), persistent=False)
    return layer


def _following(sequence: Tensor, mask: Tensor) -> Tensor:
    """Each frame's successor; a row's last frame is its own."""
    places = torch.arange(1, sequence.shape[1] + 1, device=mask.device)
    return rows_at(sequence, places.minimum(mask.sum(1) - 1))


class Oscillation(NamedTuple):
    cycles: Tensor  # [batch, frames, hop]; a pulse falls on each whole number
    rate: Tensor  # [batch, frames, 1], in cycles a sample


def _pulses(wave: Oscillation, mask: Tensor) -> Tensor:
    """A band-limited pulse train of unit power."""
    half_angle = (wave.cycles - wave.cycles.round()).abs_().clamp_(min=1e-7).mul_(math.pi)
    harmonics = (0.49 / wave.rate).floor()
    # The closed form of the sum of cos(k * angle) over the harmonics.
    pulses = (half_angle * (2 * harmonics + 1)).sin_().div_(half_angle.sin_()).sub_(1)
    return pulses.mul_(mask * (2 * harmonics).rsqrt()).flatten(1)


def _around(first: Tensor, frames: int, margin: int, length: int) -> Tensor:
    """The places [batch, count] from `first` on, with that margin as far as a length allows."""
    count = torch.sym_min(frames + math.ceil(margin / 4) * 8, length)  # whole vectors stay whole
    start = (first - margin).clamp(min=0).minimum(torch.full_like(first, length - count))
    return start[:, None] + torch.arange(count, device=first.device)


class _Blocks(nn.ModuleList):
    def __init__(self, config: SourceFilterConfig, count: int) -> None:
        super().__init__(
            ConvBlock(config.width, config.hidden, config.kernel) for _ in range(count)
        )

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        for block in self:
            features = block(features, mask)
        return features


class SourceFilter(Vocoder):
    shifts_pitch = True
    window_share = 0.15
    int8 = Int8(SMALL_MATRIX, "fixed")
    noise: Tensor
    window: Tensor

    def __init__(self, config: SourceFilterConfig, mel: MelConvention) -> None:
        super().__init__(mel)
        self.config = config
        self._filter_context = config.filter_layers * (config.kernel // 2) + RENDER_CONTEXT
        self.context = config.pitch_layers * (config.kernel // 2) + self._filter_context
        width, self.bins = config.width, mel.hop + 1

        self.embedding = nn.Linear(mel.bands, width)
        self.pitch_blocks = _Blocks(config, config.pitch_layers)
        self.pitch_head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, PITCH_BINS))
        self.pitch_embedding = nn.Linear(2 * PITCH_FEATURES, width)
        self.filter_blocks = _Blocks(config, config.filter_layers)
        self.filter_norm = nn.LayerNorm(width)
        # For each filter: harmonic log-magnitude, phase correction, noise log-magnitude.
        self.filter_head = nn.Linear(width, config.filters_per_frame * 3 * self.bins)
        nn.init.zeros_(self.filter_head.weight)
        nn.init.zeros_(self.filter_head.bias)

        self.spread = _fixed_linear(_spread(mel, self.bins) * mel.nats)
        self.minimum_phase = _fixed_linear(_minimum_phase(self.bins))
        # NumPy promises that RandomState's stream never changes, so neither does a voice's sound.
        white = np.random.RandomState(0).standard_normal(NOISE_FRAMES * mel.hop).astype(np.float32)
        # Segments span two frames and are windowed twice. The squared windows sum to a constant:
        # 1.5 for Hann windows at two segments per frame, and 1 for their square roots at one.
        filter_count = config.filters_per_frame
        window = torch.hann_window(2 * mel.hop) ** (filter_count / 2)
        self._overlap_gain = 1.5 if filter_count == 2 else 1.0
        noise = torch.stft(
            torch.from_numpy(white),
            2 * mel.hop,
            mel.hop // filter_count,
            window=window,
            return_complex=True,
        ).mT[: filter_count * NOISE_FRAMES]
        constants = {
            "noise": torch.stack([noise.real, noise.imag]) * math.exp(-1.5),
            "window": window,
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def analyse(self, mel: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Features [batch, frames, width] and pitch logits [batch, frames, PITCH_BINS]."""
        features = self.embedding((mel * self.mel.nats + 5) / 2).float()
        features = self.pitch_blocks(features, mask)
        return features, self.pitch_head(features).float()

    def filters(self, features: Tensor, hz: Tensor, mask: Tensor) -> Tensor:
        """Offsets from the mel's envelope, [batch, frames * filters_per_frame, 3, bins]."""
        rates = 2 ** (torch.arange(PITCH_FEATURES, device=hz.device) * 0.75 - 1)
        angles = (hz / LOWEST_HZ).log2() * rates
        features = features + self.pitch_embedding(torch.cat([angles.sin(), angles.cos()], -1))
        features = self.filter_blocks(features, mask)
        offsets: Tensor = self.filter_head(self.filter_norm(features))
        return offsets.float().view(features.shape[0], -1, 3, self.bins)

    def _glides(self, hz: Tensor, mask: Tensor, excitation: Excitation) -> Sequence[Tensor]:
        """Each frame's first phase, its rate, and half the change of that rate in a sample."""
        hop = self.mel.hop
        rate = (hz * excitation.pitch[:, None, None] / self.mel.sample_rate).clamp(max=0.25)
        glide = (_following(rate, mask) - rate) / (2 * hop)
        advance = (rate.double() + glide * hop) * hop
        phases = advance.cumsum(1) - advance
        phases = phases - phases.gather(1, excitation.anchor[:, None, None])
        phases = phases + excitation.phase[:, None, None]
        return phases - phases.floor(), rate, glide

    def _oscillation(self, phases: Tensor, rate: Tensor, glide: Tensor) -> Oscillation:
        offsets = torch.arange(self.mel.hop, device=rate.device, dtype=torch.float32)
        cycles = torch.addcmul(phases.float(), torch.addcmul(rate, glide, offsets), offsets)
        return Oscillation(cycles, rate)

    def oscillate(self, hz: Tensor, mask: Tensor, excitation: Excitation) -> Oscillation:
        return self._oscillation(*self._glides(hz, mask, excitation))

    def render(
        self, mel: Tensor, offsets: Tensor, wave: Oscillation, mask: Tensor, noise_position: Tensor
    ) -> Tensor:
        """Filter both sources in the STFT domain. Always in fp32."""
        filter_count = self.config.filters_per_frame
        segment_hop = self.mel.hop // filter_count
        batch, segment_count = offsets.shape[:2]
        pulses = _pulses(wave, mask).view(batch, segment_count, segment_hop)
        pulses = functional.pad(pulses, (0, 0, filter_count, filter_count - 1))
        indices = torch.arange(segment_count, device=mel.device)
        blocks = indices[:, None] + torch.arange(2 * filter_count, device=mel.device)
        segments = pulses.index_select(1, blocks.flatten()).view(batch, segment_count, -1)
        source_real, source_imaginary = real_fft(segments * self.window)
        if filter_count == 2:
            mel = torch.cat([mel, (mel + _following(mel, mask)) / 2], 2)
        # Padding is made silent, so that it cannot reach back into a row.
        envelope = self.spread(mel.masked_fill(~mask, -1e3).view(batch, segment_count, -1))
        harmonic, turn, noisy = offsets.unbind(2)
        harmonic = (harmonic + envelope).clamp_(max=6)
        angle = self.minimum_phase(harmonic).add_(turn)
        gain, noise_gain = harmonic.exp(), (noisy + envelope).clamp_(max=6).exp_()
        indices = (filter_count * noise_position[:, None] + indices) % (filter_count * NOISE_FRAMES)
        real, imaginary = (functional.embedding(indices, n) * noise_gain for n in self.noise)
        cosine, sine = angle.cos() * gain, angle.sin() * gain
        real = real + source_real * cosine - source_imaginary * sine
        imaginary = imaginary + source_real * sine + source_imaginary * cosine
        segments = inverse_real_fft(real, imaginary) * (self.window / self._overlap_gain)
        first, *others = (
            functional.pad(block, (0, 0, index - filter_count, filter_count - index))
            for index, block in enumerate(segments.split(segment_hop, 2))
        )
        return sum(others, first).flatten(1)

    def forward(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation
    ) -> tuple[Tensor, Tensor | None]:
        return self.excerpt(mel, lengths, excitation, torch.zeros_like(lengths), mel.shape[1])

    def excerpt(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation, first: Tensor, frames: int
    ) -> tuple[Tensor, Tensor | None]:
        """Only the pitch needs the whole window, since the phase is its running sum."""
        mask = length_mask(lengths, mel.shape[1])
        features, logits = self.analyse(mel, mask)
        # The mean around the best bin: a mean over all of them would fall between octaves.
        near = logits.argmax(-1, keepdim=True) + torch.arange(-6, 7, device=mel.device)
        near = near.clamp(0, PITCH_BINS - 1)
        # In float64 the order of the sum does not show, so a stream's pitch is the whole reply's.
        place = (logits.gather(-1, near).softmax(-1) * near).double().sum(-1, keepdim=True).float()
        hz = LOWEST_HZ * (place * (math.log(2) / BINS_PER_OCTAVE)).exp()
        glides = self._glides(hz, mask, excitation)

        places = _around(first, frames, self._filter_context, mel.shape[1])
        lengths, first = lengths - places[:, 0], first - places[:, 0]
        mask = length_mask(lengths, places.shape[1])
        offsets = self.filters(rows_at(features, places), rows_at(hz, places), mask)
        wave = self._oscillation(*(rows_at(part, places) for part in glides))
        with in_fp32(mel.device):
            noise_position = excitation.noise_position + places[:, 0]
            samples = self.render(rows_at(mel, places), offsets, wave, mask, noise_position)
        return self._samples_at(samples, lengths, first, frames), glides[0][..., 0]
