"""HiFi-GAN's sizes from its shapes. Strides and dilations are not in them."""

from collections.abc import Collection
from typing import Any

from melserve.models.audio.mel import MelConvention
from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.weights import Names, Weights
from melserve.models.vocoders.hifigan import HifiGan, HifiGanConfig

_V3_DILATIONS = ((1, 2), (2, 6), (3, 12))


def hifigan_names(weights: Weights, upsamplers: str = "ups", suffix: str = "") -> Names:
    """The original's names, which most toolkits keep."""
    dilated = "convs1" if weights.has("*resblocks.0.convs1.*") else "convs"
    names = {
        "first.conv": "conv_pre",
        "upsamplers.{}": upsamplers + ".{}",
        "blocks.{}.dilated.{}.conv": f"resblocks.{{}}.{dilated}.{{}}",
        "blocks.{}.plain.{}.conv": "resblocks.{}.convs2.{}",
        "last.conv": "conv_post",
    }
    return {ours: theirs + suffix for ours, theirs in names.items()}


def input_bands(weights: Weights) -> int:
    return weights["first.conv.weight"].shape[1]


def hifigan_config(checkpoint: Checkpoint, weights: Weights, **stated: Any) -> HifiGanConfig:
    width, _, kernel = weights["first.conv.weight"].shape
    stages = weights.count("upsamplers.{}.weight")
    kernels = [weights[f"upsamplers.{index}.weight"].shape[2] for index in range(stages)]
    blocks = range(weights.count("blocks.{}.dilated.0.conv.weight") // stages)
    plain_convs = "blocks.0.plain.0.conv.weight" in weights
    is_v3 = weights.count("blocks.0.dilated.{}.conv.weight") == len(_V3_DILATIONS[0])
    usual: dict[str, Any] = {
        "strides": [size // 2 for size in kernels],
        "dilations": _V3_DILATIONS if is_v3 else [(1, 3, 5)] * len(blocks),
    }
    for name in sorted(usual.keys() - stated.keys()):
        checkpoint.note(f"assuming the usual {name}, {usual[name]}, since no config gives them")
    return HifiGanConfig(
        width=width,
        kernel=kernel,
        stride_kernels=tuple(kernels),
        block_kernels=tuple(weights[f"blocks.{n}.dilated.0.conv.weight"].shape[2] for n in blocks),
        plain_convs=plain_convs,
        **usual | stated,
    )


def build_hifigan(
    weights: Weights,
    config: HifiGanConfig,
    mel: MelConvention,
    zero_if_absent: Collection[str] = (),
) -> HifiGan:
    vocoder = HifiGan(config, mel)
    weights.fill(vocoder, zero_if_absent)
    return vocoder


def original_hifigan(weights: Weights, config: HifiGanConfig, mel: MelConvention) -> HifiGan:
    """The original rounds an upsampler's padding down, which can leave a sample over."""
    if any((kernel - stride) % 2 for stride, kernel, _ in config.stages):
        raise ValueError("an upsampler's kernel and stride differ by an odd number")
    return build_hifigan(weights, config, mel, ["last.conv.bias"])
