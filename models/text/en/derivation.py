"""Pronounces a word that is built from dictionary words: inflected, prefixed or compound."""

import re
from collections.abc import Iterator

from melserve.models.text.en.arpabet import Phones, without_main_stress
from melserve.models.text.en.dictionary import dictionary

_VOICELESS = {"P", "T", "K", "F", "TH", "S", "SH", "CH"}
_SIBILANTS = {"S", "Z", "SH", "ZH", "CH", "JH"}
_SUFFIXES = {
    "ing": "IH0 NG", "er": "ER0", "est": "AH0 S T", "able": "AH0 B AH0 L", "ly": "L IY0",
    "ness": "N AH0 S", "less": "L AH0 S", "ful": "F AH0 L", "ment": "M AH0 N T", "ish": "IH0 SH",
    "ize": "AY2 Z", "ism": "IH2 Z AH0 M", "ist": "IH0 S T", "'ll": "AH0 L", "'d": "D",
    "'ve": "AH0 V", "'re": "ER0",
}  # fmt: skip
_PREFIXES = {
    "un": "AH0 N", "re": "R IY0", "pre": "P R IY2", "non": "N AA2 N", "mis": "M IH0 S",
    "dis": "D IH0 S", "de": "D IY0", "sub": "S AH2 B", "multi": "M AH2 L T IY0",
    "milli": "M IH2 L IH0", "kilo": "K IH2 L OW0", "giga": "G IH2 G AH0", "tera": "T EH2 R AH0",
    "peta": "P EH2 T AH0", "nano": "N AE2 N OW0", "bio": "B AY2 OW0",
}  # fmt: skip
_AMERICAN = [
    (re.compile(british), american)
    for british, american in (
        (r"(?<=\w\w)our", "or"),
        (r"(?<=\w\w[iy])s(?=e|ing|ation)", "z"),
        (r"(?<=[tb])re(?=s?$)", "er"),
        (r"(?<=\w\w)ence", "ense"),
        (r"(?<=\w)[ao]e(?=\w\w)", "e"),
    )
]
_MIN_STEM = 3
_MIN_COMPOUND_PART = 4  # shorter parts are mostly chance


def with_s(phones: Phones) -> Phones:
    """The plural or possessive."""
    if phones[-1] in _SIBILANTS:
        return (*phones, "IH0", "Z")
    return (*phones, "S" if phones[-1] in _VOICELESS else "Z")


def _with_ed(phones: Phones) -> Phones:
    if phones[-1] in ("T", "D"):
        return (*phones, "IH0", "D")
    return (*phones, "T" if phones[-1] in _VOICELESS else "D")


def derive(word: str, depth: int = 2) -> Phones | None:
    """`depth` is the most steps back to the dictionary; fewer are preferred."""
    if phones := dictionary().lookup(word):
        return phones
    for steps in range(depth):
        if phones := next(_derivations(word, steps), None):
            return phones
    return None


def _derivations(word: str, depth: int) -> Iterator[Phones]:
    for british, american in _AMERICAN:
        if british.search(word) and (phones := derive(british.sub(american, word), depth)):
            yield phones
    if word.endswith("in") and (phones := dictionary().lookup(word + "g")):  # runnin'
        yield (*phones[:-1], "N")
    for suffix in ("s", "es", "ed", *_SUFFIXES):
        for stem in _stems(word, suffix):
            if phones := derive(stem, depth):
                yield _with_suffix(phones, suffix)
    for prefix, sounds in _PREFIXES.items():
        stem = word.removeprefix(prefix)
        if _MIN_STEM < len(stem) < len(word) and (phones := derive(stem, depth)):
            yield (*sounds.split(), *phones)
    if depth == 0:
        cuts = range(_MIN_COMPOUND_PART, len(word) - _MIN_COMPOUND_PART + 1)
        for cut in sorted(cuts, key=lambda cut: abs(2 * cut - len(word))):
            if word[:cut] in dictionary() and (tail := dictionary().lookup(word[cut:])):
                yield (*(dictionary().lookup(word[:cut]) or ()), *without_main_stress(tail))


def _stems(word: str, suffix: str) -> list[str]:
    stem = word.removesuffix(suffix)
    if not _MIN_STEM <= len(stem) < len(word):
        return []
    if stem[-1] == "i" and suffix != "s":
        return [stem[:-1] + "y", stem]
    if suffix[0] not in "aei":
        return [stem]
    return [stem, stem[:-1]] if stem[-1] == stem[-2] else [stem + "e", stem]


def _with_suffix(phones: Phones, suffix: str) -> Phones:
    if suffix in ("s", "es"):
        return with_s(phones)
    if suffix == "ed":
        return _with_ed(phones)
    sounds = _SUFFIXES[suffix].split()
    return (*phones, *sounds[phones[-1] == sounds[0] :])
