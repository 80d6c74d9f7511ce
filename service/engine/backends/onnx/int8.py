"""Matrix products in int8, with a scale for each output. `Int8` says where inputs get theirs."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from melserve.models.stages import Stage

# A fixed range is this much wider than what was measured, and is then rounded up to a power of the
# second factor, so that the last bits of a measurement change no voice's sound.
HEADROOM, RANGE_STEP = 1.1, 2**0.25


class MatrixProduct(NamedTuple):
    """A call of a linear layer, or of a length-keeping convolution over time."""

    inputs: Tensor  # [batch, ..., channels]
    weight: Tensor  # [outputs, channels, kernel]
    bias: Tensor | None


def int8_product(
    stage: Stage, function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]
) -> MatrixProduct | None:
    """The call as a product, if it is one that the stage allows in int8."""
    if function not in (functional.linear, functional.conv2d) or stage.int8 is None:
        return None
    inputs, weight, bias = arguments[:3]
    if weight.numel() < stage.int8.least_weights:
        return None
    if function is functional.linear:
        return MatrixProduct(inputs, weight[..., None], bias)
    if options != {"padding": (0, weight.shape[3] // 2), "groups": 1}:
        return None
    return MatrixProduct(inputs.permute(0, 2, 3, 1).squeeze(1), weight.squeeze(2), bias)


def largest_weight() -> int:
    """Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which full weights overflow."""
    features = torch.cpu.get_capabilities()
    is_x86 = "avx2" in features
    return 63 if is_x86 and not (features["avx512_vnni"] or features["avx_vnni"]) else 127


def _operator(
    name: str, inputs: Sequence[Tensor | None], like: Tensor, **attributes: Any
) -> Tensor:
    return torch.onnx.ops.symbolic(name, inputs, attributes, dtype=torch.uint8, shape=like.shape)


class Int8Layer(nn.Module):
    matrix: Tensor  # [kernel * channels, outputs]
    steps: Tensor
    scale: Tensor  # of the inputs, where their range is fixed
    zero: Tensor

    def __init__(self, weight: Tensor, lowest: float, highest: float) -> None:
        super().__init__()
        steps = weight.abs().amax((1, 2)).clamp(min=1e-12) / largest_weight()
        rounded = (weight / steps[:, None, None]).round_().to(torch.int8)
        below, above = (
            RANGE_STEP ** math.ceil(math.log(HEADROOM * max(1e-6, extent), RANGE_STEP))
            for extent in (-lowest, highest)
        )
        zero = round(255 * below / (below + above))
        self.register_buffer("matrix", rounded.permute(2, 1, 0).flatten(0, 1).contiguous())
        self.register_buffer("steps", steps)
        self.register_buffer("scale", torch.tensor((below + above) / 255))
        self.register_buffer("zero", torch.tensor(zero, dtype=torch.uint8))

    def _multiply(self, whole: Tensor, scale: Tensor, zero: Tensor, bias: Tensor | None) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (whole, self.matrix, scale, self.steps, zero, None, bias),
            dtype=torch.float32,
            shape=(*whole.shape[:-1], len(self.steps)),
            version=1,
        )

    def forward(self, product: MatrixProduct, scaling: str) -> Tensor:
        """Only an export can call this, since its operators are ONNX's."""
        inputs, weight, bias = product
        if scaling == "row":
            peaks = inputs.abs().amax(1, keepdim=True).clamp(min=1e-12)
            scale, zero = torch.tensor(1 / 127), torch.tensor(128, dtype=torch.uint8)
            whole = _operator("QuantizeLinear", (inputs / peaks, scale, zero), inputs)
            sums = self._multiply(whole, scale, zero, None) * peaks
            return sums if bias is None else sums + bias
        if scaling == "fixed":
            scale, zero = self.scale, self.zero
            whole = _operator("QuantizeLinear", (inputs, scale, zero), inputs)
        else:
            whole, scale, zero = torch.onnx.ops.symbolic_multi_out(
                "DynamicQuantizeLinear",
                (inputs,),
                dtypes=(torch.uint8, torch.float32, torch.uint8),
                shapes=(inputs.shape, (), ()),
            )
        if margin := weight.shape[2] // 2:
            batch, length, channels = whole.shape
            edge = zero.expand(batch, margin, channels)
            places = torch.arange(length)[:, None] + torch.arange(weight.shape[2])
            windows = torch.cat([edge, whole, edge], 1).index_select(1, places.flatten())
            whole = windows.view(batch, length, -1)
        return self._multiply(whole, scale, zero, bias)


class _Recorder(TorchFunctionMode):
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.products: list[tuple[Tensor, float, float]] = []

    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if product := int8_product(self._stage, function, arguments, options or {}):
            lowest, highest = map(float, product.inputs.aminmax())
            self.products.append((product.weight, lowest, highest))
        return function(*arguments, **(options or {}))


def has_fixed_ranges(stage: Stage) -> bool:
    return stage.int8 is not None and stage.int8.scaling == "fixed"


@torch.no_grad()
def int8_layers(stage: Stage, calls: Sequence[Sequence[Tensor]]) -> list[Int8Layer]:
    """One for each product that may be in int8, in the order in which the stage calls them."""
    seen = []
    for inputs in calls[: None if has_fixed_ranges(stage) else bool(stage.int8)]:
        with _Recorder(stage) as recorder:
            stage(*stage.first_step(*inputs))
        seen.append(recorder.products)
    by_product = (zip(*own, strict=True) for own in zip(*seen, strict=True))
    return [Int8Layer(weights[0], min(lows), max(highs)) for weights, lows, highs in by_product]
