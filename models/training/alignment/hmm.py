"""A flat-start hidden Markov model on cepstra, trained on the corpus itself.

Each state is a Gaussian, diagonal once the spread that all states share has been whitened away.
So a few minutes of speech are enough.
"""

import math
from collections.abc import Sequence

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from melserve.models.training.alignment.chain import SILENCE, Chain, Integers
from melserve.models.training.parallel import in_parallel

CEPSTRA, ROUNDS = 10, 16
PRIOR_FRAMES = 500  # how much a state borrows from the shared spread
PAUSE_COST = 8.0  # keeps a stop's closure from passing for a pause between words
RANGE = 9.0  # nats below a clip's peak; what is quieter is all alike
SPEECH_RANGE = 3.0  # likewise; speech lies between the first and the last frame within it
QUIET_SHARE = 0.1

StateScores = NDArray[np.float32]


def _room_tone(mel: Tensor) -> Tensor:
    """[bands], below the clip's peak: the level of the quiet frames amid its speech."""
    levels = mel.logsumexp(1)
    loud = (levels > levels.max() - SPEECH_RANGE).nonzero()[:, 0]
    return mel[loud[0] : loud[-1] + 1].quantile(QUIET_SHARE, 0) - mel.max()


def _cepstra(mel: Tensor, floor: Tensor) -> Tensor:
    """[frames, bands] to [frames, 3 * CEPSTRA]: values, slopes and curvatures."""
    bands = mel.shape[1]
    basis = torch.outer(torch.arange(bands) + 0.5, torch.arange(CEPSTRA) * math.pi / bands).cos()
    values = (mel - mel.max()).maximum(floor) @ basis / math.sqrt(bands)
    slopes = torch.gradient(values, dim=0)[0]
    return torch.cat([values, slopes, torch.gradient(slopes, dim=0)[0]], 1)


@numba.njit(cache=True, nogil=True)
def _viterbi(
    scores: StateScores, optional: NDArray[np.bool_], entry_costs: NDArray[np.float64]
) -> Integers:
    frames, links = scores.shape
    totals = np.full(links, -np.inf)
    totals[:2] = scores[0, :2]
    moves = np.zeros((frames, links), np.int8)
    for frame in range(1, frames):
        for link in range(links - 1, -1, -1):
            best = totals[link]
            if link >= 1 and totals[link - 1] - entry_costs[link] > best:
                best, moves[frame, link] = totals[link - 1] - entry_costs[link], 1
            if link >= 2 and optional[link - 1] and totals[link - 2] > best:
                best, moves[frame, link] = totals[link - 2], 2
            totals[link] = best + scores[frame, link]
    path = np.full(frames, links - 1 if totals[-1] > totals[-2] else links - 2)
    for frame in range(frames - 1, 0, -1):
        path[frame - 1] = path[frame] - moves[frame, path[frame]]
    return path


def best_path(scores: StateScores, chain: Chain, penalties: StateScores | None = None) -> Integers:
    """Each frame's link, from log-likelihoods [frames, states], less `penalties` by link."""
    by_link = scores.take(chain.states, 1)
    if penalties is not None:
        by_link -= penalties
    return _viterbi(by_link, chain.optional, PAUSE_COST * (chain.states == SILENCE))


def _even_states(features: Tensor, chain: Chain) -> Integers:
    """The flat start: quiet frames are silence, and the sounds share the others evenly."""
    level = features[:, 0].numpy()
    loud = level > level.min() + 0.2 * (level.max() - level.min())
    sounds = chain.states[chain.states != SILENCE]
    places = (loud.cumsum() - 1).clip(0) * len(sounds) // max(1, loud.sum())
    return np.where(loud, sounds[places], SILENCE)


class Aligner:
    def __init__(self, examples: Sequence[tuple[Tensor, Chain]], symbols: int) -> None:
        """Train on pairs of a natural-log mel and its chain."""
        self._count = 1 + 3 * symbols
        # Edited or gated audio has silence far below its room tone. One state must fit both, or
        # the pauses amid the speech would be given to the sounds beside them.
        tones = torch.stack([_room_tone(mel) for mel, _ in examples])
        self._floor = tones.median(0).values.clamp(min=-RANGE)
        examples = [(_cepstra(mel, self._floor), chain) for mel, chain in examples]
        features = torch.cat([values for values, _ in examples])
        states = [_even_states(*example) for example in examples]
        for index in range(ROUNDS):
            if index:
                states = in_parallel(self._states, examples)
            self._estimate(features, torch.from_numpy(np.concatenate(states)))

    def _states(self, example: tuple[Tensor, Chain]) -> Integers:
        features, chain = example
        return chain.states[best_path(self._scores(features), chain)]

    def _estimate(self, features: Tensor, states: Tensor) -> None:
        def sums(values: Tensor) -> Tensor:
            return values.new_zeros(self._count, values.shape[1]).index_add_(0, states, values)

        counts = states.bincount(minlength=self._count)[:, None]
        means = (sums(features) + features.mean(0)) / (counts + 1)
        offsets = features - means[states]
        shared = (offsets.T @ offsets).double() / len(offsets) + 1e-4 * torch.eye(means.shape[1])
        scales, axes = torch.linalg.eigh(shared)
        self._whitener = (axes * scales.rsqrt() @ axes.T).float()
        means, offsets = means @ self._whitener, offsets @ self._whitener
        precisions = (counts + PRIOR_FRAMES) / (sums(offsets.square_()) + PRIOR_FRAMES)
        self._weights = torch.cat([means * precisions, -0.5 * precisions], 1).T
        self._constants = 0.5 * (precisions.log() - means.square() * precisions).sum(1)

    def scores(self, mel: Tensor) -> StateScores:
        """Log-likelihoods [frames, states]."""
        return self._scores(_cepstra(mel, self._floor))

    def _scores(self, features: Tensor) -> StateScores:
        whitened = features @ self._whitener
        terms = torch.cat([whitened, whitened.square()], 1)
        return torch.addmm(self._constants, terms, self._weights).numpy()
