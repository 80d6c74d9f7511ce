"""Finds the words that were heard in a clip in a given transcript.

Each clip is looked for by itself, first where the last one ended. So the transcript may have
headings, miss passages or cover other recordings too, and a sentence may be said twice. Texts are
compared as the letters of their spoken words, so that "$5" equals "five dollars".
"""

import re
from bisect import bisect_left
from itertools import accumulate, groupby, product
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from melserve.models.text.language import Language
from melserve.models.text.registry import LANGUAGES, is_installed, language_of, new_text_config
from melserve.models.text.words import Span, Word

NEAR_LETTERS = 1500
FEWEST_LETTERS_TO_SEARCH = 14  # fewer would be found by chance, so they must come next
LEAST_SIMILARITY = 70  # percent of the letters, to be looked at closely
MOST_EDITS = 0.25  # of the letters
MOST_MISSING_LETTERS = 6  # in one place, on either side
SLACK_WORDS = 2  # by which each end may move
# A transcriber drops a short word at an edge more often than a speaker pauses beside one.
UNMARKED_EDGE_COST = 3.5
LETTERS_A_CHARACTER = 3  # what one of Chinese or Japanese counts for

_BREAK = re.compile(r"[^\w\s'’-]|\n\s*\n|\s[-’']|[’']\s")
_KANA_AND_HAN = "\u3040-\u30ff\u3400-\u9fff"
_UNSPACED = re.compile(f"[{_KANA_AND_HAN}]")
_UNSPACED_OR_REST = re.compile(f"({_UNSPACED.pattern})|[^{_KANA_AND_HAN}]+")
_CLOSING = re.compile(r"[^\w\s{]*")


class _Unit(NamedTuple):
    """What is written as one word."""

    span: Span
    letters: str


def reader_of(language: str) -> Language:
    has_rules = language in LANGUAGES and is_installed(language)
    return language_of(new_text_config("characters", language, None if has_rules else ()))


def _parts(text: str, span: Span, spoken: str) -> list[_Unit]:
    """Chinese and Japanese have no spaces, so a clip may end after any of their characters."""
    if not _UNSPACED.search(text, *span):
        return [_Unit(span, spoken)]
    return [
        _Unit(part.span(), part[0] * (LETTERS_A_CHARACTER if part[1] else 1))
        for part in _UNSPACED_OR_REST.finditer(text, *span)
    ]


def _units(text: str, reader: Language) -> list[_Unit]:
    words = (event for event in reader.scan_whole(text) if isinstance(event, Word))
    units = (
        _Unit(part.span, "".join(filter(str.isalnum, part.letters.casefold())))
        for span, own in groupby(words, lambda word: word.span)
        for part in _parts(text, span, "".join(word.text for word in own))
    )
    return [unit for unit in units if unit.letters]


def _lacks_words(heard: list[str], written: list[str]) -> bool:
    """Whether one has words that the other has not. A name that is spelt otherwise does no harm."""
    differences = groupby(Levenshtein.opcodes(heard, written), lambda step: step.tag != "equal")
    for steps in (list(own) for differs, own in differences if differs):
        one = heard[steps[0].src_start : steps[-1].src_end]
        other = written[steps[0].dest_start : steps[-1].dest_end]
        letters = "".join(one), "".join(other)
        if abs(len(letters[0]) - len(letters[1])) > MOST_MISSING_LETTERS:
            return True
        if not (one and other) and len(one + other) > 1:
            return True
        if min(len(one), len(other)) > 2 and fuzz.ratio(*letters) < 45:
            return True
    return False


class TranscriptFinder:
    def __init__(self, text: str, reader: Language) -> None:
        self._text, self._reader, self._units = text, reader, _units(text, reader)
        self._letters = "".join(unit.letters for unit in self._units)
        self._offsets = [0, *accumulate(len(unit.letters) for unit in self._units)]
        self._written_letters = sum(map(str.isalpha, text))
        self._next = 0  # the unit after the last that was found

    def __len__(self) -> int:
        """In letters, as they are written."""
        return self._written_letters

    def _is_break(self, place: int) -> bool:
        """Whether there is punctuation before that unit."""
        if place in (0, len(self._units)):
            return True
        before, after = self._units[place - 1 : place + 1]
        return bool(_BREAK.search(self._text, before.span[1] - 1, after.span[0]))

    def _best_ends(self, letters: str, start: int, end: int) -> tuple[float, int, int]:
        """The cost and the range of the units that fit best around those letters' offsets."""

        def around(offset: int) -> range:
            place = bisect_left(self._offsets, offset)
            return range(
                max(0, place - SLACK_WORDS - 1), min(len(self._offsets), place + SLACK_WORDS + 1)
            )

        def cost(first: int, last: int) -> float:
            written = self._letters[self._offsets[first] : self._offsets[last]]
            unmarked = (first != self._next and not self._is_break(first)) + (
                not self._is_break(last)
            )
            return Levenshtein.distance(letters, written) + UNMARKED_EDGE_COST * unmarked

        ends = product(around(start), around(end))
        return min(((cost(a, b), a, b) for a, b in ends if a < b), default=(0, 0, 0))

    def _search(self, heard: list[str], low: int, high: int) -> range | None:
        letters = "".join(heard)
        found = fuzz.partial_ratio_alignment(
            letters, self._letters[low:high], score_cutoff=LEAST_SIMILARITY
        )
        if not found:
            return None
        _, first, last = self._best_ends(letters, low + found.dest_start, low + found.dest_end)
        written = [unit.letters for unit in self._units[first:last]]
        is_alike = Levenshtein.normalized_distance(letters, "".join(written)) <= MOST_EDITS
        return range(first, last) if is_alike and not _lacks_words(heard, written) else None

    def _written(self, found: range) -> str:
        start, end = self._units[found[0]].span[0], self._units[found[-1]].span[1]
        closing = _CLOSING.match(self._text, end)
        return " ".join(self._text[start : closing.end() if closing else end].split())

    def find(self, text: str) -> str | None:
        """The transcript's words for what was heard, as it writes them."""
        heard = [unit.letters for unit in _units(text, self._reader)]
        count, here = sum(map(len, heard)), self._offsets[self._next]
        reaches = [(here, here + count + MOST_MISSING_LETTERS)]
        if count >= FEWEST_LETTERS_TO_SEARCH:
            reaches += [(max(0, here - NEAR_LETTERS), here + NEAR_LETTERS), (0, len(self._letters))]
        for low, high in reaches if heard else ():
            if found := self._search(heard, low, high):
                self._next = found.stop
                return self._written(found)
        return None
