"""What Japanese and Mandarin share: no blanks, so words are found in the whole sentence."""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from melserve.models.text.imported.matching import owners
from melserve.models.text.language import Language, Override, Portion
from melserve.models.text.notices import quote, warn, warn_unspoken
from melserve.models.text.words import PARAGRAPH_PAUSE, SENTENCE_PAUSE, Gap, Phones, Word

LONGEST_ENTRY = 16  # characters of a lexicon's key that are looked for within a run of them

_FORMS = {".": ".。．｡", "?": "?？", "!": "!！", ",": ",，、､", ";": ";；", ":": ":："}
_MARKS = {form: mark for mark, forms in _FORMS.items() for form in forms}
_UNIT = re.compile(
    r"\n\s*\n"
    r"|\d{1,30}(?:,\d{3}(?!\d)){0,9}(?:\.\d{1,30})?[%％年]?"
    r"|[A-Za-z]{1,40}"
    rf"|[{''.join(_MARKS)}]{{1,8}}[」』”’）)】》]{{0,3}}"
    r"|\S[\u0300-\u036f\u3099\u309a\uff9e\uff9f]?"
)
_WITHIN_WORD = re.compile(r"(?<=[A-Za-z])[A-Za-z]|(?<=\d)\d")


class Segment(NamedTuple):
    """A word as the analyser found it, or what lies between two."""

    written: str
    symbols: Phones
    is_spoken: bool = True


def is_punctuation(text: str) -> bool:
    return all(unicodedata.category(character)[0] in "PZ" for character in text)


def _entry_at(override: Override, text: str, start: int) -> tuple[list[Word], int] | None:
    """A lexicon matches only whole words, so it is shown each length that a word could have."""
    if given := override(text, start):
        return given
    for end in range(min(len(text), start + LONGEST_ENTRY), start, -1):
        if not _WITHIN_WORD.match(text, end) and (given := override(text[start:end], 0)):
            for word in given[0]:
                word.span = (start, start + given[1])
            return given[0], start + given[1]
    return None


class Unspaced(Language):
    """The scan gives a `Word` for each character, number or mark, and `pronounce` joins them."""

    is_unspaced = True

    @abstractmethod
    def analyse(self, sentence: str) -> Iterable[Segment]: ...

    def normalise(self, unit: str) -> str:
        """What the analyser is to read for a character or a number."""
        return unit

    def scan(self, portion: Portion, warnings: list[str]) -> tuple[list[Word | Gap], int]:
        text, place, stop, horizon, override = portion[:5]
        events: list[Word | Gap] = []
        while found := _UNIT.search(text, place):
            given = _entry_at(override, text, found.start()) if override else None
            place = given[1] if given else found.end()
            if found.start() >= stop or place > horizon:
                return events, found.start()
            if given:
                events += given[0]
            elif found[0].isspace():
                events.append(Gap("", PARAGRAPH_PAUSE))
            elif not found[0].isprintable():
                warn_unspoken(warnings, found[0])
            else:
                events.append(Word(found[0], found.span()))
                if mark := _MARKS.get(found[0][0]):
                    events.append(Gap(mark, SENTENCE_PAUSE if mark in ".?!" else 0.0))
        return events, len(text)

    def _parts(self, units: list[Word]) -> list[str]:
        parts = [self.normalise(unit.text) for unit in units]
        for index, unit in enumerate(units[1:]):
            if all(own.isascii() and own.isalnum() for own in (parts[index][-1:], unit.text[0])):
                parts[index] += " "
        return parts

    def pronounce(self, words: list[Word], warnings: list[str]) -> list[Word]:
        parts = self._parts(words)
        segments = list(self.analyse("".join(parts)))
        texts = [unicodedata.normalize("NFKC", segment.written) for segment in segments]
        compared = [unicodedata.normalize("NFKC", part) for part in parts]
        found = iter(owners(compared, "".join(texts)))
        spoken: list[Word] = []
        opening: Phones = ()  # such as a quotation mark ahead of the first word
        for segment, text in zip(segments, texts, strict=True):
            if not (units := [words[index] for index in islice(found, len(text))]):
                continue
            if segment.is_spoken and segment.symbols:
                span = (units[0].span[0], units[-1].span[1])
                phones = segment.symbols if spoken else opening + segment.symbols
                spoken.append(Word(text, span, phones=phones, prosody=units[0].prosody))
                if not all(map(self.tokenizer.knows, segment.symbols)):
                    warn(warnings, f"The voice lacks a symbol of {quote(text)}.")
                continue
            if not is_punctuation(text):
                warn_unspoken(warnings, text)
            known = tuple(filter(self.tokenizer.knows, segment.symbols))
            if spoken:
                spoken[-1].after = (spoken[-1].after or ()) + known
                spoken[-1].punctuation = units[-1].punctuation or spoken[-1].punctuation
            else:
                opening += known
        return spoken
