"""Tacotron2's loss. Every term averages over real frames or steps, never over padding."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from melserve.models.layers import length_mask, masked_mean
from melserve.models.training.teacher_forcing.tacotron2 import Tacotron2Output


class Tacotron2Losses(NamedTuple):
    before_postnet: Tensor
    after_postnet: Tensor
    stop: Tensor

    @property
    def total(self) -> Tensor:
        return self.before_postnet + self.after_postnet + self.stop


def tacotron2_loss(
    output: Tacotron2Output,
    mel: Tensor,
    frame_lengths: Tensor,
    reduction: int = 1,
    stop_weight: float = 1.0,
) -> Tacotron2Losses:
    mask = length_mask(frame_lengths, mel.shape[1])
    logits = output.stop_logits
    is_last = functional.one_hot((frame_lengths - 1) // reduction, logits.shape[1]).to(logits)
    stop_errors = functional.binary_cross_entropy_with_logits(
        logits, is_last, pos_weight=torch.tensor(stop_weight).to(logits), reduction="none"
    )
    return Tacotron2Losses(
        masked_mean((output.before_postnet - mel).square(), mask),
        masked_mean((output.mel - mel).square(), mask),
        masked_mean(stop_errors, mask[:, ::reduction, 0]),
    )


def attention_loss(
    alignments: Tensor, frame_tokens: Tensor, mask: Tensor, reduction: int
) -> Tensor:
    """Cross-entropy from the attention to each frame's true token [batch, frames].

    No part of the reference loss; it makes attention form within minutes.
    """
    by_frame = alignments.repeat_interleave(reduction, 1)[:, : frame_tokens.shape[1]]
    return masked_mean(-(by_frame.gather(2, frame_tokens[..., None]) + 1e-6).log(), mask)
