"""Convolutions that end where each row ends, so that its result is the same in any batch."""

from typing import cast

import torch
from torch import Tensor, nn

from melserve.models.fastspeech2.config import Padding
from melserve.models.layers import Dropout, PostnetConfig, TimeConv, rows_at


def convolve(conv: nn.Module, sequence: Tensor, mask: Tensor, padding: Padding) -> Tensor:
    margin = conv.kernel_size[0] // 2 if isinstance(conv, TimeConv) else 0
    if padding == "zeros" or not margin:
        return cast(Tensor, conv(sequence * mask.to(sequence.dtype)))
    last = mask.sum(1) - 1  # [batch, 1]
    places = torch.arange(-margin, sequence.shape[1] + margin, device=sequence.device).abs()
    output: Tensor = conv(rows_at(sequence, (last - (last - places).abs()).clamp(min=0)))
    return output[:, margin:-margin]


class LayerNormPostnet(nn.Module):
    """SpeechBrain's: a layer norm follows the first convolution and each of the last two."""

    def __init__(self, bands: int, config: PostnetConfig, padding: Padding) -> None:
        super().__init__()
        width, kernel = config.width, config.kernel
        self.first = TimeConv(bands, width, kernel)
        self.middle = nn.ModuleList(
            TimeConv(width, width, kernel) for _ in range(config.layers - 2)
        )
        self.last = TimeConv(width, bands, kernel)
        self.norms = nn.ModuleList(nn.LayerNorm(size) for size in (width, width, bands))
        self.dropout, self.padding = Dropout(config.dropout), padding

    def forward(self, mel: Tensor, mask: Tensor) -> Tensor:
        """Returns the frames with their correction added."""
        hidden = self.dropout(self.norms[0](convolve(self.first, mel, mask, self.padding)).tanh())
        for conv in self.middle:
            hidden = convolve(conv, hidden, mask, self.padding)
        hidden = self.dropout(self.norms[1](hidden).tanh())
        correction: Tensor = self.dropout(
            self.norms[2](convolve(self.last, hidden, mask, self.padding))
        )
        return (mel + correction).float() * mask
