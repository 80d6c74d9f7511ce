"""Reads a lexicon file: JSON, or a word and its pronunciation on each line."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from melserve.models.errors import MelserveError
from melserve.models.text.language import Language
from melserve.models.text.lexicon_lines import LexiconEntry, parse_lexicon_lines
from melserve.models.text.notices import quote
from melserve.models.text.overrides import parse_entry
from melserve.models.text.registry import LANGUAGES, language_code, language_of
from melserve.models.text.tokens import TextConfig
from melserve.models.text_files import read_text_file

_JSON_START = re.compile(r"(?:\s|(?:#|//).*)*+[{\[]")


def read_lexicon(path: Path, voices: Iterable[TextConfig]) -> dict[str, str]:
    """Each entry is checked in the language that it is for."""
    text = read_text_file(path)
    try:
        entries = (
            _json_entries(text) if _JSON_START.match(text) else parse_lexicon_lines(text, path)
        )
        return _checked(entries, Routes(voices))
    except (ValueError, csv.Error) as error:
        raise MelserveError(f"Lexicon {path}: {error}.") from None


class Routes:
    """Which voices an entry is for. A word written as "de:SQL" is for those of that language.

    Any other is for the language of the first voice that has rules, since a respelling seldom
    suits two languages.
    """

    def __init__(self, voices: Iterable[TextConfig]) -> None:
        self._named: dict[str, list[Language]] = {code: [] for code in LANGUAGES}
        self._usual: list[Language] = []
        for language in map(language_of, voices):
            same = self._named.setdefault(language_code(language.config.language), [])
            same.append(language)
            if language.has_rules and (not self._usual or self._usual[0] in same):
                self._usual.append(language)

    def of(self, key: str) -> tuple[str, list[Language]]:
        code, colon, word = key.partition(":")
        return (word, self._named[code]) if colon and code in self._named else (key, self._usual)

    def entries(self, lexicon: Mapping[str, str], voice: TextConfig) -> dict[str, str]:
        own, routed = language_of(voice), zip(map(self.of, lexicon), lexicon.values(), strict=True)
        return {word: said for (word, languages), said in routed if own in languages}


def _checked(entries: Iterator[LexiconEntry], routes: Routes) -> dict[str, str]:
    lexicon: dict[str, str] = {}
    for place, word, pronunciation in entries:
        word, pronunciation = " ".join(word.split()), " ".join(pronunciation.split())
        try:
            key, languages = routes.of(word)
            for language in languages[:1]:
                parse_entry(key, pronunciation, language)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
        if lexicon.setdefault(word, pronunciation) != pronunciation:
            raise ValueError(f"{place}: {quote(word)} already has another pronunciation; keep one")
    if not lexicon:
        raise ValueError("it has no entries")
    return lexicon


def _json_entries(text: str) -> Iterator[LexiconEntry]:
    try:
        pairs = json.loads(text, object_pairs_hook=tuple)  # a dict would hide repeated words
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    if not isinstance(pairs, tuple):
        raise ValueError('the JSON must be one object, as in {"word": "pronunciation"}')
    for word, pronunciation in pairs:
        if not isinstance(pronunciation, str):
            raise ValueError(f"entry {quote(word)}: the pronunciation must be a string")
        yield f"entry {quote(word)}", word, pronunciation
