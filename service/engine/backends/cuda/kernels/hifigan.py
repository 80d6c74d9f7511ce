"""HiFi-GAN's convolutions, each with its activation, padding, bias and residual in one kernel.

As separate operators these read and write the samples four times as often, and memory is the limit.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from torch.nn import functional

from melserve.models.vocoders.hifigan import EdgeConv, Extent, Upsampler

CHANNEL_MULTIPLE = 16  # for vector loads and stores


@triton.jit(do_not_specialize=["length", "tap_count", "dilation", "has_residual"])  # type: ignore[untyped-decorator]
def _convolve_kernel(
    inputs: tl.tensor,  # [batch, length, input_channels], with any stride between its rows
    weight: tl.tensor,  # [tap_count, input_channels, output_channels]
    bias: tl.tensor,
    residual: tl.tensor,  # like the outputs
    outputs: tl.tensor,  # [batch, length, output_channels]
    starts: tl.tensor,  # [batch]; inputs before a row's start, or from its end on, count as zero
    ends: tl.tensor,
    row_stride: tl.tensor,
    length: tl.tensor,
    input_channels: tl.tensor,
    output_channels: tl.tensor,
    tap_count: tl.tensor,
    dilation: tl.tensor,
    slope: tl.tensor,
    has_residual: tl.tensor,
    time_block: tl.constexpr,
    input_block: tl.constexpr,
    output_block: tl.constexpr,
) -> None:
    row = tl.program_id(2).to(tl.int64)
    first_time = tl.program_id(0) * time_block
    times = first_time + tl.arange(0, time_block)
    columns = tl.program_id(1) * output_block + tl.arange(0, output_block)
    start = tl.maximum(tl.load(starts + row), 0).to(tl.int32)
    end = tl.minimum(tl.load(ends + row), length).to(tl.int32)
    row_inputs = inputs + row * row_stride
    is_column = columns[None, :] < output_channels

    # No later layer reads an output outside the row's extent, so a block of padding is skipped.
    is_needed = (first_time < end) & (first_time + time_block > start)
    blocks_per_tap = tl.cdiv(input_channels, input_block)
    total = tl.zeros((time_block, output_block), tl.float32)
    for index in range(tl.where(is_needed, tap_count * blocks_per_tap, 0)):
        tap = index // blocks_per_tap
        channels = index % blocks_per_tap * input_block + tl.arange(0, input_block)
        sources = times[:, None] + (tap - tap_count // 2) * dilation
        samples = tl.load(
            row_inputs + sources * input_channels + channels[None, :],
            (sources >= start) & (sources < end) & (channels[None, :] < input_channels),
            0.0,
        )
        weights = tl.load(
            weight
            + (tap * input_channels + channels[:, None]) * output_channels
            + columns[None, :],
            (channels[:, None] < input_channels) & is_column,
            0.0,
        )
        samples = tl.maximum(samples, samples * tl.cast(slope, tl.float16)).to(tl.float16)
        total = tl.dot(samples, weights, total)

    offsets = (row * length + times[:, None]) * output_channels + columns[None, :]
    is_output = (times[:, None] < length) & is_column
    total += tl.load(bias + columns[None, :], is_column, 0.0)
    if is_needed & (has_residual != 0):
        total += tl.load(residual + offsets, is_output, 0.0)
    tl.store(outputs + offsets, total.to(tl.float16), is_output)


def _choose_blocks(input_channels: int, output_channels: int) -> dict[str, int]:
    """Return one of a few configurations, since each takes about a second to compile."""
    if output_channels <= 32:
        return {"time_block": 128, "input_block": 32, "output_block": 32, "num_warps": 4}
    if output_channels <= 64:
        return {"time_block": 128, "input_block": 64, "output_block": 64, "num_warps": 4}
    return {"time_block": 128, "input_block": 64, "output_block": 128, "num_warps": 4}


class FusedConv(nn.Module):
    """In place of an `EdgeConv` with zero padding."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, dilation: int = 1) -> None:
        """`weight` is [taps, inputs, outputs], with an odd number of taps."""
        super().__init__()
        self.dilation = dilation
        self.channel_count = len(bias)
        padding = (0, -len(bias) % CHANNEL_MULTIPLE)
        self.register_buffer("weight", functional.pad(weight, padding).contiguous())
        self.register_buffer("bias", functional.pad(bias, padding))

    def convolve(
        self, image: Tensor, extent: Extent, slope: float, residual: Tensor | None
    ) -> Tensor:
        """Return [batch, time, channels] for a channels-last image."""
        inputs = image[:, :, 0].mT.half()
        if inputs.stride()[1:] != (inputs.shape[2], 1):
            inputs = inputs.contiguous()
        batch_size, length, input_channels = inputs.shape
        tap_count, _, output_channels = self.weight.shape
        outputs = inputs.new_empty(batch_size, length, output_channels)
        addend = outputs
        if residual is not None:
            addend = residual[:, :, 0].mT.contiguous()
            if output_channels > self.channel_count:
                addend = functional.pad(addend, (0, output_channels - self.channel_count))
        blocks = _choose_blocks(input_channels, output_channels)
        grid = (
            triton.cdiv(length, blocks["time_block"]),
            triton.cdiv(output_channels, blocks["output_block"]),
            batch_size,
        )
        _convolve_kernel[grid](
            *(inputs, self.weight, self.bias, addend, outputs, extent.starts, extent.ends),
            *(inputs.stride(0), length, input_channels, output_channels, tap_count),
            *(self.dilation, float(slope), int(residual is not None)),
            **blocks,
        )
        return outputs[..., : self.channel_count]

    def forward(
        self, image: Tensor, extent: Extent, slope: float = 1.0, residual: Tensor | None = None
    ) -> Tensor:
        return self.convolve(image, extent, slope, residual).mT[:, :, None]


class FusedUpsampler(FusedConv):
    """A transposed convolution, as a plain one whose channels are `stride` consecutive outputs."""

    def __init__(self, upsampler: Upsampler) -> None:
        stride = upsampler.stride[1]
        padding = int(upsampler.padding[1])
        kernel = upsampler.weight[:, :, 0].permute(2, 0, 1)  # [kernel size, inputs, outputs]
        # Output t * stride + phase reads input t + shift through this index of the kernel.
        max_shift = max((len(kernel) - 1 - padding) // stride, (stride - 1 + padding) // stride)
        shifts = torch.arange(-max_shift, max_shift + 1, device=kernel.device)
        indices = torch.arange(stride, device=kernel.device) + padding - shifts[:, None] * stride
        is_inside = (indices >= 0) & (indices < len(kernel))
        weight = kernel[indices.clamp(0, len(kernel) - 1)] * is_inside[..., None, None]
        assert upsampler.bias is not None
        super().__init__(weight.transpose(1, 2).flatten(2), upsampler.bias.repeat(stride))
        self.stride = stride

    def forward(
        self, image: Tensor, extent: Extent, slope: float = 1.0, residual: Tensor | None = None
    ) -> Tensor:
        outputs = self.convolve(image, extent, slope, residual)
        return outputs.reshape(len(outputs), outputs.shape[1] * self.stride, -1).mT[:, :, None]


def fuse_convolutions(root: nn.Module) -> None:
    for name, module in list(root.named_modules()):
        if isinstance(module, Upsampler):
            root.set_submodule(name, FusedUpsampler(module))
        elif isinstance(module, EdgeConv):
            conv = module.conv
            assert conv.bias is not None
            weight = conv.weight[:, :, 0].permute(2, 1, 0)
            root.set_submodule(name, FusedConv(weight, conv.bias, conv.dilation[1]))
