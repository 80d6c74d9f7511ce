"""All that the shared code asks of a language.

A text is scanned into words and gaps, the shared code gathers those into sentences, each sentence
is pronounced, and each part of it that fits the voice is encoded. Only `scan` has no default.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from melserve.models.text.markup.form import Form
from melserve.models.text.markup.values import UnsupportedError
from melserve.models.text.tokens import TextConfig, Tokenizer, TokenKind
from melserve.models.text.words import Gap, Phones, Piece, Word

# Given a text and a position: the words that a lexicon has for what starts there, and its end.
Override = Callable[[str, int], tuple[list[Word], int] | None]


class Portion(NamedTuple):
    """The forms of a text that start in `start:stop` and end by `horizon`."""

    text: str
    start: int
    stop: int
    horizon: int
    override: Override | None = None  # its words go ahead of the language's own reading
    is_markdown: bool = False
    tag: str = ""  # the xml:lang that SSML has set here, in lower case

    @classmethod
    def whole(cls, text: str, override: Override | None = None) -> Self:
        return cls(text, 0, len(text), len(text), override)


class FunctionWords(NamedTuple):
    """A long sentence is best cut ahead of a conjunction or a preposition, and after none."""

    conjunctions: frozenset[str] = frozenset()
    prepositions: frozenset[str] = frozenset()
    determiners: frozenset[str] = frozenset()


class Language(ABC):
    """The reader of one voice. It holds no state of a request, since threads share it."""

    has_rules = False  # whether it has `say_as`, and may be the server's lexicon's language
    is_unspaced = False  # whether "。" ends a sentence, whatever follows
    sample = ""  # a sentence with most of its sounds, which a voice says as it is prepared
    sample_phones: Sequence[Phones] = ()  # or such a sentence's words, where it needs no data
    function_words = FunctionWords()
    markup: Sequence[Form] = ()  # forms that are rewritten ahead of the scan, such as LaTeX

    def __init__(self, config: TextConfig) -> None:
        """Raises VoiceError where it lacks something that it needs."""
        self.config, self.tokenizer = config, Tokenizer(config)

    def load(self) -> None:  # noqa: B027 - most have loaded it all
        """Loads now whatever would wait for the first text."""

    @classmethod
    def sounds(cls, kind: TokenKind, language: str) -> Sequence[str]:
        """The symbols of a voice that is trained from scratch."""
        return ()

    @abstractmethod
    def scan(self, portion: Portion, warnings: list[str]) -> tuple[list[Word | Gap], int]:
        """The portion's words and gaps, and where the next form starts."""

    def scan_whole(self, text: str, override: Override | None = None) -> list[Word | Gap]:
        return self.scan(Portion.whole(text, override), [])[0]

    def scan_transcript(self, text: str) -> list[Word | Gap]:
        return self.scan_whole(text)

    def pronounce(self, words: list[Word], warnings: list[str]) -> list[Word]:
        """A sentence's words, with their `phones`. They may be joined or divided."""
        return words

    def encode(self, words: Sequence[Word]) -> Piece:
        """Pronounced words as one piece. A sentence that proves too long comes again in parts."""
        return self.tokenizer.encode(words)

    # What SSML and lexicons ask for. A faulty notation raises ValueError with the cause.

    def say_as(self, kind: str, layout: str, text: str) -> list[Word] | str:
        """Words, or a text to scan in its place; if empty, its own text is read as any other.

        `kind` is the first of its names in `markup/say_as.py`.
        """
        raise UnsupportedError("this voice has no rules for it")

    def parse_phonemes(self, alphabet: str, written: str) -> Phones:
        raise UnsupportedError("this voice knows no phonetic alphabet")

    def parse_notation(self, written: str) -> Phones | None:
        """A lexicon's pronunciation; None for a respelling."""
        return None

    def phones_in_role(self, word: str, role: str) -> Phones | None:
        """A word as a given part of speech. None if it has only one sound."""
        raise UnsupportedError("this voice knows no parts of speech")

    def is_word(self, lower_case: str) -> bool:
        return False

    # Intonation

    def rising_word(self, words: Sequence[Word]) -> int | None:
        """In a yes-or-no question, the index of the word that the final rise starts on."""
        return None

    def ipa_of(self, symbol: str) -> str:
        """With its stress. Training for another language starts each sound from a like one."""
        return symbol

    def is_vowel(self, symbol: str) -> bool:
        return False

    def is_stressed(self, symbol: str) -> bool:
        return False
