"""A product with a few rows, with the concatenation before it and the activation after it."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

MAX_PARTS = 3
BLOCKS = {"row_block": 16, "column_block": 32, "input_block": 128, "num_warps": 4, "num_stages": 4}


@triton.jit  # type: ignore[untyped-decorator]
def compute_tanh(values: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * values) - 1


@triton.jit(do_not_specialize=["row_count", "output_width", "has_bias", "has_factors"])  # type: ignore[untyped-decorator]
def _linear_kernel(
    first: tl.tensor,  # three parts [rows, width] in fp32, which the product reads side by side
    second: tl.tensor,
    third: tl.tensor,
    first_width: tl.tensor,
    second_width: tl.tensor,
    third_width: tl.tensor,
    weight: tl.tensor,  # [outputs, inputs] in fp16
    bias: tl.tensor,
    extra: tl.tensor,  # [rows, output_width]: an LSTM's cell state, or factors that follow a ReLU
    extra_stride: tl.tensor,
    outputs: tl.tensor,  # [rows, output_width]
    new_cells: tl.tensor,
    row_count: tl.tensor,
    output_width: tl.tensor,
    has_bias: tl.tensor,
    has_factors: tl.tensor,
    is_lstm: tl.constexpr,
    row_block: tl.constexpr,
    column_block: tl.constexpr,
    input_block: tl.constexpr,
) -> None:
    rows = tl.program_id(1) * row_block + tl.arange(0, row_block)[:, None]
    columns = tl.program_id(0) * column_block + tl.arange(0, column_block)
    if is_lstm:  # a block holds all four gates of its units
        is_column = columns[None, :] < 4 * output_width
        weight_rows = (columns % 4 * output_width + columns // 4)[None, :]
    else:
        is_column = columns[None, :] < output_width
        weight_rows = columns[None, :]
    input_width = first_width + second_width + third_width

    # One loop over all the parts, so that its loads stay in one pipeline.
    first_end = tl.cdiv(first_width, input_block)
    second_end = first_end + tl.cdiv(second_width, input_block)
    total = tl.zeros((row_block, column_block), tl.float32)
    for index in range(second_end + tl.cdiv(third_width, input_block)):
        is_first = index < first_end
        is_second = index < second_end
        part = tl.where(is_first, first, tl.where(is_second, second, third))
        width = tl.where(is_first, first_width, tl.where(is_second, second_width, third_width))
        start = tl.where(is_first, 0, tl.where(is_second, first_width, first_width + second_width))
        block = index - tl.where(is_first, 0, tl.where(is_second, first_end, second_end))
        positions = block * input_block + tl.arange(0, input_block)
        inputs = tl.load(
            part + rows * width + positions[None, :],
            (rows < row_count) & (positions[None, :] < width),
            0.0,
        )
        weights = tl.load(
            weight + weight_rows * input_width + start + positions[:, None],
            is_column & (positions[:, None] < width),
            0.0,
        )
        total = tl.dot(inputs.to(tl.float16), weights, total)
    if has_bias:
        total += tl.load(bias + weight_rows, is_column, 0.0)

    if is_lstm:
        even_gates, odd_gates = tl.split(tl.reshape(total, (row_block, column_block // 4, 2, 2)))
        input_gate, candidate = tl.split(even_gates)
        forget_gate, output_gate = tl.split(odd_gates)
        units = tl.program_id(0) * (column_block // 4) + tl.arange(0, column_block // 4)[None, :]
        is_unit = (rows < row_count) & (units < output_width)
        cell = tl.sigmoid(forget_gate) * tl.load(extra + rows * extra_stride + units, is_unit, 0.0)
        cell += tl.sigmoid(input_gate) * compute_tanh(candidate)
        tl.store(new_cells + rows * output_width + units, cell, is_unit)
        hidden = tl.sigmoid(output_gate) * compute_tanh(cell)
        tl.store(outputs + rows * output_width + units, hidden, is_unit)
    else:
        is_output = (rows < row_count) & is_column
        if has_factors:
            factors = tl.load(extra + rows * extra_stride + weight_rows, is_output, 0.0)
            total = tl.maximum(total, 0.0) * factors
        tl.store(outputs + rows * output_width + weight_rows, total, is_output)


def _launch(
    layer: nn.Linear,
    parts: Sequence[Tensor],
    extra: Tensor | None,
    outputs: Tensor,
    new_cells: Tensor | None = None,
) -> None:
    missing_count = MAX_PARTS - len(parts)
    row_count, output_width = outputs.shape
    grid = (
        triton.cdiv(layer.out_features, BLOCKS["column_block"]),
        triton.cdiv(row_count, BLOCKS["row_block"]),
    )
    _linear_kernel[grid](
        *(part.contiguous() for part in parts),
        *[outputs] * missing_count,
        *(part.shape[1] for part in parts),
        *[0] * missing_count,
        layer.weight,
        layer.weight if layer.bias is None else layer.bias,
        outputs if extra is None else extra,
        0 if extra is None else extra.stride(0),
        outputs,
        outputs if new_cells is None else new_cells,
        *(row_count, output_width, int(layer.bias is not None), int(extra is not None)),
        is_lstm=new_cells is not None,
        **BLOCKS,
    )


def apply_linear(
    layer: nn.Linear, parts: Sequence[Tensor], factors: Tensor | None = None
) -> Tensor:
    """Apply `layer` to the concatenated `parts`. With `factors`, return ReLU(that) * factors."""
    outputs = parts[0].new_empty(len(parts[0]), layer.out_features)
    _launch(layer, parts, factors, outputs)
    return outputs


def advance_lstm(gates: nn.Linear, parts: Sequence[Tensor], cell: Tensor) -> tuple[Tensor, Tensor]:
    """Return the next hidden and cell states. `gates` has torch's order (i, f, g, o)."""
    new_hidden = torch.empty_like(cell)
    new_cell = torch.empty_like(cell)
    _launch(gates, parts, cell, new_hidden, new_cell)
    return new_hidden, new_cell
