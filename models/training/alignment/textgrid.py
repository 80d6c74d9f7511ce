"""A Montreal Forced Aligner TextGrid, as limits on where a transcript's tokens may lie.

Its dictionary differs from ours. So its phones are taken where a word has as many as ours, and
otherwise only the word's ends.
"""

from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
from praatio import textgrid
from praatio.utilities.errors import PraatioException

from melserve.models.text.words import Piece
from melserve.models.training.alignment.chain import SILENCE, Chain
from melserve.models.training.alignment.hmm import StateScores
from melserve.models.training.corpus.clip import UnusableClipError

PAUSES = {"", "sil", "sp", "<eps>"}
PENALTY = 1e4  # finite, so that a path remains where a phone is too short for its states
LARGEST_GAP_SECONDS = 0.25


def _read(path: Path) -> tuple[list[Any], list[Any], float]:
    """Its words, its phones and its length. A tier's name may start with a speaker's."""
    try:
        grid = textgrid.openTextgrid(str(path), False, reportingMode="silence")
    except (PraatioException, OSError, ValueError, LookupError, AttributeError) as error:
        raise UnusableClipError(f"unreadable TextGrid {path}: {error}") from error
    words, phones = (
        [
            entry
            for tier in grid.tiers
            if isinstance(tier, textgrid.IntervalTier)
            and tier.name.lower().removesuffix("s").endswith(kind)
            for entry in tier.entries
            if entry.label.lower() not in PAUSES
        ]
        for kind in ("word", "phone")
    )
    if not words:
        raise UnusableClipError(f"the TextGrid {path} has no tier of words")
    return words, phones, float(grid.maxTimestamp)


def penalties(
    path: Path, piece: Piece, chain: Chain, frames: int, frame_rate: float
) -> StateScores:
    """[frames, links]"""
    words, phones, seconds = _read(path)
    if abs(seconds - frames / frame_rate) > LARGEST_GAP_SECONDS:
        raise UnusableClipError(
            f"its TextGrid lasts {seconds:.2f} s, and its audio {frames / frame_rate:.2f} s"
        )
    spellings = [word.text.lower() for word in piece.words], [word.label.lower() for word in words]
    blocks = SequenceMatcher(None, *spellings, autojunk=False).get_matching_blocks()
    pairs = [(ours + at, theirs + at) for ours, theirs, size in blocks for at in range(size)]
    if 2 * len(pairs) < len(words):
        raise UnusableClipError("its TextGrid has other words than its transcript")
    times = np.arange(frames)[:, None] / frame_rate
    result = np.zeros((frames, len(chain.states)), np.float32)
    for ours, theirs in pairs:
        (first, last), word = piece.word_tokens[ours], words[theirs]
        own = [phone for phone in phones if word.start <= (phone.start + phone.end) / 2 < word.end]
        spans = [(first, last, word)]
        if len(own) == last - first:
            spans = [(token, token + 1, phone) for token, phone in enumerate(own, first)]
        for low, high, interval in spans:
            links = (chain.owners >= low) & (chain.owners < high) & (chain.states != SILENCE)
            result[((times >= interval.start) & (times < interval.end)) != links] = PENALTY
    return result
