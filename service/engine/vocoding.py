"""From a window of a piece's mel to its samples, at the pitch and the energy of its words."""

from collections.abc import Generator, Sequence

import numpy as np

from melserve.service.engine.chunk import Floats
from melserve.service.engine.runners.base import ENERGY, PITCH, Array, Call, Runner
from melserve.service.engine.windows import Window


def at_one_pitch(runner: Runner, window: Window) -> Window:
    """The vocoder takes one factor for a call, so the chunk ends where that changes."""
    pitches = runner.changes_at(PITCH, window.start, window.stop)
    others = np.flatnonzero(pitches != pitches[0])
    return window._replace(stop=window.start + int(others[0])) if len(others) else window


def gains(runner: Runner, window: Window) -> tuple[Floats, Floats]:
    """What the energy adds to the mel's frames, and its factor on the samples. A change is spread
    over a frame, so that it does not click."""
    mel, energy = runner.stages.config.mel, np.array([runner.prosody.energy])
    by_frame = by_sample = energy
    if runner.changes is not None:
        levels = energy * runner.changes_at(ENERGY, window.start - 1, window.stop)
        places = np.arange((len(levels) - 1) * mel.hop) / mel.hop
        by_frame, by_sample = levels[1:], np.interp(places, np.arange(len(levels)), levels)
    added = np.log(by_frame)[:, None] / mel.nats * (not mel.normalised)
    return added.astype(np.float32), by_sample.astype(np.float32)


def vocoded(
    runner: Runner, mel: Floats, window: Window, phase: float
) -> Generator[Call, Sequence[Array], tuple[Array, Array]]:
    """The samples and the phases. At a change of pitch, the old fades into the new over a frame."""

    def call(frames: int, change: float) -> Call:
        kept = np.arange(frames) + window.start - window.first
        noise_position = runner.controls.seed % 65521 * 97 + window.first
        pitch = runner.vocoder_pitch * change
        inputs = (mel, window.size, kept, kept[0], phase, noise_position, pitch)
        return Call(runner.stages.vocode, inputs, frames)

    old, new = runner.changes_at(PITCH, window.start - 1, window.start + 1).tolist()
    samples, phases = yield call(window.stop - window.start, new)
    if old != new:
        samples, phases, hop = samples.copy(), phases.copy(), runner.stages.config.mel.hop
        ending, _ = yield call(1, old)
        samples[:hop] += (ending[:hop] - samples[:hop]) * np.linspace(1, 0, hop)
    return samples, phases
