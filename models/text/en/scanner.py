"""The scanner with the English rules, and the possessive that may follow any form."""

import re
from collections.abc import Sequence
from functools import cache

from melserve.models.text.en.derivation import with_s
from melserve.models.text.en.meaning import unvoiced
from melserve.models.text.en.rules import MARKDOWN_RULES, PLAIN_RULES, dates
from melserve.models.text.rule import END, Rule
from melserve.models.text.scanner import Scanner, to_words
from melserve.models.text.words import Span, Word

_POSSESSIVE = re.compile(rf"[*_`\u200b]{{0,3}}['’ʼ][sS]{END}|\(s\)")


class EnglishScanner(Scanner):
    def __init__(self, rules: Sequence[Rule]) -> None:
        super().__init__(rules, unvoiced)

    def words_of(self, reading: str, span: Span) -> list[Word]:
        words = to_words(reading, span)
        for word in words:
            if word.is_letter and word.text[1:]:  # a plural, as in "CPUs"
                word.text = word.text[0] + "'s"
        return words

    def take_suffix(self, text: str, words: list[Word], span: Span) -> int:
        if not (possessive := _POSSESSIVE.match(text, span[1])):
            return span[1]
        words[-1].text += "'s"
        words[-1].phones = words[-1].phones and with_s(words[-1].phones)
        for word in words:
            word.span = (span[0], possessive.end())
        return possessive.end()


@cache
def scanner_for(markdown: bool, day_first: bool) -> EnglishScanner:
    rules = MARKDOWN_RULES if markdown else PLAIN_RULES
    return EnglishScanner((dates.day_first, *rules) if day_first else rules)
