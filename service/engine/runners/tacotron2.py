"""Tacotron2's mel: runs of decoder steps until the stop rule ends them, then the postnet."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.tacotron2.stages import STATE_BY_TOKEN, Decode, draw_dropout
from melserve.models.tacotron2.stopping import GUARD_AHEAD, GUARD_BEHIND, StopRule, TacotronStop
from melserve.models.text.words import Piece
from melserve.service.engine.chunk import Floats
from melserve.service.engine.controls import Controls
from melserve.service.engine.runners.base import SPEED, Array, Call, Calls, Runner, VoiceStages
from melserve.service.engine.windows import Frames, next_window

# The same for every piece and batch: the dropout and the guard's pushes are tied to these runs.
RUN_FRAMES = 32
# Most requests have the default seed, so their runs share the draws, which nothing may modify.
_get_dropout = lru_cache(maxsize=64)(draw_dropout)


class Tacotron2Runner(Runner):
    def __init__(self, stages: VoiceStages, piece: Piece, controls: Controls) -> None:
        super().__init__(stages, piece, controls)
        network, mel = stages.config.network, stages.config.mel
        assert isinstance(network, Tacotron2Config)
        self._network, step_seconds = network, network.reduction / mel.frame_rate
        self._rule = StopRule(
            controls.stop_threshold,
            controls.max_steps or math.ceil(self.limit_seconds / step_seconds),
            controls.guard,
            piece.word_tokens[-1][1] - 1,
            step_seconds,
            network.has_gate,
            network.min_steps,
        )
        self._stopped: TacotronStop | None = None
        self._steps = Frames(network.reduction * mel.bands)  # each step's frames side by side
        self._refined = Frames(mel.bands)  # after the postnet, and before the change of speed
        self._stop_logits: Floats = np.zeros(0, np.float32)
        self._peaks = np.zeros(0, np.int64)
        self._alignments, self._traced = Frames(len(piece.tokens)), 0

    def encode(self) -> Calls:
        values, keys, *state = yield self.encoder_call()
        self._memory = [part[: len(self.piece.tokens)].copy() for part in (values, keys)]
        self._keep_state(state)

    def _keep_state(self, state: Sequence[Array]) -> None:
        """Without its batch's padding, since the next batch may have less."""
        self._state = [
            part[: len(self.piece.tokens)] if by_token else part
            for part, by_token in zip(state, STATE_BY_TOKEN, strict=True)
        ]

    def _decode(self) -> Calls:
        network, rule, done = self._network, self._rule, len(self._peaks)
        tokens, steps = len(self.piece.tokens), math.ceil(RUN_FRAMES / network.reduction)
        reach = (GUARD_BEHIND, GUARD_AHEAD + network.reduction) if rule.guard else (tokens, tokens)
        peak = rule.next_peak(self._peaks) if done else 0
        dropout = _get_dropout(network, self.controls.seed, done, steps)
        inputs = (*self._memory, tokens, *reach, *self._state, peak, dropout)
        outputs = yield Call(self.stages.network[1], inputs, steps)
        self._keep_state(outputs[: Decode.state_size - 1])  # all but the peak
        frames, logits, alignments, peaks = outputs[Decode.state_size :]
        if np.isnan(logits).any():
            raise FloatingPointError("the network's output is not finite")
        logits = np.concatenate([self._stop_logits, logits])
        peaks = np.concatenate([self._peaks, peaks])
        kept, self._stopped = rule.find(logits, peaks) or (len(peaks), None)
        self._stop_logits, self._peaks = logits[:kept], peaks[:kept]
        self._steps.extend(frames[: kept - done])
        if self.controls.trace:
            self._alignments.extend(alignments[: kept - done, :tokens])

    def extend_mel(self, frames: int) -> Calls:
        network, speed = self._network, self.prosody.speed
        reduction, done = network.reduction, len(self._refined) // network.reduction
        wanted = max(done + 1, math.ceil((frames * speed + 1) / reduction))
        while not self._stopped and len(self._steps) < wanted + network.postnet_context:
            yield from self._decode()
        count = len(self._steps)
        window = next_window(done, count, bool(self._stopped), network.postnet_context, count)
        inputs = (self._steps.between(window.first, window.last), window.size)
        [refined] = yield Call(self.stages.network[2], inputs, window.size)
        self._refined.extend(refined[window.kept(reduction)])
        self.mel.extend(self._retimed())
        passed = np.arange(len(self.piece.tokens) if self._stopped else self._peaks[-1])
        self.token_ends = self.heard_at(self._peaks.searchsorted(passed, "right"))
        self.stop_reason = self._stopped

    def _clock(self) -> Array:
        """Where each decoded frame begins in `mel`, and where the last ends, at a speed of one."""
        paces = 1.0 if self.changes is None else self.changes[SPEED, self._peaks]
        lengths = (np.ones(len(self._peaks)) / paces).repeat(self._network.reduction)
        return np.concatenate([[0], lengths.cumsum()])

    def heard_at(self, steps: Array) -> Array:
        frames: Array = self._clock()[steps * self._network.reduction] / self.prosody.speed
        return frames

    def _retimed(self) -> Floats:
        """The frames that `mel` lacks. A change of speed before the vocoder keeps the pitch."""
        done, last, speed = len(self.mel), len(self._refined) - 1, self.prosody.speed
        if speed == 1 and self.changes is None:
            return self._refined.between(done, last + 1)
        clock = self._clock()
        count = math.ceil(clock[last + 1 if self._stopped else last] / speed)
        times = np.arange(done, max(done, count) + 1) * speed
        places = np.interp(times, clock, np.arange(len(clock)))
        first, places = min(int(places[0]), last), places[:-1]
        refined = self._refined.between(first, last + 1)
        before, after = (
            refined[(places.astype(int) + ahead).clip(max=last) - first] for ahead in (0, 1)
        )
        return np.asarray(before + (after - before) * (places % 1)[:, None], np.float32)

    def take_trace(self, start: int, stop: int) -> tuple[Floats, Floats]:
        first, self._traced = self._traced, len(self._peaks)
        return self._alignments.between(first, self._traced), self._stop_logits[first:]
