"""What Coqui's gruut and eSpeak voices share: a token for each character of a clause's IPA.

Our rules for the language spell out numbers and the like, and the other program gives the sounds.
"""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import ClassVar

from melserve.models.text.language import Language, Portion
from melserve.models.text.markup.values import UnsupportedError
from melserve.models.text.notices import warn_unspoken
from melserve.models.text.registry import language_code, language_of, new_text_config
from melserve.models.text.tokens import GAP, TextConfig
from melserve.models.text.words import Gap, Phones, Word

# Each character of a clause's IPA, blanks included, with the index of the word that it belongs to.
Transcription = list[tuple[str, int]]


def _clauses(words: list[Word]) -> Iterator[list[Word]]:
    """Coqui transcribes what lies between two marks on its own."""
    clause: list[Word] = []
    for word in words:
        if not word.phones_given:
            clause.append(word)
        if clause and (word.punctuation or word.phones_given or word is words[-1]):
            yield clause
            clause = []


class Ipa(Language):
    """The option `voice` is the other program's name for the language, and `rules` is our front
    end that scans the text, if any. `case: lower` and `hyphens: blanks` repeat the voice's cleaner.
    """

    spelling: ClassVar[dict[int, int | None]] = str.maketrans("g", "ɡ", ".")  # of its IPA

    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        options = dict(config.front_end_options)
        self.voice = options.get("voice", config.language)
        self._lowers = options.get("case") == "lower"
        self._hyphen = GAP if options.get("hyphens") == "blanks" else "-"
        rules = options.get("rules")
        self._rules = language_of(
            new_text_config("characters", rules or config.language, None if rules else ())
        )
        self.sample, self.markup = self._rules.sample, self._rules.markup
        self.function_words, self.has_rules = self._rules.function_words, self._rules.has_rules

    def load(self) -> None:
        self._rules.load()
        self.transcribe([["a"]])

    @abstractmethod
    def transcribe(self, clauses: list[list[str]]) -> list[Transcription]: ...

    def scan(self, portion: Portion, warnings: list[str]) -> tuple[list[Word | Gap], int]:
        return self._rules.scan(portion, warnings)

    def pronounce(self, words: list[Word], warnings: list[str]) -> list[Word]:
        words = [
            part
            for word in words
            for part in (self._rules.pronounce([word], []) if word.is_letter else [word])
        ]
        clauses = list(_clauses(words))
        texts = [[self._cleaned(word.text) for word in clause] for clause in clauses]
        for clause, transcription in zip(clauses, self.transcribe(texts), strict=True):
            _share_out(transcription, clause)
        spoken: list[Word] = []
        for word in words:
            if self.tokenizer.word_ids(word):
                spoken.append(word)
                continue
            warn_unspoken(warnings, word.text)
            if spoken:
                spoken[-1].punctuation = spoken[-1].punctuation or word.punctuation
        self._punctuate(spoken)
        return spoken

    def _cleaned(self, text: str) -> str:
        return (text.lower() if self._lowers else text).replace("-", self._hyphen)

    def _punctuate(self, words: list[Word]) -> None:
        """Puts back the spelling of questions and exclamations that the scan does not keep."""
        if not words or (mark := words[-1].punctuation) not in ("?", "!"):
            return
        language = language_code(self.config.language)
        if language == "fr":
            words[-1].after = (GAP, mark)
        elif language == "es":
            words[0].phones = ("¿" if mark == "?" else "¡", *(words[0].phones or ()))

    def say_as(self, kind: str, layout: str, text: str) -> list[Word] | str:
        return self._rules.say_as(kind, layout, text)

    def parse_phonemes(self, alphabet: str, written: str) -> Phones:
        """IPA in the voice's own symbols is taken as it is, and the rest as our rules read it."""
        symbols = tuple(written.strip("/ ").translate(self.spelling))
        if alphabet == "ipa" and symbols and all(map(self.tokenizer.knows, symbols)):
            return symbols
        return self._from_rules(self._rules.parse_phonemes(alphabet, written))

    def parse_notation(self, written: str) -> Phones | None:
        if len(written) > 2 and written[0] == written[-1] == "/":
            try:
                return self.parse_phonemes("ipa", written)
            except UnsupportedError:
                raise ValueError("the voice lacks a symbol of this pronunciation") from None
        return self._from_rules(self._rules.parse_notation(written) or ()) or None

    def _from_rules(self, phones: Phones) -> Phones:
        return tuple("".join(map(self._rules.ipa_of, phones)).translate(self.spelling))

    def is_word(self, lower_case: str) -> bool:
        return self._rules.is_word(lower_case)


def _share_out(transcription: Transcription, clause: list[Word]) -> None:
    """A blank belongs to the word ahead of it. Where there is none, two words run together."""
    for word in clause:
        word.phones = ()
    shares = [(at, "".join(s for s, _ in own)) for at, own in groupby(transcription, itemgetter(1))]
    for index, symbols in shares:
        clause[index].phones = tuple(symbols.strip())
        if not symbols.endswith(GAP) and index != shares[-1][0]:
            clause[index].after = ()
