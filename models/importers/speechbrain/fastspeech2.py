"""SpeechBrain's FastSpeech2."""

import math

import torch

from melserve.models.audio.mel import MelConvention
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.layouts.fastspeech2 import (
    STACKS,
    VARIANCES,
    block_names,
    fastspeech2_config,
    stack_config,
    variance_config,
)
from melserve.models.importers.layouts.voice import build_voice, table_for
from melserve.models.importers.speechbrain.hyperparams import CONFIGS, network_settings, stated_mel
from melserve.models.importers.symbol_tables import speechbrain_text
from melserve.models.importers.weights import Names, Weights
from melserve.models.layers import PostnetConfig
from melserve.models.voice import Voice, VoiceConfig

STACK_EPS, PREDICTOR_EPS = 1e-6, 1e-5

_BLOCK = {
    "attention.query_key_value.weight": "self_att.att.in_proj_weight",
    "attention.query_key_value.bias": "self_att.att.in_proj_bias",
    "attention.output": "self_att.att.out_proj",
    "attention_norm": "norm1.norm",
    "feed_forward_norm": "norm2.norm",
}
_FEED_FORWARDS = {
    "1dcnn": {"feed_forward.expand": "pos_ffn.0.conv", "feed_forward.contract": "pos_ffn.2.conv"},
    "regularFFN": {
        "feed_forward.expand": "pos_ffn.ffn.0",
        "feed_forward.contract": "pos_ffn.ffn.3",
    },
}
_PREDICTORS = {"duration": "durPred"} | {f"{name}.predictor": f"{name}Pred" for name in VARIANCES}
_PREDICTOR = {
    "convs.0": "conv1.conv",
    "convs.1": "conv2.conv",
    "norms.0": "ln1.norm",
    "norms.1": "ln2.norm",
    "output": "linear.w",
}


def _names(feed_forward: str) -> Names:
    names = {
        "embedding": "encPreNet.token_embedding.Embedding",
        "projection": "linear.w",
        "postnet.first": "postnet.conv_pre.conv",
        "postnet.middle.{}": "postnet.convs_intermediate.{}.conv",
        "postnet.last": "postnet.conv_post.conv",
        **{f"postnet.norms.{index}": f"postnet.ln{index + 1}" for index in range(3)},
        **{f"{name}.embedding": f"{name}Embed.conv" for name in VARIANCES},
    }
    for place, owner in _PREDICTORS.items():
        names |= {f"{place}.{ours}": f"{owner}.{theirs}" for ours, theirs in _PREDICTOR.items()}
    for stack in STACKS:
        names |= block_names(stack, f"{stack}.layers.{{}}", _BLOCK | _FEED_FORWARDS[feed_forward])
        names[f"{stack}.norm"] = f"{stack}.norm.norm"
    return names


def _match_predictor_eps(weights: Weights) -> None:
    """Our layer norms share one epsilon. To scale a norm's input is to scale its epsilon."""
    for place in _PREDICTORS:
        for name in (f"{place}.convs.{n}.{part}" for n in range(2) for part in ("weight", "bias")):
            weights[name] = weights[name] * math.sqrt(STACK_EPS / PREDICTOR_EPS)


def import_voice(checkpoint: Checkpoint) -> Voice:
    top = checkpoint.needed_settings(*CONFIGS, why="which holds its lexicon")
    settings = network_settings(top, "model")
    if checkpoint.weights.has("aligner.*"):
        raise ValueError("FastSpeech2WithAlignment is not supported")
    weights = checkpoint.weights.named(_names(settings.choice("ffn_type", *_FEED_FORWARDS)))
    weights.discard("sinusoidal_positional_embed_*")
    _match_predictor_eps(weights)
    parts: dict[str, object] = {name: variance_config(weights, name) for name in VARIANCES}
    for stack in STACKS:
        weights[f"{stack}.position_scale"] = torch.ones(())
        heads, pre_norm = settings.get(f"{stack[:3]}_num_head"), settings.get("normalize_before")
        parts[stack] = stack_config(weights, stack, heads, pre_norm=pre_norm)
    width, bands, kernel = weights["postnet.first.weight"].shape
    layers = 2 + weights.count("postnet.middle.{}.weight")
    network = fastspeech2_config(
        weights,
        norm_eps=STACK_EPS,
        padding="reflect",
        duration_rounding="down",
        energy_reads_pitch=True,
        postnet=PostnetConfig(layers=layers, width=width, kernel=kernel),
        postnet_norm="layer",
        **parts,
    )
    text = speechbrain_text([str(symbol) for symbol in settings.get("lexicon")])
    config = VoiceConfig(
        network=network,
        text=table_for(checkpoint, len(weights["embedding.weight"]), text),
        mel=checkpoint.mel(MelConvention(), bands, **stated_mel(settings)),
    )
    return build_voice(checkpoint, weights, config)
