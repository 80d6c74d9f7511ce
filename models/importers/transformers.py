"""Hugging Face transformers' FastSpeech2Conformer and its HiFi-GAN.

They were converted from ESPnet without the mel's statistics, so their mel stays normalised.
"""

import math
from typing import Any

from melserve.models.audio.mel import MelConvention, MelScale
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.espnet.fastspeech2 import CONFORMER, UNBIASED
from melserve.models.importers.layouts.fastspeech2 import (
    STACKS,
    VARIANCES,
    block_names,
    fastspeech2_config,
    numbered_speakers,
    predictor_names,
    stack_config,
    variance_config,
)
from melserve.models.importers.layouts.hifigan import (
    hifigan_config,
    hifigan_names,
    input_bands,
    original_hifigan,
)
from melserve.models.importers.layouts.voice import build_voice, table_for
from melserve.models.importers.symbol_tables import espnet_text
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Weights
from melserve.models.text.tokens import TextConfig
from melserve.models.vocoders.base import Vocoder
from melserve.models.vocoders.typical_speech import ESPNET_MEL
from melserve.models.voice import Voice, VoiceConfig

_BLOCK = {ours: theirs.replace(".w_", ".conv") for ours, theirs in CONFORMER.items()} | {
    "macaron_norm": "ff_macaron_layer_norm",
    "attention_norm": "self_attn_layer_norm",
    "convolution_norm": "conv_layer_norm",
    "feed_forward_norm": "ff_layer_norm",
    "final_norm": "final_layer_norm",
}
_PREDICTOR = {
    "convs.{}": "conv_layers.{}.conv",
    "norms.{}": "conv_layers.{}.layer_norm",
    "output": "linear",
}
NAMES = {
    "embedding": "encoder.embed",
    "speaker_embedding": "speaker_id_embedding",
    "pitch.embedding": "pitch_embed.conv",
    "energy.embedding": "energy_embed.conv",
    "projection": "speech_decoder_postnet.feat_out",
    "postnet.convs.{}": "speech_decoder_postnet.layers.{}.conv",
    "postnet.norms.{}": "speech_decoder_postnet.layers.{}.batch_norm",
    **predictor_names("{}_predictor", _PREDICTOR),
    **block_names("encoder", "encoder.conformer_layers.{}", _BLOCK),
    **block_names("decoder", "decoder.conformer_layers.{}", _BLOCK),
}


def _settings(checkpoint: Checkpoint) -> ToolkitConfig:
    return checkpoint.needed_settings("config.json", why="for what its shapes do not show")


def _text(checkpoint: Checkpoint) -> TextConfig:
    if not (ids := checkpoint.settings("vocab.json", hint="vocab").values):
        raise checkpoint.missing("vocab.json", "which its tokenizer saves", "vocab")
    tokenizer = checkpoint.settings("tokenizer_config.json", hint=None)
    if not tokenizer:
        checkpoint.note("it has no tokenizer_config.json; assuming gaps are tokens if listed")
    gaps = not tokenizer.get("should_strip_spaces", False) if tokenizer else " " in ids
    if sorted(ids.values()) != list(range(len(ids))):
        raise ValueError("vocab.json does not number its symbols from 0 without a gap")
    text = espnet_text("phonemes", sorted(ids, key=ids.__getitem__), cleaned=True, gaps=gaps)
    return TextConfig.model_validate(text.model_dump() | {"end": "<sos/eos>"})


def _stated_mel(vocoder: ToolkitConfig) -> dict[str, Any]:
    hop = {"hop": math.prod(vocoder.get("upsample_rates"))} if "upsample_rates" in vocoder else {}
    return vocoder.pick(sample_rate="sampling_rate") | hop


def _vocoder_weights(checkpoint: Checkpoint, prefix: str) -> Weights:
    return checkpoint.weights.named(hifigan_names(checkpoint.weights, "upsampler"), prefix)


def _vocoder(
    checkpoint: Checkpoint, weights: Weights, settings: ToolkitConfig, mel: MelConvention
) -> Vocoder:
    scale = MelScale.of(weights["mean"], weights["scale"])
    config = hifigan_config(
        checkpoint,
        weights,
        slope=settings.get("leaky_relu_slope", 0.1),
        input_scale=scale if settings.get("normalize_before", True) else MelScale(),
        **settings.pick(strides="upsample_rates", dilations="resblock_dilation_sizes"),
    )
    return original_hifigan(weights, config, mel)


def import_voice(checkpoint: Checkpoint) -> Voice:
    whole = _settings(checkpoint)
    is_combined = "model_config" in whole
    settings = whole.section("model_config") if is_combined else whole
    settings.require(
        reduction_factor=1, speaking_speed=1, use_macaron_style_in_conformer=True,
        use_cnn_in_conformer=True, encoder_concat_after=False, decoder_concat_after=False,
        speaker_embed_dim=None,
    )  # fmt: skip

    weights = checkpoint.weights.named(NAMES, "model." if is_combined else "")
    stacks = {
        stack: stack_config(
            weights,
            stack,
            settings.get(f"{stack}_num_attention_heads", 2),
            positions="relative",
            pre_norm=settings.get(f"{stack}_normalize_before", False),
        )
        for stack in STACKS
    }
    variances = {name: variance_config(weights, name) for name in VARIANCES}
    config = VoiceConfig(
        network=fastspeech2_config(weights, norm_eps=1e-5, **stacks, **variances),
        text=table_for(checkpoint, len(weights["embedding.weight"]), _text(checkpoint)),
        mel=checkpoint.mel(
            ESPNET_MEL,
            len(weights["projection.weight"]),
            normalised=True,
            **_stated_mel(whole.section("vocoder_config")),
        ),
        speakers=numbered_speakers(weights),
    )
    unbiased = () if settings.get("convolution_bias", True) else ("*.convolution.*.bias",)
    voice = build_voice(checkpoint, weights, config, (*UNBIASED, *unbiased))
    if is_combined:
        generator = _vocoder_weights(checkpoint, "vocoder.")
        voice.vocoder = _vocoder(checkpoint, generator, whole.section("vocoder_config"), config.mel)
    return voice


def import_vocoder(checkpoint: Checkpoint) -> Vocoder:
    settings, weights = _settings(checkpoint), _vocoder_weights(checkpoint, "")
    # SpeechT5's copy of the network has its own statistics, and so takes a true mel.
    is_conformers = settings.get("model_type", "") == "fastspeech2_conformer_hifigan"
    normalised = is_conformers or not settings.get("normalize_before", True)
    stated = _stated_mel(settings) | {"normalised": normalised}
    return _vocoder(
        checkpoint, weights, settings, checkpoint.mel(ESPNET_MEL, input_bands(weights), **stated)
    )
