"""The original HiFi-GAN."""

from melserve.models.audio.mel import MelConvention
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.layouts.hifigan import (
    hifigan_config,
    hifigan_names,
    input_bands,
    original_hifigan,
)
from melserve.models.vocoders.base import Vocoder


def import_vocoder(checkpoint: Checkpoint) -> Vocoder:
    settings = checkpoint.settings("config.json")
    weights = checkpoint.weights.named(hifigan_names(checkpoint.weights))
    sizes = settings.pick(strides="upsample_rates", dilations="resblock_dilation_sizes")
    # Its frames lie half a hop later than centred ones, which only shifts the sound by as much.
    stated = settings.pick(
        sample_rate="sampling_rate", fft_size="n_fft", hop="hop_size", window="win_size",
        min_hz="fmin",
    )  # fmt: skip
    if "fmax" in settings.values:
        stated["max_hz"] = settings.get("fmax", None)
    mel = checkpoint.mel(MelConvention(), input_bands(weights), **stated)
    return original_hifigan(weights, hifigan_config(checkpoint, weights, **sizes), mel)
