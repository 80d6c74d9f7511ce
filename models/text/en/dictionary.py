"""The pronouncing dictionary of the `gruut-lang-en` package, and our own lists ahead of it."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from gruut_lang_en import get_lang_dir

from melserve.models.text.en.arpabet import Phones, from_dictionary_ipa
from melserve.models.text.en.tables import TABLES, read_table

DATA_FOLDER = Path(get_lang_dir())
OWN_TABLES = ("words", *sorted(f"names/{path.stem}" for path in TABLES.glob("names/*.tsv")))


def query(statement: str) -> list[Any]:
    address = f"{(DATA_FOLDER / 'lexicon.db').as_uri()}?immutable=1"
    with closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute(statement).fetchall()


class Dictionary:
    """Lower-case word to stressed ARPAbet, held in memory so that any thread can read it."""

    def __init__(self) -> None:
        rows = query("SELECT pron_order, word, phonemes, role FROM word_phonemes")
        # Sorted here: SQLite would need a temporary file, which a read-only root lacks.
        rows = [row[1:] for row in sorted(rows, key=lambda row: -row[0])]
        self._usual: dict[str, str] = {word: ipa for word, ipa, _ in rows}
        self._by_role: dict[str, dict[str, str]] = {}
        for word, ipa, role in rows:
            if role:
                self._by_role.setdefault(word, {})[role.removeprefix("gruut:")] = ipa
        self._added = {word: phones for table in OWN_TABLES for word, phones in read_table(table)}

    def __contains__(self, word: str) -> bool:
        return word in self._usual or word in self._added

    def is_added(self, word: str) -> bool:
        """Whether the word is in this project's own lists."""
        return word in self._added

    def lookup(self, word: str) -> Phones | None:
        if phones := self._added.get(word):
            return tuple(phones.split())
        ipa = self._usual.get(word)
        return None if ipa is None else from_dictionary_ipa(ipa)

    def readings(self, word: str) -> dict[str, Phones]:
        """A homograph's pronunciations by part of speech; empty for any other word."""
        by_role = self._by_role.get(word, {})
        if len(by_role) < 2 or word == "a":
            return {}
        return {role: from_dictionary_ipa(ipa) for role, ipa in by_role.items()}


@cache
def dictionary() -> Dictionary:
    return Dictionary()
