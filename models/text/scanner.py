"""One pass from written text to spoken words and the gaps between them."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from melserve.models.text.language import Override, Portion
from melserve.models.text.notices import left_out, warn, warn_unspoken
from melserve.models.text.rule import LeftOut, Markup, Reading, Rule
from melserve.models.text.words import Gap, Span, Word

# Given a form and its reading: the characters that carry meaning, and that no word stands for.
Unvoiced = Callable[[str, str], str]

_BLANKS = re.compile(r"[^\S\n\r\u2029\f]*+")


class Scanner:
    def __init__(self, rules: Sequence[Rule], unvoiced: Unvoiced) -> None:
        self._rules_for = lru_cache(maxsize=1024)(
            lambda character: [rule for rule in rules if rule.first.match(character)]
        )
        self._unvoiced = unvoiced

    def scan(self, portion: Portion, warnings: list[str]) -> tuple[list[Word | Gap], int]:
        text, start, stop, horizon, override = portion[:5]
        events: list[Word | Gap] = []
        while (start := _skip_blanks(text, start)) < stop:
            given = override(text, start) if override else None
            reading, end = ("", given[1]) if given else self._read(text, start)
            if end > horizon:
                break
            words = given[0] if given else []
            if not given:
                gap, spoken = self._accounted(text[start:end], reading, warnings)
                events += [gap] if gap else []
                words = self.words_of(spoken, (start, end))
                if override:
                    words = [new for word in words for new in _overridden(word, override)]
            if words:
                end = self.take_suffix(text, words, (start, end))
            events += words
            start = end
        return events, start

    def _read(self, text: str, start: int) -> tuple[Reading, int]:
        for rule in self._rules_for(text[start]):
            match = rule.pattern.match(text, start)
            if match and (reading := rule.read(match)) is not None:
                return reading, match.end()
        raise AssertionError("the last rule matches any character")

    def _accounted(
        self, written: str, reading: Reading, warnings: list[str]
    ) -> tuple[Gap | None, str]:
        """Every reading passes here. What is neither said nor shown to be markup is named."""
        if isinstance(reading, Markup):
            return reading.gap, ""
        if isinstance(reading, LeftOut):
            warn(warnings, left_out(written, reading.what))
            return None, ""
        spoken = reading if isinstance(reading, str) else ""
        if not (spoken and written.isalpha()) and (lost := self._unvoiced(written, spoken)):
            warn_unspoken(warnings, lost)
        return reading if isinstance(reading, Gap) else None, spoken

    def words_of(self, reading: str, span: Span) -> list[Word]:
        return to_words(reading, span)

    def take_suffix(self, text: str, words: list[Word], span: Span) -> int:
        """Adds to a form's words an ending that follows it, and returns where they end."""
        return span[1]


def to_words(reading: str, span: Span) -> list[Word]:
    words = []
    for spoken in reading.split():
        text = spoken.rstrip(",")
        is_letter = text[1:2] == "."
        if is_letter:
            text = text[0] + text[2:]
        words.append(Word(text, span, "," if spoken[-1] == "," else "", is_letter=is_letter))
    return words


def _overridden(word: Word, override: Override) -> list[Word]:
    """Applies a lexicon to a word that a rule gave, such as a part of an address."""
    given = None if word.is_letter else override(word.text, 0)
    if not given or given[1] < len(word.text):
        return [word]
    words = given[0]
    for new in words:
        new.span = word.span
    words[-1].punctuation = word.punctuation
    return words


def _skip_blanks(text: str, start: int) -> int:
    blanks = _BLANKS.match(text, start)
    return blanks.end() if blanks else start
