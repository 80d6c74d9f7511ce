"""ParallelWaveGAN's HiFi-GAN, which ESPnet also has."""

from torch import Tensor

from melserve.models.audio.mel import MelConvention, MelScale
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.files.tensors import read_tensors
from melserve.models.importers.layouts.hifigan import build_hifigan, hifigan_config, input_bands
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Weights
from melserve.models.vocoders.base import Vocoder
from melserve.models.vocoders.typical_speech import ESPNET_MEL

NAMES = {
    "first.conv": "input_conv",
    "upsamplers.{}": "upsamples.{}.1",
    "blocks.{}.dilated.{}.conv": "blocks.{}.convs1.{}.1",
    "blocks.{}.plain.{}.conv": "blocks.{}.convs2.{}.1",
    "last.conv": "output_conv.1",
}


def generator(
    checkpoint: Checkpoint,
    weights: Weights,
    sizes: ToolkitConfig,
    mel: MelConvention,
    scale: MelScale,
) -> Vocoder:
    sizes.require(use_causal_conv=False, nonlinear_activation="LeakyReLU", out_channels=1)
    config = hifigan_config(
        checkpoint,
        weights,
        slope=sizes.get("nonlinear_activation_params.negative_slope", 0.1),
        input_scale=scale,
        **sizes.pick(strides="upsample_scales", dilations="resblock_dilations"),
    )
    return build_hifigan(weights, config, mel, [] if sizes.get("bias", True) else ["*.bias"])


def _scale(checkpoint: Checkpoint, weights: Weights) -> MelScale | None:
    if "mean" in weights:
        return MelScale.of(weights["mean"], weights["scale"])
    if not (path := checkpoint.beside("stats.h5", "stats.npy", hint="stats")):
        checkpoint.note("it has no stats.h5 or stats.npy, so it takes a mel that is normalised")
        return None
    statistics = read_tensors(path)
    if isinstance(statistics, Tensor):
        return MelScale.of(*statistics)
    return MelScale.of(statistics["mean"], statistics["scale"])


def import_vocoder(checkpoint: Checkpoint) -> Vocoder:
    settings, weights = (
        checkpoint.settings("config.yml", "config.yaml"),
        checkpoint.weights.named(NAMES),
    )
    settings.require(generator_type="HiFiGANGenerator", window="hann")
    scale = _scale(checkpoint, weights)
    stated = settings.pick(sample_rate="sampling_rate", fft_size="fft_size", hop="hop_size")
    if "fft_size" in settings:  # a null stands for the widest that there can be
        stated["window"] = settings.get("win_length", settings.get("fft_size"))
        stated |= {"min_hz": settings.get("fmin", 0), "max_hz": settings.get("fmax", None)}
    stated |= {"log": log_of(settings), "normalised": scale is None}
    mel = checkpoint.mel(ESPNET_MEL, input_bands(weights), **stated)
    return generator(
        checkpoint, weights, settings.section("generator_params"), mel, scale or MelScale()
    )


def log_of(settings: ToolkitConfig) -> str:
    """Here and in ESPnet, a log_base of null means the natural log."""
    settings.require(log_base=10)
    return "ln" if settings.values.get("log_base", 10) is None else "log10"
