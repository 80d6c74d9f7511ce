"""English with the first entries of CMUdict, which is what the toolkits' own front ends take."""

from collections import defaultdict
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from melserve.models.text.en.english import English
from melserve.models.text.en.homographs import homographs
from melserve.models.text.tokens import TextConfig
from melserve.models.text.words import Word


@cache
def _entries() -> dict[str, list[str]]:
    """The data has a BSD licence. The package's code is under the GPL, and is never imported."""
    path = Path(str(distribution("cmudict").locate_file("cmudict/data/cmudict.dict")))
    entries = defaultdict(list)
    for line in path.read_text("utf-8").splitlines():
        word, _, phones = line.partition("#")[0].partition(" ")
        entries[word.partition("(")[0]].append(phones)
    return dict(entries)


class Cmudict(English):
    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        self._entries = _entries()

    def pronounce(self, words: list[Word], warnings: list[str]) -> list[Word]:
        for index, word in enumerate(words):
            entries = self._entries.get(word.text.lower())
            if not entries or word.phones or word.is_letter:
                continue
            if len(entries) == 1 or not homographs().choose(words, index):
                word.phones = tuple(entries[0].split())
        return super().pronounce(words, warnings)
