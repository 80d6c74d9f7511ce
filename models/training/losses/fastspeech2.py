"""FastSpeech2's four losses."""

from typing import Literal, NamedTuple

from torch import Tensor

from melserve.models.fastspeech2.config import Level
from melserve.models.layers import length_mask, masked_mean
from melserve.models.training.teacher_forcing.fastspeech2 import FastSpeech2Output, Variances

# masked: the mean over the batch's real elements. weighted: the mean within each utterance, then
# over utterances. none: the mean over everything, padding included.
PaddingRule = Literal["masked", "weighted", "none"]


class FastSpeech2Losses(NamedTuple):
    mel: Tensor
    duration: Tensor
    pitch: Tensor
    energy: Tensor


def _reduce(errors: Tensor, lengths: Tensor, padding: PaddingRule) -> Tensor:
    """`errors` is [batch, time]."""
    if padding == "none":
        return errors.mean()
    mask = length_mask(lengths, errors.shape[1])[..., 0]
    if padding == "masked":
        return masked_mean(errors, mask)
    return ((errors * mask).sum(1) / lengths).mean()


def fastspeech2_loss(
    output: FastSpeech2Output,
    mel: Tensor,
    true: Variances,
    token_lengths: Tensor,
    frame_lengths: Tensor,
    padding: PaddingRule = "masked",
    levels: tuple[Level, Level] = ("token", "token"),  # of pitch and energy
) -> FastSpeech2Losses:
    mel_errors = (output.before_postnet - mel).abs()
    if output.after_postnet is not None:
        mel_errors = mel_errors + (output.after_postnet - mel).abs()
    targets = true._replace(durations=true.durations.to(mel.dtype).log1p())
    lengths = [frame_lengths if level == "frame" else token_lengths for level in ("token", *levels)]
    return FastSpeech2Losses(
        _reduce(mel_errors.mean(-1), frame_lengths, padding),
        *(
            _reduce((predicted - target).square(), length, padding)
            for predicted, target, length in zip(output.predicted, targets, lengths, strict=True)
        ),
    )
