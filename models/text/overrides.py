"""Finds a lexicon's entries in a text."""

import re
import unicodedata
from collections.abc import Mapping

from melserve.models.errors import InputError
from melserve.models.text.language import Language
from melserve.models.text.notices import quote
from melserve.models.text.words import Word

MAX_KEY_LENGTH = 100
MAX_PRONUNCIATION_LENGTH = 300
NEEDS_PHONEMES = "this voice reads characters and cannot apply phonemes; give a respelling"

_HEAD = re.compile(r"[^\W\d_]{1,100}|.", re.DOTALL)
_INSIDE_WORD = re.compile(
    r"(?<=[^\W\d_])(?:[^\W\d_]|[\u0300-\u036f]|['’](?![sS]\b)\w)|(?<=\d)[.,]?\d"
)
_SYLLABLES = re.compile(r"(?<!\S)(?=\S*[a-z])[A-Za-z]+(?:-[A-Za-z]+)+")


def parse_entry(key: str, pronunciation: str, language: Language) -> list[Word]:
    """The words to say for `key`. Raises ValueError with the cause."""
    key, pronunciation = key.strip(), pronunciation.strip()
    if not 0 < len(key) <= MAX_KEY_LENGTH or not key.isprintable():
        raise ValueError(f"the word must have 1 to {MAX_KEY_LENGTH} printable characters")
    if not 0 < len(pronunciation) <= MAX_PRONUNCIATION_LENGTH:
        raise ValueError(f"the pronunciation must have 1 to {MAX_PRONUNCIATION_LENGTH} characters")
    if phones := language.parse_notation(pronunciation):
        return [Word(key, (0, 0), phones=phones, phones_given=True)]
    # The capitals of "koo-ber-NET-eez" show stress; they are no initialism.
    respelling = _SYLLABLES.sub(lambda found: found[0].lower(), pronunciation)
    words = [event for event in language.scan_whole(respelling) if isinstance(event, Word)]
    if not words:
        raise ValueError("the respelling has nothing to speak")
    return words


class Overrides:
    """Entries match whole words and phrases, the longest first."""

    def __init__(self, lexicon: Mapping[str, str], language: Language) -> None:
        self._language = language
        # An entry is kept as it was given, since its words may take fifty times the memory.
        self._exact: dict[str, tuple[str, str]] = {}
        self._any_case: dict[str, tuple[str, str]] = {}
        self.longest_dotted_phrase = 0  # in words, of those that seem to end a sentence midway
        self._lengths: dict[str, set[int]] = {}
        self.unusable: list[str] = []  # phonetic entries, where the voice reads characters
        for key, pronunciation in lexicon.items():
            try:
                words = parse_entry(key, pronunciation, language)
            except ValueError as error:
                raise InputError(f"Lexicon entry {quote(key)}: {error}.", "lexicon") from None
            if words[0].phones_given and language.config.kind != "phonemes":
                self.unusable.append(key)
            else:
                for form in ("NFC", "NFD"):  # an accent may be part of its letter or follow it
                    self._add(
                        _straight(unicodedata.normalize(form, key.strip())), (key, pronunciation)
                    )

    def _add(self, key: str, entry: tuple[str, str]) -> None:
        self._exact[key] = entry
        # An entry for "US" must leave "us" alone.
        is_acronym = key.isupper() and len(key) <= 4 and self._language.is_word(key.lower())
        if key.islower() or not (is_acronym or key.lower() in self._any_case):
            self._any_case[key.lower()] = entry
        if re.search(r"[^\w\s,]\s", key):
            self.longest_dotted_phrase = max(self.longest_dotted_phrase, len(key.split()))
        self._lengths.setdefault(_head(key, 0), set()).add(len(key))

    def at(self, text: str, start: int) -> tuple[list[Word], int] | None:
        """The words for the entry that starts here, and where it ends."""
        for length in sorted(self._lengths.get(_head(text, start), ()), reverse=True):
            written, end = _straight(text[start : start + length]), start + length
            entry = self._exact.get(written) or self._any_case.get(written.lower())
            if entry and end <= len(text) and not _INSIDE_WORD.match(text, end):
                found = parse_entry(*entry, self._language)
                for word in found:
                    word.span = (start, end)
                if found[0].phones_given:
                    found[0].text = written
                return found, end
        return None


def _head(text: str, start: int) -> str:
    head = _HEAD.match(text, start)
    return _straight(head[0].lower()) if head else ""


def _straight(text: str) -> str:
    return text.replace("’", "'")
