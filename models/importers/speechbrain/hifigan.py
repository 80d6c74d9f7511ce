"""SpeechBrain's HiFi-GAN."""

import re

from melserve.models.audio.mel import MelConvention
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.layouts.hifigan import (
    hifigan_config,
    hifigan_names,
    input_bands,
    original_hifigan,
)
from melserve.models.importers.speechbrain.hyperparams import CONFIGS, network_settings, stated_mel
from melserve.models.vocoders.base import Vocoder

_NAMED_RATE = re.compile(r"hifigan[\w-]*-(\d+)(k?)hz", re.IGNORECASE)


def _named_rate(checkpoint: Checkpoint) -> dict[str, int]:
    """Its published configs state no rate; only their names do, as in ...-libritts-16kHz.

    Its own loader links to the hub's cache, whose folders keep that name.
    """
    for part in (*checkpoint.path.absolute().parts[::-1], *checkpoint.path.resolve().parts[::-1]):
        if found := _NAMED_RATE.search(part):
            return {"sample_rate": int(found[1]) * (1000 if found[2] else 1)}
    return {}


def import_vocoder(checkpoint: Checkpoint) -> Vocoder:
    settings = network_settings(checkpoint.settings(*CONFIGS), "generator")
    weights = checkpoint.weights.named(hifigan_names(checkpoint.weights, suffix=".conv"))
    config = hifigan_config(
        checkpoint,
        weights,
        padding="reflect",
        edge_frames=settings.get("inference_padding", 5),
        **settings.pick(strides="upsample_factors", dilations="resblock_dilation_sizes"),
    )
    stated = _named_rate(checkpoint) | stated_mel(settings)
    return original_hifigan(
        weights, config, checkpoint.mel(MelConvention(), input_bands(weights), **stated)
    )
