"""The last resort, for a mel that no trained vocoder fits: phases found by iteration."""

import numpy as np
import torch
from torch import Tensor

from melserve.models.audio.mel import MelConvention, filter_bank, spectrum
from melserve.models.vocoders.base import Excitation, Vocoder

ITERATIONS, MOMENTUM = 32, 0.99


class GriffinLim(Vocoder):
    context = None
    unmix: Tensor

    def __init__(self, mel: MelConvention) -> None:
        super().__init__(mel)
        unmix = torch.from_numpy(np.linalg.pinv(filter_bank(mel)))
        self.register_buffer("unmix", unmix, persistent=False)

    def _invert(self, mel: Tensor) -> Tensor:
        """[frames, bands] to samples."""
        sizes = (self.mel.fft_size, self.mel.hop, self.mel.window)
        magnitudes = ((mel * self.mel.nats).clamp(max=10).exp() @ self.unmix).clamp(min=0)
        magnitudes = torch.cat([magnitudes, magnitudes[-1:]])  # a centred STFT has one frame more
        window = torch.hann_window(self.mel.window, device=mel.device)
        angles = (
            2 * np.pi * torch.rand(magnitudes.shape, generator=torch.Generator().manual_seed(0))
        )
        previous = torch.zeros_like(magnitudes)
        estimate = torch.polar(magnitudes, angles.to(mel.device))
        for _ in range(ITERATIONS):
            rebuilt = spectrum(torch.istft(estimate.mT, *sizes, window), *sizes)
            estimate = magnitudes * (rebuilt + MOMENTUM * (rebuilt - previous)).sgn()
            previous = rebuilt
        return torch.istft(estimate.mT, *sizes, window)

    def forward(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation
    ) -> tuple[Tensor, Tensor | None]:
        samples = mel.new_zeros(len(mel), mel.shape[1] * self.mel.hop)
        for row, length in enumerate(lengths.tolist()):
            samples[row, : length * self.mel.hop] = self._invert(mel[row, :length])
        return samples, None
