"""Coqui's phonemes through gruut, which it takes without their stress."""

import sqlite3
import weakref
from contextlib import closing
from functools import cached_property
from itertools import accumulate
from threading import Lock
from typing import Any

import gruut
from gruut.phonemize import SqlitePhonemizer

from melserve.models.errors import VoiceError
from melserve.models.text.imported.ipa import Ipa, Transcription
from melserve.models.text.imported.matching import owners
from melserve.models.text.registry import language_code
from melserve.models.text.tokens import GAP, TextConfig


class Gruut(Ipa):
    spelling = Ipa.spelling | str.maketrans("", "", "ˈˌ")

    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        if not gruut.is_language_supported(self.voice):
            raise VoiceError(f"gruut has no language {self.voice!r}")
        if not gruut.utils.find_lang_dir(gruut.utils.resolve_lang(self.voice)):
            raise VoiceError(
                f"gruut lacks its data for {self.voice!r}; "
                f"run: pip install gruut-lang-{language_code(self.voice)}"
            )
        self._lock = Lock()

    @cached_property
    def _processor(self) -> Any:
        """gruut's dictionary has no index, so it is copied into memory and given one."""
        processor = gruut.TextProcessor(default_lang=self.voice)
        settings: Any = processor.get_settings()
        stored = settings.lookup_phonemes
        indexed = sqlite3.connect(":memory:", check_same_thread=False)
        with closing(sqlite3.connect(stored.db_path)) as file:
            file.backup(indexed)
        indexed.executescript(
            "PRAGMA temp_store = MEMORY; CREATE INDEX by_word ON word_phonemes (word)"
        )
        weakref.finalize(processor, indexed.close)
        look_up = SqlitePhonemizer(indexed, **stored.phonemizer_args)
        # gruut appends a French liaison to its dictionary's own entry, where it would stay.
        settings.lookup_phonemes = lambda *word, **how: list(look_up(*word, **how) or ())
        return processor

    def transcribe(self, clauses: list[list[str]]) -> list[Transcription]:
        with self._lock:
            return [self._transcribe(clause) for clause in clauses]

    def _transcribe(self, clause: list[str]) -> Transcription:
        sentences = self._processor.sentences(*self._processor(" ".join(clause)))
        words = [word for own in sentences for word in own if word.is_spoken and word.phonemes]
        texts = [word.text.lower() + GAP for word in words]
        found = owners([text.lower() + GAP for text in clause], "".join(texts))
        return [
            (symbol, found[start])
            for word, start in zip(words, accumulate(map(len, texts), initial=0), strict=False)
            for symbol in "".join(word.phonemes).translate(self.spelling) + GAP
        ]
