"""The light vocoder's loss. It compares magnitudes only, so phases are free."""

from typing import NamedTuple

import torch
from torch import Tensor

from melserve.models.audio.mel import MelConvention, mel_of_magnitudes, spectrum
from melserve.models.vocoders.source_filter import PITCH_BINS, pitch_bin


class SpectralLosses(NamedTuple):
    mel: Tensor
    spectrum: Tensor


def magnitudes(samples: Tensor, fft_size: int) -> Tensor:
    frames = spectrum(samples, fft_size, fft_size // 4)
    real, imaginary = torch.view_as_real(frames).unbind(-1)
    return (real.square() + imaginary.square() + 1e-9 * fft_size).sqrt()


def _relative_error(ours: Tensor, theirs: Tensor) -> Tensor:
    """Of each row alone, so that a batch may be shared out. The floor quiets silent rows."""
    floor = 0.005 * theirs[0].numel() ** 0.5 * theirs.shape[-1] ** 0.5
    errors: Tensor = (ours - theirs).norm(dim=(1, 2)) / (theirs.norm(dim=(1, 2)) + floor)
    return errors.mean()


def spectral_losses(made: Tensor, true: Tensor, convention: MelConvention) -> SpectralLosses:
    """Both are [batch, samples]."""
    sizes = (convention.fft_size // 8, convention.fft_size // 2, convention.fft_size)
    pairs = [(magnitudes(made, size), magnitudes(true, size)) for size in sizes]
    errors = [
        (ours / theirs).log().abs().mean() + _relative_error(ours, theirs) for ours, theirs in pairs
    ]
    our_mel, their_mel = (mel_of_magnitudes(side, convention) for side in pairs[-1])
    mel_error = (our_mel - their_mel).abs().mean() * convention.nats
    return SpectralLosses(mel_error, torch.stack(errors).mean())


def pitch_loss(logits: Tensor, hz: Tensor, voiced: Tensor) -> Tensor:
    """Cross-entropy to a slightly blurred target. Unvoiced frames, interpolated, count little."""
    distances = torch.arange(PITCH_BINS, device=hz.device) - pitch_bin(hz)
    target = (-0.5 * (distances / 1.25).square()).clamp(min=-40).softmax(-1)
    errors = -(target * logits.log_softmax(-1)).sum(-1, keepdim=True)
    return (errors * torch.where(voiced, 1.0, 0.2)).mean()
