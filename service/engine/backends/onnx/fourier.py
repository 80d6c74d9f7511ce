"""Real Fourier transforms as two rounds of small matrix products (Cooley and Tukey's split).

ONNX Runtime's own transform takes several times as long. Sample n is at (n // inner, n % inner)
and bin k at (k % outer, k // outer); the bins that are left out mirror the others.
"""

import math

import torch
from torch import Tensor


class _Plan:
    def __init__(self, size: int) -> None:
        self.outer = outer = next(
            factor for factor in range(math.isqrt(size), size + 1) if size % factor == 0
        )
        self.inner = inner = size // outer
        lows = torch.arange(outer // 2 + 1)[:, None]
        turns = (lows * torch.arange(outer) % outer) * (2 * math.pi / outer)
        self.first = torch.cat([turns.cos(), -turns.sin()], 1).view(-1, outer)
        bins = lows + outer * torch.arange(inner)
        turns = (bins[..., None] * torch.arange(inner) % size) * (2 * math.pi / size)
        cosine, sine = turns.cos(), turns.sin()
        signs = torch.where(2 * bins > size, -1.0, 1.0)[..., None]
        imaginary = torch.cat([-sine, cosine], 2) * signs
        self.second = torch.cat([torch.cat([cosine, sine], 2), imaginary], 1)
        self.bins = torch.minimum(bins, size - bins)
        self.weights = torch.where(2 * lows % outer == 0, 1 / size, 2 / size)[..., None]


def real_fft(samples: Tensor) -> tuple[Tensor, Tensor]:
    size = samples.shape[-1]
    plan = _Plan(size)
    partial = plan.first @ samples.reshape(-1, size).T.reshape(plan.outer, -1)
    spectra = (plan.second @ partial.view(*plan.second.shape[:2], -1)).flatten(0, 1)
    bins = torch.arange(size // 2 + 1)
    bins = torch.where(2 * (bins % plan.outer) > plan.outer, size - bins, bins)
    rows = bins % plan.outer * 2 * plan.inner + bins // plan.outer
    real, imaginary = (
        spectra.index_select(0, rows + offset).T.contiguous().view(*samples.shape[:-1], -1)
        for offset in (0, plan.inner)
    )
    return real, imaginary


def inverse_real_fft(real: Tensor, imaginary: Tensor) -> Tensor:
    count = real.shape[-1]
    plan = _Plan(size := 2 * (count - 1))
    parts = torch.cat([part.reshape(-1, count).T for part in (real, imaginary)])
    spectra = parts.index_select(0, torch.cat([plan.bins, plan.bins + count], 1).flatten())
    partial = (plan.second * plan.weights).mT @ spectra.view(*plan.second.shape[:2], -1)
    samples = plan.first.T @ partial.view(len(plan.first), -1)
    return samples.view(size, -1).T.contiguous().view(*real.shape[:-1], size)
