"""A language that is defined by the `facts.toml` and `words.tsv` beside its module."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from melserve.models.text import ipa
from melserve.models.text.european import say_as
from melserve.models.text.european.facts import read_facts
from melserve.models.text.european.grammar import Grammar
from melserve.models.text.european.pronouncer import Pronouncer, pronouncer
from melserve.models.text.european.rules import scanners
from melserve.models.text.language import FunctionWords, Language, Portion
from melserve.models.text.markup.values import UnsupportedError
from melserve.models.text.notices import warn_guessed
from melserve.models.text.scanner import Scanner
from melserve.models.text.tables import word_set
from melserve.models.text.tokens import TextConfig, TokenKind
from melserve.models.text.words import Gap, Phones, Word

_ONLY_IN_IPA = re.compile("[\u0250-\u02bb\u02bd-\u02ffðŋθ]")


class EuropeanLanguage(Language):
    code: ClassVar[str]
    grammar: ClassVar[type[Grammar]] = Grammar
    has_rules = True

    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        facts = read_facts(self.code)
        self._words = facts.words
        lists = facts.words.conjunctions, facts.words.prepositions, facts.words.determiners
        self.function_words = FunctionWords(*map(word_set, lists))
        self.sample_phones = tuple(map(facts.sounds.inventory().parse, facts.sample.split()))

    # These wait for the first text, so that a voice that nobody asks for delays no start.

    @cached_property
    def pronouncer(self) -> Pronouncer:
        return pronouncer(self.code)

    @cached_property
    def _grammar(self) -> Grammar:
        return self.grammar(read_facts(self.code), self.code, self.config.language)

    @cached_property
    def _scanners(self) -> tuple[Scanner, Scanner]:
        return scanners(self._grammar, self.is_word)

    def load(self) -> None:
        _ = self.pronouncer, self._scanners

    @classmethod
    def sounds(cls, kind: TokenKind, language: str) -> Sequence[str]:
        sounds = read_facts(cls.code).sounds
        if kind == "characters":
            return (*sounds.alphabet, "'")
        return sounds.inventory().symbols

    def scan(self, portion: Portion, warnings: list[str]) -> tuple[list[Word | Gap], int]:
        return self._scanners[portion.is_markdown].scan(portion, warnings)

    def pronounce(self, words: list[Word], warnings: list[str]) -> list[Word]:
        for word in words if self.config.kind == "phonemes" else ():
            if word.phones:
                continue
            if word.is_letter:
                word.phones = self.pronouncer.letter(word.text)
                continue
            word.phones, is_guess = self.pronouncer.sounds(word.text.lower())
            if is_guess:
                warn_guessed(warnings, word.text.lower())
        return words

    def say_as(self, kind: str, layout: str, text: str) -> list[Word] | str:
        return say_as.read(self._grammar, kind, layout, text)

    def parse_phonemes(self, alphabet: str, written: str) -> Phones:
        if alphabet not in ("ipa", "x-sampa"):
            raise UnsupportedError("alphabet must be ipa or x-sampa")
        given = written if alphabet == "ipa" else ipa.from_x_sampa(written)
        if not (phones := self.pronouncer.inventory.parse(given, strict=True)):
            raise ValueError("the pronunciation is empty")
        is_stressed = any(map(self.is_stressed, phones))
        return phones if is_stressed else self.pronouncer.with_main_stress(phones)

    def parse_notation(self, written: str) -> Phones | None:
        is_ipa = written[0] + written[-1] == "//" or _ONLY_IN_IPA.search(written)
        return self.parse_phonemes("ipa", written) if is_ipa else None

    def is_word(self, lower_case: str) -> bool:
        return self.pronouncer.lookup(lower_case) is not None

    def rising_word(self, words: Sequence[Word]) -> int | None:
        if not words or words[-1].punctuation != "?":
            return None
        texts = [re.split("['-]", word.text.lower())[0] for word in words]
        starts = [at for at in range(len(words)) if not at or words[at - 1].punctuation]
        if self._is_open(texts, starts) or self._words.alternative in texts[1:-1]:
            return None
        index, unaccented = len(words) - 1, self._words.unaccented.split()
        while index > max(starts[-1], len(words) - 3) and texts[index] in unaccented:
            index -= 1
        return index

    def _is_open(self, texts: list[str], starts: list[int]) -> bool:
        """In "Weißt du, wo er ist?" the first clause asks; in "Anna, wo bist du?", the second."""
        asking = word_set(self._words.asking)
        passed = frozenset().union(*self.function_words) - asking
        clauses = starts[:2] if starts[1:2] == [1] else starts[:1]
        openings = [next((text for text in texts[at:] if text not in passed), "") for at in clauses]
        return not asking.isdisjoint([*openings, texts[-1]])

    def is_vowel(self, symbol: str) -> bool:
        return ipa.is_vowel(symbol)

    def is_stressed(self, symbol: str) -> bool:
        return symbol.startswith(ipa.MAIN)
