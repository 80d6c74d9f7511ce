"""A postfilter. A network that is trained on the mean error makes formants too shallow."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# In bands. Finer detail is the harmonics, and coarser is the spectrum's tilt; both are left alone.
NARROWEST, WIDEST = 5, 21


def _smoothing(bands: int, width: int) -> Tensor:
    """[bands, bands]: each row is a Hann window around its band, and sums to 1."""
    distances = (torch.arange(bands)[:, None] - torch.arange(bands)) / (width + 1)
    weights = (torch.pi * distances).cos().square() * (distances.abs() < 0.5)
    return weights / weights.sum(1, keepdim=True)


class FormantEmphasis(nn.Module):
    """Deepens a log-mel's peaks and valleys by about that share. As a buffer, the share is no part
    of a graph."""

    detail: Tensor

    def __init__(self, share: float, bands: int) -> None:
        super().__init__()
        self.register_buffer(
            "detail", share * (_smoothing(bands, NARROWEST) - _smoothing(bands, WIDEST))
        )

    def forward(self, mel: Tensor) -> Tensor:
        return mel + functional.linear(mel, self.detail, None)
