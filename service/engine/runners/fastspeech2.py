"""FastSpeech2's mel: the piece is encoded, and then decoded a window at a time."""

import math

import numpy as np

from melserve.models.fastspeech2.config import FastSpeech2Config
from melserve.models.text.registry import language_of
from melserve.service.engine.chunk import Floats
from melserve.service.engine.phonemes import PhonemePiece, normalised, physical
from melserve.service.engine.runners.base import PITCH, SPEED, Array, Call, Calls, Runner
from melserve.service.engine.runners.intonation import rising_pitch
from melserve.service.engine.windows import next_window

TRAINED_PITCHES = (0.75, 1.25)


class FastSpeech2Runner(Runner):
    @property
    def _network(self) -> FastSpeech2Config:
        network = self.stages.config.network
        assert isinstance(network, FastSpeech2Config)
        return network

    def _own_pitch(self, pitch: float) -> float:
        """The network's share of a pitch factor. It sounds best, but only near its training."""
        if not self._network.pitch.takes_factor:
            return 1.0
        if self.stages.vocode.vocoder.shifts_pitch and self.controls.audio:
            return min(max(pitch, TRAINED_PITCHES[0]), TRAINED_PITCHES[1])
        return pitch

    def _given(self, values: Array | None) -> tuple[Array, Array]:
        """Pitches and energies [tokens, 2] for the encoder, and where they are not NaN."""
        if values is None:
            return (none := np.zeros((len(self.piece.tokens), 2), np.int64)), none
        values = normalised(values / (self.vocoder_pitch, 1), self._network)
        return np.nan_to_num(values), ~np.isnan(values)

    def _encode(self, pitch: float, given: Array | None) -> Calls:
        call, count = self.encoder_call(self.prosody.speed, pitch), len(self.piece.tokens)
        encoded, durations, used = yield call._replace(inputs=(*call.inputs, *self._given(given)))
        self._encoded, self._variances = encoded[:count].copy(), used[:count]
        self._durations = durations[:count]

    def _as_question(self) -> Array | None:
        """The predicted pitch with a rise at its end, if the piece needs one."""
        config = self.stages.config
        if not (config.question_rise and self._network.pitch.takes_factor):
            return None
        language = language_of(config.text)
        if (word := language.rising_word(self.piece.words)) is None:
            return None
        rising = rising_pitch(
            self.piece, word, language, self.variances(), self._durations, config.question_rise
        )
        return np.stack([rising, np.full_like(rising, np.nan)], 1)

    def _apply_changes(self, pitch: float, changes: Array) -> Calls:
        """Gives each word its own speed, and the network's share of its own pitch."""
        shares = np.array([self._own_pitch(own) for own in changes[PITCH] * self.prosody.pitch])
        if not np.allclose(shares := shares / pitch, 1):
            hz = physical(self._variances, self._network)[:, 0] * self.vocoder_pitch * shares
            yield from self._encode(pitch, np.stack([hz, np.full_like(hz, np.nan)], 1))
            changes[PITCH] = (changes[PITCH] / shares).round(9)
        ends = np.rint((self._durations / changes[SPEED]).cumsum()).astype(np.int64)
        self._durations = np.diff(ends, prepend=0)

    def variances(self) -> Array:
        """Each token's pitch and energy, [tokens, 2]; NaN where the network has none."""
        values: Array = physical(self._variances, self._network) * (self.vocoder_pitch, 1)
        if self.changes is not None:
            values[:, 0] *= self.changes[PITCH]
        return values

    def encode(self) -> Calls:
        pitch, speed = self._own_pitch(self.prosody.pitch), self.prosody.speed
        max_steps, given_frames = self.controls.max_steps, 0
        self.vocoder_pitch /= pitch
        if not isinstance(self.piece, PhonemePiece):
            yield from self._encode(pitch, None)
            if (question := self._as_question()) is not None:
                yield from self._encode(pitch, question)
            if self.changes is not None:
                yield from self._apply_changes(pitch, self.changes)
                speed *= self.changes[SPEED].min()
        else:
            yield from self._encode(pitch, self.piece.variances)
            is_timed = self.piece.frames >= 0
            given_frames = int(self.piece.frames[is_timed].sum())
            self._durations = np.where(is_timed, self.piece.frames, self._durations)
            self._durations[-1] += not self._durations.any()
        self.token_ends = self._durations.cumsum(dtype=np.float64)
        if (frames := int(self.token_ends[-1])) < 1:
            raise FloatingPointError("the network's durations are not finite")
        frame_rate = self.stages.config.mel.frame_rate
        longest = given_frames + math.ceil(self.limit_seconds * frame_rate / speed)
        self._decoded_frames = min(frames, max(longest, max_steps or 0))
        self._kept_frames = min(frames, max_steps or longest)

    def extend_mel(self, frames: int) -> Calls:
        done, context = len(self.mel), self._network.context
        window = next_window(done, self._decoded_frames, True, context, frames - done)
        inputs = (self._encoded, self._durations, np.arange(window.first, window.last), window.size)
        [mel] = yield Call(self.stages.network[1], inputs, window.size)
        self.mel.extend(mel[window.kept()][: self._kept_frames - done])
        if len(self.mel) == self._kept_frames:
            self.stop_reason = "duration" if len(self.mel) == self.token_ends[-1] else "max_steps"

    def take_trace(self, start: int, stop: int) -> tuple[Floats, None]:
        owners = self.tokens_at(start, stop)
        return (owners[:, None] == np.arange(len(self.token_ends))).astype(np.float32), None
