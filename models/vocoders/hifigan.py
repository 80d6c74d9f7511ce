"""HiFi-GAN's generator. Samples are held as channels-last images, [batch, channels, 1, time]."""

import math
from functools import cached_property
from typing import Literal, Self

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from melserve.models.audio.mel import MelConvention, MelScale
from melserve.models.config import Config
from melserve.models.layers import rows_at
from melserve.models.vocoders.base import Excitation, ScaledVocoder

LAST_SLOPE = 0.01


class HifiGanConfig(Config):
    """The defaults are V1."""

    kind: Literal["hifigan"] = "hifigan"
    width: PositiveInt = 512  # halved by each stage
    kernel: PositiveInt = 7  # of the first and the last convolution
    strides: tuple[PositiveInt, ...] = (8, 8, 2, 2)
    stride_kernels: tuple[PositiveInt, ...] = (16, 16, 4, 4)
    block_kernels: tuple[PositiveInt, ...] = (3, 7, 11)
    dilations: tuple[tuple[PositiveInt, ...], ...] = ((1, 3, 5),) * 3
    plain_convs: bool = True  # one after each dilated convolution; V3 has none
    slope: float = 0.1
    padding: Literal["zeros", "reflect"] = "zeros"
    edge_frames: int = 0  # copies of the first and the last frame, whose samples are cut off again
    input_scale: MelScale = MelScale()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.strides) != len(self.stride_kernels):
            raise ValueError("there must be one stride for each upsampler")
        if len(self.dilations) != len(self.block_kernels):
            raise ValueError("there must be one list of dilations for each block kernel")
        return self

    @property
    def stages(self) -> list[tuple[int, int, int]]:
        """Each upsampler's stride, kernel and padding."""
        pairs = zip(self.strides, self.stride_kernels, strict=True)
        return [(stride, kernel, (kernel - stride + 1) // 2) for stride, kernel in pairs]

    @property
    def contexts(self) -> list[int]:
        """The frames on each side that a frame's samples depend on, at each upsampler's input."""
        block = max(
            kernel // 2 * (sum(dilations) + self.plain_convs * len(dilations))
            for kernel, dilations in zip(self.block_kernels, self.dilations, strict=True)
        )
        rate, contexts = math.prod(self.strides), list[int]()
        first, last = -(self.kernel // 2), rate - 1 + self.kernel // 2  # one frame's samples
        for stride, kernel, padding in reversed(self.stages):
            first = (first - block + padding - kernel) // stride + 1
            last = (last + block + padding) // stride
            rate //= stride
            contexts.insert(0, max(-(first // rate), last // rate))
        return contexts

    @property
    def context(self) -> int:
        return self.contexts[0] + self.kernel // 2


def _as_image(sequence: Tensor) -> Tensor:
    return sequence[:, None].permute(0, 3, 1, 2)


class Extent:
    """Where each row starts and ends [batch, 1], so that a convolution meets its own edges."""

    def __init__(self, starts: Tensor, ends: Tensor, size: int) -> None:
        self.starts, self.ends, self.size = starts, ends, size

    @cached_property
    def _mask(self) -> Tensor:
        positions = torch.arange(self.size, device=self.starts.device)
        return ((positions >= self.starts) & (positions < self.ends))[:, None, None]

    def cropped(self, margin: int) -> "Extent":
        return Extent(self.starts - margin, self.ends - margin, self.size - 2 * margin)

    def stretched(self, stride: int) -> "Extent":
        return Extent(self.starts * stride, self.ends * stride, self.size * stride)

    def zeroed(self, image: Tensor) -> Tensor:
        return image * self._mask

    def mirrored(self, image: Tensor, margin: int) -> Tensor:
        places = torch.arange(-margin, self.size + margin, device=image.device)
        places, last = self.starts + (places - self.starts).abs(), self.ends - 1
        places = (last - (last - places).abs()).clamp(0, self.size - 1)
        return _as_image(rows_at(image[:, :, 0].mT, places))


class EdgeConv(nn.Module):
    """A length-keeping convolution."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, config: HifiGanConfig, dilation: int = 1
    ) -> None:
        super().__init__()
        self.margin, self.reflects = kernel // 2 * dilation, config.padding == "reflect"
        padding = (0, 0 if self.reflects else self.margin)
        self.conv = nn.Conv2d(inputs, outputs, (1, kernel), padding=padding, dilation=(1, dilation))

    def forward(
        self, image: Tensor, extent: Extent, slope: float = 1.0, residual: Tensor | None = None
    ) -> Tensor:
        """Apply a leaky ReLU of that `slope`, convolve, and add `residual`."""
        if slope != 1:
            image = functional.leaky_relu(image, slope)
        padded = extent.mirrored(image, self.margin) if self.reflects else extent.zeroed(image)
        output: Tensor = self.conv(padded)
        return output if residual is None else output.add_(residual)


class Upsampler(nn.ConvTranspose2d):
    def forward(self, image: Tensor, extent: Extent, slope: float) -> Tensor:  # type: ignore[override]
        """Apply a leaky ReLU of that `slope`, and then the transposed convolution."""
        return super().forward(extent.zeroed(functional.leaky_relu(image, slope)))


class ResidualBlock(nn.Module):
    def __init__(
        self, width: int, kernel: int, dilations: tuple[int, ...], config: HifiGanConfig
    ) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(
            EdgeConv(width, width, kernel, config, dilation) for dilation in dilations
        )
        self.plain = nn.ModuleList(
            EdgeConv(width, width, kernel, config) for _ in dilations if config.plain_convs
        )
        self.slope = config.slope

    def forward(self, image: Tensor, extent: Extent) -> Tensor:
        for index, dilated in enumerate(self.dilated):
            if self.plain:
                update = dilated(image, extent, self.slope)
                image = self.plain[index](update, extent, self.slope, image)
            else:
                image = dilated(image, extent, self.slope, image)
        return image


class HifiGan(ScaledVocoder):
    def __init__(self, config: HifiGanConfig, mel: MelConvention) -> None:
        super().__init__(mel, config.input_scale)
        if (hop := math.prod(config.strides)) != mel.hop:
            raise ValueError(f"its strides make {hop} samples a frame, but its hop is {mel.hop}")
        self.config, self.context = config, config.context
        width = config.width
        self.first = EdgeConv(mel.bands, width, config.kernel, config)
        self.upsamplers, self.blocks = nn.ModuleList(), nn.ModuleList()
        for stride, kernel, padding in config.stages:
            extra = (0, (kernel - stride) % 2)
            self.upsamplers.append(
                Upsampler(width, width // 2, (1, kernel), (1, stride), (0, padding), extra)
            )
            width //= 2
            for sizes in zip(config.block_kernels, config.dilations, strict=True):
                self.blocks.append(ResidualBlock(width, *sizes, config))
        self.last = EdgeConv(width, 1, config.kernel, config)
        for weight in self.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.to(memory_format=torch.channels_last)

    def forward(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation
    ) -> tuple[Tensor, Tensor | None]:
        return self._generate(mel, lengths, torch.zeros_like(lengths), mel.shape[1]), None

    def excerpt(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation, first: Tensor, frames: int
    ) -> tuple[Tensor, Tensor | None]:
        return self._generate(mel, lengths, first, frames), None

    def _generate(self, mel: Tensor, lengths: Tensor, starts: Tensor, frames: int) -> Tensor:
        """The later levels do most of the work and need little context, so each sheds some."""
        config, margin, rate = self.config, self.config.context, 1
        first, ends = starts[:, None] - margin, lengths[:, None]
        places = first + torch.arange(frames + 2 * margin, device=mel.device)
        scaled = config.input_scale.clip((mel - self.input_mean) / self.input_std)
        image = _as_image(rows_at(scaled, places.clamp(min=0).minimum(ends - 1)))
        edge = config.edge_frames
        extent = Extent(-edge - first, ends + edge - first, frames + 2 * margin)
        image = self.first(image, extent)
        count, blocks = len(config.block_kernels), iter(self.blocks)
        levels = zip(self.upsamplers, config.strides, config.contexts, strict=True)
        for upsampler, stride, context in levels:
            if spare := (margin - context) * rate:
                image, extent, margin = image[..., spare:-spare], extent.cropped(spare), context
            image = upsampler(image, extent, config.slope)
            extent, rate = extent.stretched(stride), rate * stride
            total = next(blocks)(image, extent)
            for _ in range(count - 1):
                total += next(blocks)(image, extent)
            image = total.div_(count)
        samples: Tensor = self.last(image, extent, LAST_SLOPE)[:, 0, 0].float()
        return samples[:, margin * rate : -margin * rate].tanh()
