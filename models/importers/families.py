"""Which toolkit saved a checkpoint, by the names of its weights."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from pydantic import ValidationError

from melserve.models.errors import VoiceError
from melserve.models.importers import (
    jik876,
    ming024,
    nvidia,
    paddlespeech,
    parakeet,
    parallel_wavegan,
    torchaudio,
    transformers,
)
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.coqui import networks as coqui
from melserve.models.importers.espnet import pack
from melserve.models.importers.speechbrain import fastspeech2 as speechbrain_fastspeech2
from melserve.models.importers.speechbrain import hifigan as speechbrain_hifigan
from melserve.models.importers.speechbrain import tacotron2 as speechbrain_tacotron2
from melserve.models.validation import format_validation_error
from melserve.models.vocoders.base import Vocoder
from melserve.models.voice import Voice

logger = logging.getLogger(__name__)


class Family(NamedTuple):
    name: str
    signature: str  # matches the name of one of its weights
    read: Callable[[Checkpoint], Voice | Vocoder]
    saved: Callable[[Checkpoint], bool] = lambda _: True  # where two share a signature


_NVIDIA_GATE = "decoder.gate_layer.linear_layer.weight"
VOICES = (
    Family(
        "SpeechBrain Tacotron2",
        _NVIDIA_GATE,
        speechbrain_tacotron2.import_voice,
        speechbrain_tacotron2.saved,
    ),
    Family("NVIDIA Tacotron2", _NVIDIA_GATE, nvidia.import_voice),
    Family("torchaudio Tacotron2", "decoder.gate_layer.weight", torchaudio.import_voice),
    Family("Parakeet Tacotron2", "encoder.conv_batchnorms.*", parakeet.import_voice),
    Family("Coqui Tacotron2", "encoder.convolutions.0.convolution1d.*", coqui.import_voice),
    Family("ESPnet2", "tts.*", pack.import_voice),
    Family("transformers FastSpeech2", "*encoder.conformer_layers.*", transformers.import_voice),
    Family("ming024 FastSpeech2", "variance_adaptor.*", ming024.import_voice),
    Family(
        "PaddleSpeech FastSpeech2", "pitch_embed.0.*", paddlespeech.import_voice, paddlespeech.saved
    ),
    Family("SpeechBrain FastSpeech2", "durPred.*", speechbrain_fastspeech2.import_voice),
)
VOCODERS = (
    Family("SpeechBrain HiFi-GAN", "ups.0.conv.*", speechbrain_hifigan.import_vocoder),
    Family("Coqui HiFi-GAN", "model_g.ups.*", coqui.import_vocoder),
    Family("Coqui HiFi-GAN", "ups.0.*", coqui.import_vocoder, coqui.saved),
    Family("jik876 HiFi-GAN", "ups.0.*", jik876.import_vocoder),
    Family("transformers HiFi-GAN", "upsampler.0.*", transformers.import_vocoder),
    Family("ParallelWaveGAN HiFi-GAN", "upsamples.0.*", parallel_wavegan.import_vocoder),
)


def recognise(checkpoint: Checkpoint) -> Family:
    for family in (*VOICES, *VOCODERS):
        if checkpoint.weights.has(family.signature) and family.saved(checkpoint):
            return family
    if not (names := checkpoint.weights.names()):
        keys = ", ".join(list(checkpoint.content.values)[:6]) or "none"
        raise VoiceError(
            f"{checkpoint.path} holds no state_dict of a voice or a vocoder (its keys: {keys}); "
            "a whole pickled network is code, and is never loaded"
        )
    raise VoiceError(
        f"{checkpoint.path} is no Tacotron2, FastSpeech2 or HiFi-GAN of a supported toolkit; "
        f"its first weight is {names[0]}"
    )


def convert(checkpoint: Checkpoint, family: Family) -> Voice | Vocoder:
    logger.info("%s: reading it as %s", checkpoint.path.name, family.name)
    try:
        imported = family.read(checkpoint)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        # Any value of a foreign config, and any shape, can be of the wrong kind.
        cause = str(format_validation_error(error) if isinstance(error, ValidationError) else error)
        raise VoiceError(
            f"cannot read {checkpoint.path} as {family.name}: {cause[:300]}"
        ) from error
    checkpoint.finish()
    return imported
