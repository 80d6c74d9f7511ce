"""Text in a language that has no rules here: its letters, or its phonemes, are taken as written."""

import re
import unicodedata

from melserve.models.text.en.function_words import FUNCTION_WORDS
from melserve.models.text.language import Language, Portion
from melserve.models.text.notices import warn_unspoken
from melserve.models.text.words import PARAGRAPH_PAUSE, SENTENCE_PAUSE, Gap, Word

_FORMS = {".": ".。।॥۔։።…", "?": "?？؟", "!": "!！", ",": ",，、،", ";": ";；؛", ":": ":："}
_MARKS = {form: mark for mark, forms in _FORMS.items() for form in forms}
_UNSAID = '"„“”‚‘«»‹›()[]{}「」『』¿¡—–*_/|-\u200b'
# Those of them that here are neither punctuation nor emphasis.
_SIGN = re.compile(r"/|(?<!\w)[-–](?=\d)|(?<=\w)\*(?=\w)|(?<=\w )\*(?= )")
_APART = re.escape("".join(_MARKS) + _UNSAID)
BRACED = re.compile(r"\{([^{}]{1,2000})\}")
_TOKEN = re.compile(rf"{BRACED.pattern}|([^\s{_APART}]+)|\n\s*\n|\S")


class Verbatim(Language):
    """A word's `phones` are its symbols: each character, or what blanks separate within braces."""

    function_words = FUNCTION_WORDS  # stored voices cut their long sentences at these

    def scan(self, portion: Portion, warnings: list[str]) -> tuple[list[Word | Gap], int]:
        text, place, stop, horizon, override = portion[:5]
        events: list[Word | Gap] = []
        while found := _TOKEN.search(text, place):
            given = override(text, found.start()) if override else None
            place = given[1] if given else found.end()
            if found.start() >= stop or place > horizon:
                return events, found.start()
            events += given[0] if given else self._read(found, warnings)
        return events, len(text)

    def _read(self, found: re.Match[str], warnings: list[str]) -> list[Word | Gap]:
        phonemes = self.config.kind == "phonemes"
        written = unicodedata.normalize("NFC", found[1] or found[2] or "").replace("’", "'")
        if found[1] and not phonemes:
            warn_unspoken(warnings, found[0])
        elif written.strip("' "):
            symbols = written.split() if found[1] else written if phonemes else written.lower()
            return [Word(written, found.span(), phones=tuple(symbols))]
        elif mark := _MARKS.get(found[0]):
            return [Gap(mark, SENTENCE_PAUSE if mark in ".?!" else 0.0)]
        elif found[0].isspace():
            return [Gap("", PARAGRAPH_PAUSE)]
        elif _SIGN.match(found.string, found.start()):
            warn_unspoken(warnings, found[0])
        return []

    def pronounce(self, words: list[Word], warnings: list[str]) -> list[Word]:
        for word in words:
            for symbol in word.phones or ():
                if not self.tokenizer.knows(symbol):
                    warn_unspoken(warnings, symbol)
        return words
