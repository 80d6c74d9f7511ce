"""The loss terms of both acoustic networks."""

from typing import NamedTuple

import torch
from torch import Tensor

from melserve.models.fastspeech2.config import Scale
from melserve.models.fastspeech2.network import FastSpeech2, frame_tokens
from melserve.models.layers import length_mask, masked_mean
from melserve.models.tacotron2.network import Tacotron2
from melserve.models.training.batches import Batch
from melserve.models.training.losses.fastspeech2 import fastspeech2_loss
from melserve.models.training.losses.tacotron2 import attention_loss, tacotron2_loss
from melserve.models.training.settings import LossSettings
from melserve.models.training.teacher_forcing.fastspeech2 import (
    Variances,
    teacher_force_fastspeech2,
)
from melserve.models.training.teacher_forcing.tacotron2 import teacher_force_tacotron2

FOCUS = "focus"  # the share of Tacotron2's attention on or beside the aligned token; not a loss


class Term(NamedTuple):
    mean: Tensor
    size: Tensor  # what it is the mean of, so that parts of a batch can be put together


Terms = dict[str, Term]


def normalize_prosody(logs: Tensor, scale: Scale | None) -> Tensor:
    """Convert log pitch or log energy to the units of its predictor."""
    assert scale is not None  # set before training starts
    return ((logs if scale.log else logs.exp()) - scale.mean) / scale.std


def _run_fastspeech2(
    network: FastSpeech2, batch: Batch, loss: LossSettings
) -> tuple[Tensor, Terms]:
    pitch = normalize_prosody(batch.log_pitch, network.pitch.scale)
    energy = normalize_prosody(batch.log_energy, network.energy.scale)
    true = Variances(batch.durations, pitch, energy)
    output = teacher_force_fastspeech2(
        network, batch.tokens, batch.token_lengths, true, batch.speakers, batch.mel.shape[1]
    )
    lengths = {"token": batch.token_lengths, "frame": batch.frame_lengths}
    levels = (network.pitch.level, network.energy.level)
    losses = fastspeech2_loss(
        output, batch.mel, true, batch.token_lengths, batch.frame_lengths, loss.padding, levels
    )
    terms = {
        name: Term(mean, (lengths[level] if loss.padding == "masked" else lengths[level] > 0).sum())
        for name, mean, level in zip(
            losses._fields, losses, ("frame", "token", *levels), strict=True
        )
    }
    return output.before_postnet if output.after_postnet is None else output.after_postnet, terms


def _run_tacotron2(network: Tacotron2, batch: Batch, loss: LossSettings) -> tuple[Tensor, Terms]:
    reduction = network.config.reduction
    output = teacher_force_tacotron2(
        network, batch.tokens, batch.token_lengths, batch.mel, batch.frame_lengths, batch.speakers
    )
    losses = tacotron2_loss(output, batch.mel, batch.frame_lengths, reduction, loss.stop_step)
    mask = length_mask(batch.frame_lengths, batch.mel.shape[1])
    places = torch.arange(mask.shape[1], device=mask.device).expand(len(mask), -1)
    owners = frame_tokens(batch.durations, places)
    # Squared error alone blurs; absolute error favours the likeliest frame over the mean.
    distances = (output.before_postnet - batch.mel).abs() + (output.mel - batch.mel).abs()
    tokens = torch.arange(batch.tokens.shape[1], device=mask.device)
    is_near = (tokens - owners[:, ::reduction, None]).abs() <= 1
    frames, steps = mask.sum(), mask[:, ::reduction].sum()
    return output.mel, {
        "before_postnet": Term(losses.before_postnet, frames),
        "after_postnet": Term(losses.after_postnet, frames),
        "absolute": Term(masked_mean(distances, mask), frames),
        "stop": Term(losses.stop, steps),
        "attention": Term(attention_loss(output.alignments, owners, mask, reduction), frames),
        FOCUS: Term((output.alignments.detach() * is_near).sum() / steps, steps),
    }


def teacher_force(
    network: Tacotron2 | FastSpeech2, batch: Batch, loss: LossSettings
) -> tuple[Tensor, Terms]:
    """The network's mel, in step with the true one, and its terms."""
    if isinstance(network, Tacotron2):
        return _run_tacotron2(network, batch, loss)
    return _run_fastspeech2(network, batch, loss)
