"""When a row of Tacotron2 ends, and when its attention needs a push."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

GUARD_BEHIND = 2  # tokens behind its furthest peak that guarded attention may still see
GUARD_AHEAD = 4  # likewise ahead of it, and one more for each frame of a step
DEFAULT_THRESHOLD = 0.5
REST_SECONDS = 0.6  # attention that stays this long at the text's end has finished
STALL_SECONDS = 0.9  # attention that stays this long on one token is stuck
SLOWEST_SECONDS_A_TOKEN = 0.22  # over a whole piece; speech takes about a third of it

TacotronStop = Literal["gate", "attention", "max_steps"]


def _logit(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


@dataclass(frozen=True)
class StopRule:
    threshold: float | None  # one that the caller gave applies from the first step
    max_steps: int
    guard: bool
    last_sound: int  # the text is read once attention has reached this token
    step_seconds: float
    has_gate: bool = True
    min_steps: int = 1

    def find(
        self, logits: NDArray[np.float32], peaks: NDArray[np.int64]
    ) -> tuple[int, TacotronStop] | None:
        """From all steps so far: how many to keep and why, or None to go on."""
        read = peaks >= self.last_sound
        limit = _logit(DEFAULT_THRESHOLD if self.threshold is None else self.threshold)
        gate = (logits > limit) & self.has_gate
        if self.threshold is None:
            gate[: self.min_steps - 1] = False
            if self.guard:
                gate &= read
        ends: list[tuple[int, TacotronStop]] = []  # on a tie, the first counts
        if gate.any():
            ends.append((int(gate.argmax()) + 1, "gate"))
        if (self.guard or not self.has_gate) and read.any():
            rest = math.ceil(REST_SECONDS / self.step_seconds)
            ends.append((int(read.argmax()) + rest, "attention"))
        ends.append((self.max_steps, "max_steps"))
        first = min(ends, key=lambda end: end[0])
        return first if first[0] <= len(logits) else None

    def next_peak(self, peaks: NDArray[np.int64]) -> int:
        """Where the guard's window stands for the next steps: ahead, if attention is stuck or
        so slow that it would meet the default step limit."""
        peak = int(peaks[-1])
        if not self.guard or peak >= self.last_sound:
            return peak
        stall = math.ceil(STALL_SECONDS / self.step_seconds)
        if len(peaks) > stall and peaks[-stall] == peak:
            peak += GUARD_BEHIND + 1
        due = (len(peaks) - stall) * self.step_seconds / SLOWEST_SECONDS_A_TOKEN
        return min(self.last_sound, max(peak, int(due)))
