"""The stack of blocks that serves as FastSpeech2's encoder and as its decoder."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from melserve.models.fastspeech2.attention import SelfAttention, sinusoids
from melserve.models.fastspeech2.config import BlockKind, Padding, StackConfig
from melserve.models.fastspeech2.convolution import convolve
from melserve.models.layers import ConvBlock, Dropout, TimeBatchNorm, TimeConv


class FeedForward(nn.Module):
    def __init__(self, width: int, config: StackConfig, padding: Padding) -> None:
        super().__init__()
        self.padding = padding
        self.expand = TimeConv(width, config.hidden, config.feed_forward_kernels[0])
        self.contract = TimeConv(config.hidden, width, config.feed_forward_kernels[1])
        self.dropout = Dropout(config.dropout)

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        hidden = self.dropout(convolve(self.expand, sequence, mask, self.padding).relu())
        return convolve(self.contract, hidden, mask, self.padding)


class GatedConvolution(nn.Module):
    """The conformer's convolution module."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, 2 * width)
        self.depthwise = TimeConv(width, width, kernel, groups=width)
        self.norm = TimeBatchNorm(width)
        self.output = nn.Linear(width, width)

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        mixed = self.depthwise(functional.glu(self.expand(sequence)) * mask)
        output: Tensor = self.output(functional.silu(self.norm(mixed)))
        return output


class TransformerBlock(nn.Module):
    def __init__(self, width: int, config: StackConfig, norm_eps: float, padding: Padding) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, norm_eps)
        self.attention = SelfAttention(width, config)
        self.feed_forward_norm = nn.LayerNorm(width, norm_eps)
        self.feed_forward = FeedForward(width, config, padding)
        self.dropout = Dropout(config.dropout)
        self.pre_norm = config.pre_norm

    def _add(
        self, layer: nn.Module, norm: nn.Module, sequence: Tensor, mask: Tensor, half: bool = False
    ) -> Tensor:
        update = self.dropout(layer(norm(sequence) if self.pre_norm else sequence, mask))
        sequence = sequence.add(update, alpha=0.5 if half else 1)
        return sequence if self.pre_norm else norm(sequence)

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        sequence = self._add(self.attention, self.attention_norm, sequence, mask)
        return self._add(self.feed_forward, self.feed_forward_norm, sequence, mask)


class ConformerBlock(TransformerBlock):
    """Attention and a convolution, between two feed-forward layers of half weight."""

    def __init__(self, width: int, config: StackConfig, norm_eps: float, padding: Padding) -> None:
        super().__init__(width, config, norm_eps, padding)
        self.macaron_norm = nn.LayerNorm(width, norm_eps)
        self.macaron = FeedForward(width, config, padding)
        self.convolution_norm = nn.LayerNorm(width, norm_eps)
        self.convolution = GatedConvolution(width, config.depthwise_kernel)
        self.final_norm = nn.LayerNorm(width, norm_eps)

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        sequence = self._add(self.macaron, self.macaron_norm, sequence, mask, half=True)
        sequence = self._add(self.attention, self.attention_norm, sequence, mask)
        sequence = self._add(self.convolution, self.convolution_norm, sequence, mask)
        sequence = self._add(self.feed_forward, self.feed_forward_norm, sequence, mask, half=True)
        output: Tensor = self.final_norm(sequence)
        return output


def _block(
    kind: BlockKind, width: int, config: StackConfig, norm_eps: float, padding: Padding
) -> nn.Module:
    if kind == "convolution":
        return ConvBlock(width, config.hidden, config.depthwise_kernel, config.dropout)
    return (ConformerBlock if kind == "conformer" else TransformerBlock)(
        width, config, norm_eps, padding
    )


class Stack(nn.Module):
    def __init__(self, width: int, config: StackConfig, norm_eps: float, padding: Padding) -> None:
        super().__init__()
        self.positions = config.positions
        self.position_scale = nn.Parameter(torch.ones(())) if config.positions == "scaled" else None
        self.blocks = nn.ModuleList(
            _block(kind, width, config, norm_eps, padding) for kind in config.blocks
        )
        self.norm = nn.LayerNorm(width, norm_eps) if config.closing_norm else nn.Identity()

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        _, time, width = sequence.shape
        if self.positions not in ("scaled", "none"):
            sequence = sequence * math.sqrt(width)
        if self.positions in ("scaled", "plain"):
            scale = 1 if self.position_scale is None else self.position_scale
            places = torch.arange(time, device=sequence.device)
            sequence = sequence + scale * sinusoids(places, width)
        for block in self.blocks:
            sequence = block(sequence, mask)
        output: Tensor = self.norm(sequence)
        return output
