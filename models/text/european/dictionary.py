"""The pronouncing dictionary and the letter-to-sound model of a `gruut-lang-*` package.

Each package has two sets. We read the one that was made with eSpeak NG, since only it marks stress
in every language.
"""

import sqlite3
import weakref
from base64 import b64decode, b64encode
from importlib.resources import files
from pathlib import Path
from threading import Lock

import numpy as np
from pycrfsuite import Tagger

_ROW_BITS = 24
_BATCH = 10_000  # rows that are in memory at a time
_REACH = 3  # letters on each side that the model sees


class Dictionary:
    """The words stay on disk. Their table has no index, so we keep one, of 8 bytes a word."""

    def __init__(self, code: str) -> None:
        folder = Path(str(files(f"gruut_lang_{code}"))) / "espeak"
        address = f"{(folder / 'lexicon.db').as_uri()}?immutable=1"
        self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("PRAGMA cache_size = 16")
        self._index = self._build_index()
        self._tagger = Tagger()
        self._tagger.open(str(folder / "g2p" / "model.crf"))
        self._lock = Lock()

    def _build_index(self) -> np.ndarray:
        """In order: each word's hash, with its row in the low bits."""
        [(last,)] = self._database.execute("SELECT max(id) FROM word_phonemes")
        parts = []
        for first in range(0, last + 1, _BATCH):
            [(rows, words)] = self._database.execute(
                "SELECT group_concat(id), group_concat(word, char(10)) FROM word_phonemes "
                "WHERE id BETWEEN ? AND ?",
                (first, first + _BATCH - 1),
            )
            hashes = np.fromiter(map(hash, words.split("\n")), np.int64)
            parts.append(hashes >> _ROW_BITS << _ROW_BITS | np.fromstring(rows, np.int64, sep=","))
        return np.sort(np.concatenate(parts))

    def lookup(self, word: str) -> str | None:
        """The IPA of a word in lower case."""
        key = hash(word) >> _ROW_BITS << _ROW_BITS
        place = int(self._index.searchsorted(key))
        for entry in self._index[place : place + 4].tolist():
            if entry - key >> _ROW_BITS:
                break
            with self._lock:
                [(found, ipa)] = self._database.execute(
                    "SELECT word, phonemes FROM word_phonemes WHERE id = ?", (entry - key,)
                )
            if found == word:
                return str(ipa).replace(" ", "")
        return None

    def guess(self, word: str) -> str:
        letters = [b64encode(letter.encode()).decode() for letter in word]
        features = [_features(letters, place) for place in range(len(letters))]
        with self._lock:
            labels = self._tagger.tag(features)
        sounds = "".join(b64decode(label).decode() for label in labels)
        return sounds.replace("_", "").replace("|", "")


def _features(letters: list[str], place: int) -> list[str]:
    around = range(max(0, place - _REACH), min(len(letters), place + _REACH + 1))
    names = [f"grapheme{at - place:+}:{letters[at]}" for at in around if at != place]
    edges = ["begin"] * (place == 0) + ["end"] * (place == len(letters) - 1)
    return ["bias", f"grapheme:{letters[place]}", *names, *edges]
