"""Loud sounds that are not speech, such as a knock, a beep or a jingle.

The detector of speech answers late at a sound's end, and takes a noise's start for a consonant. So
the level says where a sound starts and ends, and each sound is judged as a whole.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from melserve.models.training.cutting.voice_activity import SURELY_SPEECH, Activity

VALLEY_DB = 12  # how far the level falls and rises again between two sounds
LOUD_DB = 20  # a sound whose peak is further below the speech may be a breath
CLEARLY_SPEECH = 0.95  # a probability; a knock or a rustle can reach 0.9
CONSONANT_FRAMES = 6  # a sound so near to clear speech may be its first or last consonant
LEVEL_FRAMES = 150  # of speech, over which its level is measured


def _valleys(levels: list[float]) -> Iterator[int]:
    """The quietest frame between each two sounds."""
    extreme, is_falling = 0, True
    for at, level in enumerate(levels):
        turned = level - levels[extreme] if is_falling else levels[extreme] - level
        if turned >= VALLEY_DB:
            if is_falling:
                yield extreme
            is_falling = not is_falling
        if not 0 <= turned < VALLEY_DB:
            extreme = at


def find_noises(activity: Activity) -> NDArray[np.bool_]:
    """For each frame. A noise reaches to the quietest frame on each side, which is left free."""
    speech, levels = activity
    if not len(spoken := np.flatnonzero(speech > SURELY_SPEECH)):
        return np.zeros(len(speech), bool)
    starts = np.unique([0, *_valleys(levels.tolist())])
    parts = np.array_split(spoken, len(spoken) // LEVEL_FRAMES + 1)
    usual = np.interp(
        starts, [own.mean() for own in parts], [np.percentile(levels[own], 90) for own in parts]
    )
    # Where the detector is seldom so sure, its surer half counts as clear.
    is_clear = speech >= min(CLEARLY_SPEECH, float(np.median(speech[spoken])))
    is_near = np.convolve(is_clear, np.ones(2 * CONSONANT_FRAMES + 1))[CONSONANT_FRAMES:] > 0
    power = 10 ** (levels.astype(np.float64) / 10)
    moments = np.add.reduceat(power * np.arange(len(power)), starts)
    middles = (moments / np.add.reduceat(power, starts)).round().astype(int)
    is_loud = np.maximum.reduceat(levels, starts) > usual - LOUD_DB
    is_speech = np.logical_or.reduceat(is_clear, starts) | is_near[middles]
    is_noise = is_loud & ~is_speech
    by_frame: NDArray[np.bool_] = is_noise.repeat(np.diff(starts, append=len(speech)))
    by_frame[starts[1:]] = False
    return by_frame
