"""Whether a transcript fits its recording, judged against the speaker's other clips."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from melserve.models.training.alignment.chain import (
    SILENCE,
    Chain,
    Integers,
    Transcript,
    build_chain,
)
from melserve.models.training.alignment.hmm import StateScores, best_path

LARGEST_SHORTFALL = 0.8  # so that a click or a breath cannot condemn a clip
TOLERANCE = 0.5  # of the way from the usual shortfall to a wrong transcript's
# A held sound may be unusual for a long time. It counts for no more than these frames, of the
# transcript's sound or of the likeliest one, so only speech that keeps changing adds up.
SOUND_FRAMES, LIKELIEST_SOUND_FRAMES = 6, 2
# Each limit is the larger of a fixed one and a multiple of the speaker's median.
MOST_STRAIN_SECONDS, MOST_USUAL_STRAINS = 0.55, 3.5
MOST_RUSHED_SOUNDS, MOST_USUAL_RUSHES = 7, 4
FEWEST_FRAMES = 2  # that a sound can have
UNRELATED = 0.7  # where the usual shortfall is this share of a wrong one, few transcripts fit

Floats = NDArray[np.floating]


class Fit(NamedTuple):
    shortfalls: Floats  # how far each frame's state is from its likeliest (0) to the average (1)
    weights: Floats  # how much each frame counts
    rush: float  # about how many sounds in a row were squeezed into the fewest frames


def _worst_stretch(values: Floats) -> float:
    """The largest sum of neighbours."""
    totals = np.append(0, values.cumsum())
    return float((totals - np.minimum.accumulate(totals)).max())


def _sound_places(transcript: Transcript) -> Integers:
    return np.concatenate([np.arange(*span) for span in transcript.word_tokens])


def _run_lengths(values: Integers) -> Integers:
    """For each value, the length of the run of equal ones in which it stands."""
    runs = np.append(0, np.diff(values) != 0).cumsum()
    lengths: Integers = np.bincount(runs)[runs]
    return lengths


def measure_fit(scores: StateScores, transcript: Transcript, chain: Chain, path: Integers) -> Fit:
    states, owners, best = chain.states[path], chain.owners[path], scores.max(1)
    shortfalls = (best - scores[np.arange(len(scores)), states]) / (best - scores.mean(1) + 1e-6)
    is_silence = states == SILENCE
    weights = np.maximum(
        np.where(is_silence, 1, SOUND_FRAMES / _run_lengths(np.where(is_silence, -1, owners))),
        LIKELIEST_SOUND_FRAMES / _run_lengths((scores.argmax(1) + 2) // 3),
    )
    frames = np.bincount(owners, minlength=len(transcript.tokens))[_sound_places(transcript)]
    rush = _worst_stretch(np.sign(FEWEST_FRAMES + 1.0 - frames))
    return Fit(np.minimum(shortfalls, LARGEST_SHORTFALL), np.minimum(weights, 1), rush)


def right_and_wrong_fit(scores: StateScores, transcript: Transcript) -> list[Fit]:
    """The clip's own sounds, shuffled, stand for a wrong transcript."""
    tokens, places = transcript.tokens.copy(), _sound_places(transcript)
    tokens[places] = np.random.default_rng(0).permutation(tokens[places])
    return [
        measure_fit(scores, own, chain := build_chain(own), best_path(scores, chain))
        for own in (transcript, transcript._replace(tokens=tokens))
    ]


class Norms(NamedTuple):
    """Medians over a speaker's clips."""

    shortfall: float
    wrong_shortfall: float
    rush: float
    strain: float = 0.0

    @classmethod
    def of(cls, right: Sequence[Fit], wrong: Sequence[Fit]) -> Self:
        norms = cls(
            float(np.median([fit.shortfalls.mean() for fit in right])),
            float(np.median([fit.shortfalls.mean() for fit in wrong])),
            float(np.median([fit.rush for fit in right])),
        )
        return norms._replace(strain=float(np.median(list(map(norms._strain, right)))))

    @property
    def is_unrelated(self) -> bool:
        return self.shortfall > UNRELATED * self.wrong_shortfall

    def _strain(self, fit: Fit) -> float:
        """In frames: the worst stretch that is explained no better than by a wrong transcript."""
        excess = (fit.shortfalls - self.shortfall) / (self.wrong_shortfall - self.shortfall + 1e-6)
        return _worst_stretch((excess - TOLERANCE) * fit.weights)

    def misfit(self, fit: Fit, frame_rate: float) -> str:
        """What is wrong with the transcript, or nothing."""
        if self.is_unrelated:
            return ""
        if fit.rush > max(MOST_RUSHED_SOUNDS, MOST_USUAL_RUSHES * self.rush):
            return "the transcript does not fit the audio: it has words that are not said"
        limit = max(MOST_STRAIN_SECONDS * frame_rate, MOST_USUAL_STRAINS * self.strain)
        if self._strain(fit) > limit:
            return "the transcript does not fit the audio: other or further words are said"
        return ""
