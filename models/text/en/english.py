"""English behind the interface of a language."""

from collections.abc import Sequence
from string import ascii_lowercase

from melserve.models.text.en import latex, phonetics, say_as
from melserve.models.text.en.arpabet import FROM_IPA, PHONES, is_vowel
from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.en.function_words import FUNCTION_WORDS
from melserve.models.text.en.homographs import homographs
from melserve.models.text.en.letter_to_sound import letter_to_sound
from melserve.models.text.en.pronunciation import pronounce, written_as_said
from melserve.models.text.en.questions import asks_yes_or_no, last_accented
from melserve.models.text.en.scanner import scanner_for
from melserve.models.text.language import Language, Portion
from melserve.models.text.markup.values import UnsupportedError
from melserve.models.text.notices import quote
from melserve.models.text.tokens import TextConfig, TokenKind
from melserve.models.text.verbatim import BRACED
from melserve.models.text.words import Gap, Phones, Word

_MONTH_FIRST = ("", "en", "en-us", "en-ca", "en-ph")
_TO_IPA = {phone: ipa.replace("\u0361", "") for ipa, phone in FROM_IPA.items()} | {
    "AH1": "ˈʌ",
    "AH2": "ˌʌ",
}
_ALPHABETS = {
    "ipa": phonetics.parse_ipa,
    "x-sampa": phonetics.parse_x_sampa,
    "sapi": phonetics.parse_sapi,
} | dict.fromkeys(("arpabet", "cmu", "cmu-arpabet", "x-arpabet", "x-cmu"), phonetics.parse_arpabet)


def _braced_word(text: str, start: int) -> tuple[list[Word], int] | None:
    if not (found := BRACED.match(text, start)):
        return None
    phones = tuple(phone for phone in found[1].split() if phone in PHONES)
    word = Word(found[1], found.span(), phones=phones, phones_given=True)
    return ([word], found.end()) if phones else None


class English(Language):
    has_rules = True
    sample = "She thought the boy would join us, but how far are five huge zebras going?"
    function_words = FUNCTION_WORDS
    markup = latex.FORMS

    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        self._reads_phonemes = config.kind == "phonemes"
        dictionary()
        if self._reads_phonemes:
            letter_to_sound()
            homographs()

    def load(self) -> None:
        latex.to_plain("x")  # pylatexenc imports its macro tables on first use

    @classmethod
    def sounds(cls, kind: TokenKind, language: str) -> Sequence[str]:
        return PHONES if kind == "phonemes" else (*ascii_lowercase, "'")

    def scan(self, portion: Portion, warnings: list[str]) -> tuple[list[Word | Gap], int]:
        scanner = scanner_for(portion.is_markdown, portion.tag not in _MONTH_FIRST)
        return scanner.scan(portion, warnings)

    def scan_transcript(self, text: str) -> list[Word | Gap]:
        return self.scan_whole(text, _braced_word if self._reads_phonemes else None)

    def pronounce(self, words: list[Word], warnings: list[str]) -> list[Word]:
        if not self._reads_phonemes:
            return [part for word in words for part in written_as_said(word)]
        pronounce(words, warnings)
        return words

    def say_as(self, kind: str, layout: str, text: str) -> list[Word]:
        return scanner_for(False, False).words_of(say_as.read(kind, layout, text) or "", (0, 0))

    def parse_phonemes(self, alphabet: str, written: str) -> Phones:
        if alphabet not in _ALPHABETS:
            raise UnsupportedError("alphabet must be ipa, x-sampa, sapi or arpabet")
        return _ALPHABETS[alphabet](written)

    def parse_notation(self, written: str) -> Phones | None:
        return phonetics.parse_notation(written)

    def phones_in_role(self, word: str, role: str) -> Phones | None:
        readings, tag = dictionary().readings(word.lower()), role.rpartition(":")[2]
        if tag.startswith("SENSE") or (readings and tag not in {*readings, "DEFAULT"}):
            raise UnsupportedError(f"the role {quote(role)} of {quote(word)} is not known")
        return readings.get(tag)

    def is_word(self, lower_case: str) -> bool:
        return lower_case in dictionary()

    def rising_word(self, words: Sequence[Word]) -> int | None:
        return last_accented(words) if asks_yes_or_no(words) else None

    def ipa_of(self, symbol: str) -> str:
        return _TO_IPA.get(symbol, symbol)

    def is_vowel(self, symbol: str) -> bool:
        return is_vowel(symbol)

    def is_stressed(self, symbol: str) -> bool:
        return symbol.endswith("1")
