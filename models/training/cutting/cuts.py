"""From a passage and the words that were heard in it to clips, and the doubts about each."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from melserve.models.training.cutting.audio import TimeSpan
from melserve.models.training.cutting.passages import Passage
from melserve.models.training.cutting.transcription import PlacedWord, letter_count
from melserve.models.training.cutting.voice_activity import FRAME_SECONDS, Activity

SENTENCE_END = re.compile(r"[.?!…。？！؟।][\"'”’»«)]*$")
SHORTEST_SECONDS = 1.2  # a shorter sentence stays with its neighbour
SURE_SHARE, LEAST_SHARE = 0.7, 0.5  # of a word's attention: to cut beside it; to keep an edge
LEAST_PROBABILITY = 0.35
LONGEST_WORDLESS_SECONDS = 0.9  # of a phrase, with the pauses around it
FEWEST_LETTERS_A_SECOND, MOST_LETTERS_A_SECOND = 1.5, 28
# A clip's contrast is how far its loud frames stand above its quietest ones, in dB.
CLEAR_CONTRAST, MOST_CONTRAST_LOSS = 42, 10
SURROUNDING_FRAMES = 6

NO_WORDS = "no words were heard"


class Cut(NamedTuple):
    span: TimeSpan
    text: str
    fault: str = ""  # why it is left out
    doubt: str = ""  # why it is left out unless a transcript says what was said


def _cut(passage: Passage, first: int, last: int, all_words: Sequence[PlacedWord]) -> Cut:
    """Of the phrases `first:last`."""
    words = [word for word in all_words if first <= word.phrase < last]
    start, end = passage.span(first, last)
    cut = Cut((start, end), " ".join("".join(word.text for word in words).split()))
    if not (letters := letter_count(words)):
        return cut._replace(fault=NO_WORDS)
    wordless = set(range(first, last)) - {word.phrase for word in words}
    if letters < FEWEST_LETTERS_A_SECOND * (end - start) or any(
        np.ptp(passage.span(at, at + 1)) > LONGEST_WORDLESS_SECONDS for at in wordless
    ):
        return cut._replace(fault="it has sounds in which no words were heard")
    if letters > MOST_LETTERS_A_SECOND * (end - start):
        return cut._replace(fault="more words were heard than it has time for")
    if min(words[0].share, words[-1].share) < LEAST_SHARE:
        return cut._replace(fault="its first or last word may belong to the clip beside it")
    if (worst := min(words, key=lambda word: word.probability)).probability < LEAST_PROBABILITY:
        return cut._replace(doubt=f"the transcriber is unsure of {worst.text.strip()!r}")
    if end - start < SHORTEST_SECONDS and len(words) < 3:
        return cut._replace(doubt="it is too short to be sure of")
    return cut


def cut_passage(passage: Passage, words: Sequence[PlacedWord]) -> Iterator[Cut]:
    """It is cut where a sentence surely ends at a pause."""
    edges, count = [0], len(passage.edges) - 1
    if words:  # what has no words at either end is a noise
        edges = sorted({0, words[0].phrase})
    for before, after in pairwise(words):
        is_end = before.phrase < after.phrase and SENTENCE_END.search(before.text)
        if is_end and min(before.share, after.share) >= SURE_SHARE:
            parts = passage.span(edges[-1], before.phrase + 1), passage.span(after.phrase)
            if min(end - start for start, end in parts) >= SHORTEST_SECONDS:
                edges += sorted({before.phrase + 1, after.phrase})
    if words and SENTENCE_END.search(words[-1].text) and words[-1].share >= SURE_SHARE:
        edges.append(words[-1].phrase + 1)
    for first, last in pairwise(sorted({*edges, count})):
        yield _cut(passage, first, last, words)


def contrast(activity: Activity, span: TimeSpan) -> float:
    first, last = (round(seconds / FRAME_SECONDS) for seconds in span)
    around = activity.levels[max(0, first - SURROUNDING_FRAMES) : last + SURROUNDING_FRAMES]
    return float(np.percentile(activity.levels[first:last], 90) - np.percentile(around, 2))


def without_noisy(cuts: Sequence[Cut], activity: Activity) -> list[Cut]:
    """Music or noise behind the speech fills its pauses. A recording's own usual noise may stay."""
    contrasts = [contrast(activity, cut.span) for cut in cuts]
    usable = [own for cut, own in zip(cuts, contrasts, strict=True) if not cut.fault]
    least = min(CLEAR_CONTRAST, np.percentile(usable or [0], 80) - MOST_CONTRAST_LOSS)
    return [
        cut._replace(fault=cut.fault or "it has music or noise behind the speech")
        if own < least
        else cut
        for cut, own in zip(cuts, contrasts, strict=True)
    ]
