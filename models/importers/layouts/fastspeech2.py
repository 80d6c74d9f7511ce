"""FastSpeech2's sizes from its shapes.

Beside our own names, an importer may supply each attention's `query`, `key` and `value` apart.
"""

from typing import Any

import torch

from melserve.models.fastspeech2.config import (
    FastSpeech2Config,
    PredictorConfig,
    StackConfig,
    VarianceConfig,
)
from melserve.models.importers.layouts.voice import postnet_config
from melserve.models.importers.weights import Names, Weights

STACKS = ("encoder", "decoder")
VARIANCES = ("pitch", "energy")


def block_names(stack: str, theirs: str, block: Names) -> Names:
    """`theirs` is their name for a block of the stack, and `block` names what is in one."""
    return {f"{stack}.blocks.{{}}.{ours}": f"{theirs}.{name}" for ours, name in block.items()}


def predictor_names(theirs: str, predictor: Names) -> Names:
    """`theirs` is their name for a predictor, with {} for duration, pitch or energy."""
    places = {"duration": "duration"} | {name: f"{name}.predictor" for name in VARIANCES}
    return {
        f"{place}.{ours}": f"{theirs.format(kind)}.{name}"
        for kind, place in places.items()
        for ours, name in predictor.items()
    }


def _kernel(weights: Weights, name: str) -> int:
    """A linear layer is a convolution of kernel 1."""
    return weights[f"{name}.weight"].shape[2:].numel()


def stack_config(weights: Weights, stack: str, heads: int, **variants: Any) -> StackConfig:
    first = f"{stack}.blocks.0"
    width = len(weights[f"{first}.attention.output.weight"])
    if heads < 1 or width % heads:
        raise ValueError(f"{heads} heads do not divide a width of {width}")
    layers = weights.count(f"{stack}.blocks.{{}}.attention.output.weight")
    for index in range(layers if f"{first}.attention.query.weight" in weights else 0):
        attention = f"{stack}.blocks.{index}.attention"
        for part in ("weight", "bias"):
            three = [weights[f"{attention}.{name}.{part}"] for name in ("query", "key", "value")]
            weights[f"{attention}.query_key_value.{part}"] = torch.cat(three)
    is_conformer = f"{first}.convolution.depthwise.weight" in weights
    if is_conformer:
        variants["depthwise_kernel"] = _kernel(weights, f"{first}.convolution.depthwise")
    expand, contract = f"{first}.feed_forward.expand", f"{first}.feed_forward.contract"
    return StackConfig(
        blocks=("conformer" if is_conformer else "transformer",) * layers,
        hidden=len(weights[f"{expand}.weight"]),
        heads=heads,
        feed_forward_kernels=(_kernel(weights, expand), _kernel(weights, contract)),
        closing_norm=f"{stack}.norm.weight" in weights,
        **variants,
    )


def _predictor_config(weights: Weights, name: str) -> PredictorConfig:
    width, _, kernel = weights[f"{name}.convs.0.weight"].shape
    layers = weights.count(f"{name}.convs.{{}}.weight")
    return PredictorConfig(layers=layers, width=width, kernel=kernel)


def variance_config(weights: Weights, name: str, **variants: Any) -> VarianceConfig:
    if f"{name}.embedding.table.weight" in weights:
        variants["buckets"] = len(weights[f"{name}.embedding.table.weight"])
    else:
        variants["embedding_kernel"] = _kernel(weights, f"{name}.embedding")
    return VarianceConfig(predictor=_predictor_config(weights, f"{name}.predictor"), **variants)


def fastspeech2_config(weights: Weights, **parts: Any) -> FastSpeech2Config:
    if "postnet.convs.0.weight" in weights:
        parts["postnet"] = postnet_config(weights)
    parts.setdefault("postnet", None)
    return FastSpeech2Config(
        width=weights["embedding.weight"].shape[1],
        duration=_predictor_config(weights, "duration"),
        **parts,
    )


def numbered_speakers(weights: Weights) -> tuple[str, ...]:
    count = len(weights["speaker_embedding.weight"]) if "speaker_embedding.weight" in weights else 1
    return tuple(map(str, range(count))) if count > 1 else ("default",)
