"""Layers that several networks share. Sequences are [batch, time, channels].

A `mask` is boolean [batch, time, 1], true on real positions. Padding is zeroed ahead of every
convolution, so that a row gives the same result in any batch.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import wrap_torch_function

from melserve.models.config import Config


def in_fp32(device: torch.device) -> AbstractContextManager[object]:
    """Suspends autocast, on a device that has it."""
    has_autocast = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if has_autocast else nullcontext()


def length_mask(lengths: Tensor, size: int) -> Tensor:
    """[batch] to [batch, size, 1]"""
    return (torch.arange(size, device=lengths.device) < lengths[:, None])[..., None]


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.expand_as(values).sum()


def speaker_table(speakers: int, width: int, spread: float) -> nn.Embedding | None:
    """What each speaker adds to the encoder's output. A lone speaker needs none.

    `spread` is well below the output's own, so that a voice that gains speakers still speaks.
    """
    if speakers == 1:
        return None
    table = nn.Embedding(speakers, width)
    nn.init.normal_(table.weight, std=spread)
    return table


def speaker_vectors(table: nn.Embedding | None, speakers: Tensor | None) -> Tensor | None:
    return None if table is None else table(speakers)


def rows_at(sequence: Tensor, places: Tensor) -> Tensor:
    """Each row's own places [batch, count] of [batch, time, channels]."""
    starts = torch.arange(sequence.shape[0], device=places.device)[:, None] * sequence.shape[1]
    return functional.embedding(starts + places, sequence.flatten(0, 1))


@wrap_torch_function(lambda sequence, weight: (sequence, weight))
def window_product(sequence: Tensor, weight: Tensor) -> Tensor:
    """A length-keeping convolution by [outputs, channels * kernel], as a product over windows.

    With few channels that is torch's fastest way, and a backend may bring its own.
    """
    kernel = weight.shape[1] // sequence.shape[2]
    windows = functional.pad(sequence, (0, 0, kernel // 2, kernel // 2)).unfold(1, kernel, 1)
    return functional.linear(windows.flatten(2), weight)


class TimeConv(nn.Conv1d):
    """A length-keeping convolution with an odd kernel, over [batch, time, channels]."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, groups: int = 1, bias: bool = True
    ) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        # Seen as a channels-last image, the sequence needs no copy on the way in or out.
        # oneDNN has a fast depthwise gradient only for a kernel that stands upright.
        margin = self.kernel_size[0] // 2
        flat, padding = (2, (margin, 0)) if self.training and self.groups > 1 else (1, (0, margin))
        image, weight = input.unsqueeze(flat).permute(0, 3, 1, 2), self.weight.unsqueeze(flat + 1)
        output = functional.conv2d(image, weight, self.bias, padding=padding, groups=self.groups)
        return output.permute(0, 2, 3, 1).squeeze(flat)


def dropout(values: Tensor, rate: float) -> Tensor:
    """On a CPU, four times as fast as torch's own: one random number decides four values."""
    if not rate or not values.is_cpu:
        return functional.dropout(values, rate)
    bits = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[: values.numel()].view(values.shape)
    kept = (draws >= round((rate - 0.5) * 2**16)).view(torch.uint8)
    return values * kept.to(values.dtype).div_(1 - rate)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


class TimeBatchNorm(nn.BatchNorm1d):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, 1)).view(input.shape)


class ConvBlock(nn.Module):
    """A depthwise convolution over time, then a two-layer network on each position."""

    def __init__(self, width: int, hidden: int, kernel: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.depthwise = TimeConv(width, width, kernel, groups=width)
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, hidden)
        self.activation: nn.Module = nn.GELU()
        self.contract = nn.Linear(hidden, width)
        self.dropout = Dropout(dropout)

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        mixed = self.norm(self.depthwise(sequence * mask))
        update: Tensor = self.dropout(self.contract(self.activation(self.expand(mixed))))
        return sequence + update


class NormedConvs(nn.Module):
    """Convolution, batch norm, activation and dropout, repeated."""

    def __init__(
        self,
        channels: Sequence[int],
        kernel: int,
        dropout: float,
        activation: Callable[[Tensor], Tensor],
        activate_last: bool = True,
    ) -> None:
        super().__init__()
        self.convs = nn.ModuleList(TimeConv(*pair, kernel) for pair in pairwise(channels))
        self.norms = nn.ModuleList(TimeBatchNorm(width) for width in channels[1:])
        self.dropout = Dropout(dropout)
        self.activation = activation
        self.activated_layers = len(self.convs) - (not activate_last)

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        for index, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            sequence = norm(conv(sequence * mask))
            if index < self.activated_layers:
                sequence = self.activation(sequence)
            sequence = self.dropout(sequence)
        return sequence


class PostnetConfig(Config):
    layers: int = 5
    width: int = 512
    kernel: int = 5
    dropout: float = 0.5

    @property
    def context(self) -> int:
        """Positions on each side that an output depends on."""
        return self.layers * (self.kernel // 2)


class Postnet(NormedConvs):
    """Returns the frames with their correction added."""

    def __init__(self, channels: int, config: PostnetConfig) -> None:
        widths = [channels, *[config.width] * (config.layers - 1), channels]
        super().__init__(widths, config.kernel, config.dropout, torch.tanh, activate_last=False)

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        return (sequence + super().forward(sequence, mask)) * mask
