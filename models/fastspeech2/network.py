"""FastSpeech2: encode the tokens, give each its frames, decode them all at once."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from melserve.models.fastspeech2.config import FastSpeech2Config, Level
from melserve.models.fastspeech2.convolution import LayerNormPostnet
from melserve.models.fastspeech2.stack import Stack
from melserve.models.fastspeech2.variance import Predictor, Variance
from melserve.models.layers import Postnet, length_mask, rows_at, speaker_table


class GivenValues(NamedTuple):
    """Normalised pitches or energies, and where they replace the predicted ones."""

    values: Tensor  # [batch, time]
    is_given: Tensor


class Adapted(NamedTuple):
    sequence: Tensor  # with the embeddings of the values that were used
    predicted: dict[Variance, Tensor]
    used: dict[Variance, Tensor]


def frame_tokens(durations: Tensor, frames: Tensor) -> Tensor:
    """The token that each of the frames [batch, frames] belongs to; past the end, the last."""
    ends = durations.cumsum(1)[:, None, :-1]
    return (ends <= frames[..., None]).sum(2)


class FastSpeech2(nn.Module):
    def __init__(
        self, config: FastSpeech2Config, symbols: int, bands: int, speakers: int = 1
    ) -> None:
        super().__init__()
        self.config = config
        self.bands = bands
        width, eps, padding = config.width, config.norm_eps, config.padding
        self.embedding = nn.Embedding(symbols, width)
        self.encoder = Stack(width, config.encoder, eps, padding)
        self.encoded_projection = nn.Linear(width, width) if config.projects_encoded else None
        self.speaker_embedding = speaker_table(speakers, width, 0.5)
        self.duration = Predictor(width, config.duration, eps, padding)
        self.pitch = Variance(width, config.pitch, eps, padding)
        self.energy = Variance(width, config.energy, eps, padding)
        self.place_embedding = nn.Linear(4, width) if config.frame_places else None
        step_frames = config.frames_per_step
        self.frame_merge = nn.Linear(step_frames * width, width) if step_frames > 1 else None
        self.decoder = Stack(width, config.decoder, eps, padding)
        self.projection = nn.Linear(width, step_frames * bands)
        self.postnet: Postnet | LayerNormPostnet | None = None
        if config.postnet and config.postnet_norm == "layer":
            self.postnet = LayerNormPostnet(bands, config.postnet, padding)
        elif config.postnet:
            self.postnet = Postnet(bands, config.postnet)

    def read(self, tokens: Tensor, mask: Tensor, speaker: Tensor | None) -> tuple[Tensor, Tensor]:
        """The encoder's output and the predicted ln(frames + 1)."""
        encoded = self.encoder(self.embedding(tokens), mask)
        if self.encoded_projection is not None:
            encoded = self.encoded_projection(encoded)
        if speaker is not None:
            encoded = encoded + speaker[:, None]
        return encoded, self.duration(encoded, mask)

    def adapt(
        self,
        sequence: Tensor,
        mask: Tensor,
        level: Level,
        given: Mapping[Variance, GivenValues],
        pitch: Tensor | None = None,
    ) -> Adapted:
        """Adds this level's pitch and energy. `pitch` has each row's factor on the predictions."""
        adapted, predicted, used = sequence, {}, {}
        for variance in (self.pitch, self.energy):
            if variance.level != level:
                continue
            source = adapted if self.config.energy_reads_pitch else sequence
            values = predicted[variance] = variance.predictor(source, mask)
            if variance is self.pitch and pitch is not None:
                values = variance.scaled(values, pitch)
            if own := given.get(variance):
                values = torch.where(own.is_given, own.values, values)
            adapted, used[variance] = adapted + variance.embed(values, mask), values
        return Adapted(adapted, predicted, used)

    def encode(
        self,
        tokens: Tensor,
        lengths: Tensor,
        speaker: Tensor | None,
        speed: Tensor,
        pitch: Tensor,
        given: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Inference up to the length regulator: [batch, tokens, width], the durations, and the
        normalised pitch and energy [batch, tokens, 2], which are zero where they go by frame.

        `speaker` is each row's vector, and `speed` and `pitch` are each row's factors. `given` has
        such pitches and energies, and says which of them replace the predicted ones.
        """
        mask = length_mask(lengths, tokens.shape[1])
        encoded, log_durations = self.read(tokens, mask, speaker)
        variances = (self.pitch, self.energy)
        by_variance = {
            variance: GivenValues(*(part[..., at] for part in given))
            for at, variance in enumerate(variances)
            if given
        }
        adapted, _, used = self.adapt(encoded, mask, "token", by_variance, pitch)
        values = [used.get(variance, torch.zeros_like(log_durations)) for variance in variances]
        rounded = torch.floor if self.config.duration_rounding == "down" else torch.round
        durations = rounded(log_durations.expm1()).clamp(min=0)
        durations = torch.where(
            durations.sum(1, keepdim=True) == 0, mask[..., 0].float(), durations
        )
        # Rounding the boundaries, not the lengths, keeps the overall speed exact.
        ends = (durations.cumsum(1) / speed[:, None]).ceil().long()
        durations = ends.diff(prepend=torch.zeros_like(ends[:, :1]))
        return adapted, durations, torch.stack(values, -1)

    def regulate(self, encoded: Tensor, durations: Tensor, frames: Tensor) -> Tensor:
        """The decoder's input for the frames numbered in [batch, frames]."""
        owners = frame_tokens(durations, frames)
        expanded = rows_at(encoded, owners)
        if self.place_embedding is None:
            return expanded
        length = durations.gather(1, owners).float().clamp(min=1)
        left = (durations.cumsum(1).gather(1, owners) - frames).float().clamp(min=1).minimum(length)
        logs = torch.stack([length, left, length - left + 1], -1).log() - 1.5
        share = 2 - 4 * (left - 0.5) / length
        places: Tensor = self.place_embedding(torch.cat([logs, share[..., None]], -1))
        return expanded + places

    def decode(
        self, expanded: Tensor, lengths: Tensor, first_frame: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """[batch, frames, width] to the mel before the postnet, and after it if there is one.

        `first_frame` [batch] is the index in the utterance of each row's first frame, by default 0.
        """
        mask = length_mask(lengths, expanded.shape[1])
        return self.mels(self.adapt(expanded, mask, "frame", {}).sequence, mask, first_frame)

    def _run_decoder(self, adapted: Tensor, mask: Tensor, first_frame: Tensor | None) -> Tensor:
        """Return [batch, frames, bands].

        Steps are aligned to the utterance's frame 0, so a window may start at any `first_frame`.
        """
        if self.frame_merge is None:
            mel: Tensor = self.projection(self.decoder(adapted, mask))
            return mel
        step_frames = self.config.frames_per_step
        frame_count = adapted.shape[1]
        lengths = mask.sum(1)
        offsets = torch.zeros_like(lengths) if first_frame is None else first_frame[:, None]
        offsets = offsets % step_frames
        step_count = (frame_count + 2 * step_frames - 2) // step_frames
        step_starts = torch.arange(step_count, device=mask.device) * step_frames - offsets
        # A step that overhangs its row repeats the row's first or last frame.
        step_inputs = [
            rows_at(adapted, (step_starts + index).minimum(lengths - 1).clamp(min=0))
            for index in range(step_frames)
        ]
        merged = self.frame_merge(torch.cat(step_inputs, -1)).float()
        steps = self.projection(self.decoder(merged, (step_starts < lengths)[..., None]))
        frames = torch.arange(frame_count, device=mask.device) + offsets
        return rows_at(steps.reshape(steps.shape[0], -1, self.bands), frames)

    def mels(
        self, adapted: Tensor, mask: Tensor, first_frame: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        mel = self._run_decoder(adapted, mask, first_frame).float() * mask
        return mel, None if self.postnet is None else self.postnet(mel, mask)
