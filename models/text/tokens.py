"""From pronounced words to a voice's token ids."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

from pydantic import PositiveInt, model_validator

from melserve.models.config import Config
from melserve.models.text.words import Piece, Word

TokenKind = Literal["phonemes", "characters"]
# Where the gaps go, shown as _ : slots "a_b,c.", written "a_b,_c.", spaced "a_b_,_c_."
Spacing = Literal["slots", "written", "spaced"]
GAP = " "
ENGLISH = "en"
VERBATIM = "verbatim"  # the front end that takes a text as it is written


class TextConfig(Config):
    kind: TokenKind
    symbols: tuple[str, ...]  # a symbol's place is its id
    start: str | None = None  # the symbol ahead of every piece
    max_tokens: PositiveInt = 150  # the longest trained input; longer sentences are split
    language: str = ENGLISH  # a tag such as de or pt-BR
    front_end: str = ENGLISH  # its name in `registry.py`
    front_end_version: PositiveInt = 1
    front_end_options: tuple[tuple[str, str], ...] = ()

    # Other toolkits' variants.
    end: str | None = None  # the symbol after every piece
    unknown: str | None = None  # stands for what the table lacks, which is otherwise dropped
    blank: str | None = None  # goes between all tokens, and around them
    spacing: Spacing = "slots"
    final_mark: bool = True
    # What the table calls a phone, a letter, a mark or the gap. Nothing, to drop it.
    spellings: tuple[tuple[str, str], ...] = ()
    # Words that it was trained to say otherwise than our dictionary does, with their phones.
    pronunciations: tuple[tuple[str, str], ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _name_front_end(cls, fields: Any) -> Any:
        """A voice of another language that names none was trained on its text as written."""
        if isinstance(fields, dict) and fields.get("language", ENGLISH) != ENGLISH:
            return {"front_end": VERBATIM} | fields
        return fields

    @property
    def is_verbatim(self) -> bool:
        return self.front_end == VERBATIM

    @model_validator(mode="after")
    def _check(self) -> Self:
        for symbol in (self.start, self.end, self.unknown, self.blank):
            if symbol is not None and symbol not in self.symbols:
                raise ValueError(f"the symbol table lacks {symbol!r}")
        return self


class Tokenizer:
    def __init__(self, config: TextConfig) -> None:
        self.config = config
        self._ids = {symbol: index for index, symbol in enumerate(config.symbols)}
        self._spellings, self._pronunciations = dict(config.spellings), dict(config.pronunciations)
        self._unknown = None if config.unknown is None else self._ids[config.unknown]

    def knows(self, symbol: str) -> bool:
        return symbol in self._ids

    def _special(self, symbol: str | None) -> list[int]:
        return [] if symbol is None else [self._ids[symbol]]

    def _look_up(self, symbols: Iterable[str]) -> list[int]:
        ids = []
        for symbol in symbols:
            spelt = self._spellings.get(symbol, symbol)
            if spelt and (index := self._ids.get(spelt, self._unknown)) is not None:
                ids += [index, *self._special(self.config.blank)]
        return ids

    def word_ids(self, word: Word) -> list[int]:
        spelling = word.text.lower()
        if self.config.kind == "characters" and word.phones is None:
            return self._look_up(spelling)
        is_chosen = word.phones_given or word.is_letter
        trained = None if is_chosen else self._pronunciations.get(spelling)
        return self._look_up(trained.split() if trained else word.phones or ())

    def _ids_after(self, word: Word, is_last: bool) -> list[int]:
        is_marked = self.config.final_mark or not is_last
        if word.after or (word.after is not None and not word.punctuation):
            return self._look_up(word.after) if is_marked else []
        mark = self._look_up(word.punctuation) if is_marked else []
        gap = self._look_up(GAP)
        if self.config.spacing == "slots":  # always one token, which may hold a pause
            return mark or gap
        if self.config.spacing == "spaced" and mark:
            mark = gap + mark
        return mark if is_last else mark + gap

    def encode(self, words: Sequence[Word]) -> Piece:
        tokens = self._special(self.config.start) + self._special(self.config.blank)
        ranges = []
        for count, word in enumerate(words, 1):
            first = len(tokens)
            tokens += self.word_ids(word)
            ranges.append((first, len(tokens)))
            tokens += self._ids_after(word, count == len(words))
        return Piece(list(words), tokens + self._special(self.config.end), ranges)
