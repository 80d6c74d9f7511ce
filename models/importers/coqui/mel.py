"""Coqui's mel, and the scale on which its networks see it."""

from pathlib import PureWindowsPath

import torch
from torch import Tensor

from melserve.models.audio.mel import MelConvention, MelScale, filter_bank
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.files.tensors import read_tensors
from melserve.models.importers.toolkit_config import ToolkitConfig


def mel_of(checkpoint: Checkpoint, audio: ToolkitConfig, bands: int) -> MelConvention:
    audio.require(do_amp_to_db_mel=True)
    return checkpoint.mel(
        MelConvention(floor=1e-8),
        bands,
        log="ln" if audio.choice("log_func", "np.log10", "np.log") == "np.log" else "log10",
        max_hz=audio.get("mel_fmax", None),
        **audio.pick(
            sample_rate="sample_rate", fft_size="fft_size", hop="hop_length", window="win_length",
            min_hz="mel_fmin",
        ),
    )  # fmt: skip


def _emphasis(mel: MelConvention, factor: float) -> Tensor:
    """What pre-emphasis adds to each band's log, where the spectrum is flat within the band."""
    angles = torch.fft.rfftfreq(mel.fft_size) * 2 * torch.pi
    gains = (1 + factor**2 - 2 * factor * angles.cos()).clamp(min=0).sqrt()
    bank = torch.from_numpy(filter_bank(mel))
    means: Tensor = gains @ bank / bank.sum(0)
    return means.log().nan_to_num(0) / mel.nats


def scale_of(checkpoint: Checkpoint, audio: ToolkitConfig, mel: MelConvention) -> MelScale:
    """From the network's values to a plain log, without pre-emphasis."""
    mean, std, limits = torch.zeros(1), torch.ones(1), None
    if audio.get("signal_norm", True) and audio.get("stats_path", None):
        name = PureWindowsPath(audio.get("stats_path")).name
        path = checkpoint.needed(name, "scale_stats.npy", why="which scales its mel", hint="stats")
        statistics = read_tensors(path)
        mean, std = statistics["mel_mean"], statistics["mel_std"]
    elif audio.get("signal_norm", True):
        top, silence = audio.get("max_norm", 4), audio.get("min_level_db", -100)
        bottom = -top if audio.get("symmetric_norm", True) else 0
        std = std * -silence / (top - bottom)
        mean = silence + audio.get("ref_level_db", 20) - bottom * std
        limits = (bottom, top) if audio.get("clip_norm", True) else None
    gain = audio.get("spec_gain", 20)
    if factor := audio.get("preemphasis", 0):
        mean = mean - gain * _emphasis(mel, factor)
    return MelScale.of(mean / gain, std / gain, limits)
