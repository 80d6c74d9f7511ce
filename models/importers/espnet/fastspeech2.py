"""ESPnet's FastSpeech2. A key that its config lacks takes the class's default, not the recipe's."""

from typing import Any

from melserve.models.fastspeech2.config import FastSpeech2Config, Positions, Scale
from melserve.models.importers.layouts.fastspeech2 import (
    STACKS,
    VARIANCES,
    block_names,
    fastspeech2_config,
    predictor_names,
    stack_config,
    variance_config,
)
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Names, Weights

UNBIASED = ("postnet.convs.*.bias",)

_TRANSFORMER = {
    "attention.query": "self_attn.linear_q",
    "attention.key": "self_attn.linear_k",
    "attention.value": "self_attn.linear_v",
    "attention.output": "self_attn.linear_out",
    "attention_norm": "norm1",
    "feed_forward.expand": "feed_forward.w_1",
    "feed_forward.contract": "feed_forward.w_2",
    "feed_forward_norm": "norm2",
}
CONFORMER = _TRANSFORMER | {
    "attention.positions.projection": "self_attn.linear_pos",
    "attention.positions.content_bias": "self_attn.pos_bias_u",
    "attention.positions.position_bias": "self_attn.pos_bias_v",
    "attention_norm": "norm_mha",
    "feed_forward_norm": "norm_ff",
    "macaron.expand": "feed_forward_macaron.w_1",
    "macaron.contract": "feed_forward_macaron.w_2",
    "macaron_norm": "norm_ff_macaron",
    "convolution.expand": "conv_module.pointwise_conv1",
    "convolution.depthwise": "conv_module.depthwise_conv",
    "convolution.norm": "conv_module.norm",
    "convolution.output": "conv_module.pointwise_conv2",
    "convolution_norm": "norm_conv",
    "final_norm": "norm_final",
}
_PREDICTOR = {"convs.{}": "conv.{}.0", "norms.{}": "conv.{}.2", "output": "linear"}


def _is_conformer(settings: ToolkitConfig, stack: str) -> bool:
    return bool(settings.choice(f"{stack}_type", "transformer", "conformer") == "conformer")


def names(settings: ToolkitConfig) -> Names:
    table = {
        "embedding": "encoder.embed.0",
        "encoder.position_scale": "encoder.embed.1.alpha",
        "decoder.position_scale": "decoder.embed.0.alpha",
        "speaker_embedding": "sid_emb",
        "pitch.embedding": "pitch_embed.0",
        "energy.embedding": "energy_embed.0",
        "projection": "feat_out",
        "postnet.convs.{}": "postnet.postnet.{}.0",
        "postnet.norms.{}": "postnet.postnet.{}.1",
        **predictor_names("{}_predictor", _PREDICTOR),
    }
    for stack in STACKS:
        block = CONFORMER if _is_conformer(settings, stack) else _TRANSFORMER
        table |= block_names(stack, f"{stack}.encoders.{{}}", block)
        table[f"{stack}.norm"] = f"{stack}.after_norm"
    return table


def _positions(settings: ToolkitConfig, stack: str) -> Positions:
    if not _is_conformer(settings, stack):
        return "scaled" if settings.get("use_scaled_pos_enc", True) else "plain"
    settings.require(
        use_macaron_style_in_conformer=True, use_cnn_in_conformer=True, zero_triu=False,
        conformer_activation_type="swish",
    )  # fmt: skip
    settings.choice("positionwise_layer_type", "conv1d", "conv1d-linear")  # linear uses swish
    settings.choice("conformer_pos_enc_layer_type", "rel_pos", "legacy_rel_pos")
    settings.choice("conformer_self_attn_layer_type", "rel_selfattn", "legacy_rel_selfattn")
    is_legacy = settings.choice("conformer_rel_pos_type", "legacy", "latest") == "legacy"
    return "legacy_relative" if is_legacy else "relative"


def network_config(
    weights: Weights, settings: ToolkitConfig, scales: dict[str, Scale | None], **variants: Any
) -> FastSpeech2Config:
    settings.require(
        reduction_factor=1, use_batch_norm=True, encoder_concat_after=False,
        decoder_concat_after=False,
    )  # fmt: skip
    stacks = {
        stack: stack_config(
            weights,
            stack,
            settings.get("aheads", 4),
            positions=_positions(settings, stack),
            pre_norm=settings.get(f"{stack}_normalize_before", True),
        )
        for stack in STACKS
    }
    variances = {name: variance_config(weights, name, scale=scales[name]) for name in VARIANCES}
    return fastspeech2_config(weights, **{"norm_eps": 1e-12} | variants, **stacks, **variances)
