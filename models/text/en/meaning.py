"""Checks a reading against what was written, so that no rule can lose a sign or a number unseen.

Punctuation has no sound of its own. Any other character needs a word that can stand for it.
"""

import re
import unicodedata
from collections import defaultdict
from functools import lru_cache

from melserve.models.text.en import numbers
from melserve.models.text.en.tables import read_table
from melserve.models.text.punctuation import without_punctuation

_NUMBER_WORDS = {
    form
    for number in (*range(100), 100, 10**3, 10**6, 10**9, 10**12)
    for word in (*numbers.cardinal(number).split(), numbers.ordinal(number).split()[-1])
    for form in (word, numbers.plural(word))
} | {"half", "halves", "quarter", "quarters", "square", "squared", "cubic", "cubed"}


def _voices() -> dict[str, set[str]]:
    """For each sign, the words that may stand for it."""
    voices: dict[str, set[str]] = defaultdict(set)
    for table in ("signs", "units", "currencies", "abbreviations"):
        for forms, *names in read_table(table):
            words = _words(" ".join(names))
            for sign in re.findall(r"[^\w\s]|_", forms):
                voices[sign] |= words | {word + "s" for word in words}
    return dict(voices)


def _words(reading: str) -> set[str]:
    return set(re.findall(r"[a-z]+", reading.lower()))


_VOICES = _voices()


@lru_cache(maxsize=4096)
def unvoiced(written: str, reading: str) -> str:
    """The characters that carry meaning, and that nothing in the reading stands for."""
    words = _words(reading)

    def is_voiced(character: str) -> bool:
        if character.isnumeric() and not words.isdisjoint(_NUMBER_WORDS):
            return True
        if character.isalpha():
            return bool(words)
        return not words.isdisjoint(_VOICES.get(character) or _words(name_of(character)))

    return "".join(sign for sign in without_punctuation(written) if not is_voiced(sign))


def name_of(character: str) -> str:
    return re.sub("[^a-z]", " ", unicodedata.name(character, "").lower())
