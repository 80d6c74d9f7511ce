"""Scans a growing text as far as what is still to come cannot change its reading."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from melserve.models.text.language import Language, Override, Portion
from melserve.models.text.markup.elements import FindSpeaker
from melserve.models.text.markup.form import LanguageTag
from melserve.models.text.markup.source import Source
from melserve.models.text.notices import warn
from melserve.models.text.rule import POSSIBLE_END, REACH
from melserve.models.text.ssml import check_document
from melserve.models.text.words import GIVEN, Event, Gap, Word

ROUND = 200  # characters that are scanned at a time

_WHOLE_WORD = re.compile(r"(?<!\S)[^\s\w]{0,4}[^\W\d_]{2}\S*(?=\s)")
# Forms that may hold sentences of their own: a link's title, and phonemes in braces.
_OPEN_FORM = re.compile(r'\]\(\S*+(?: (?:"[^"\n]*+"?)?)?\Z|\{(?!\s)[^{}"]{0,2000}+\Z')
_WIDE_END = re.compile(r"[。！？][」』）”]*(?=\w)")
_LONGEST_FORM = 2400


class Reader:
    """Of one text."""

    def __init__(
        self,
        language: Language,
        lexicon: Override | None,
        words_ahead: int,
        find_speaker: FindSpeaker,
        warnings: list[str],
    ) -> None:
        self._language, self._lexicon, self._words_ahead = language, lexicon, words_ahead
        self._source, self._warnings = Source(language, find_speaker), warnings
        self._text, self._offset, self._place = "", 0, 0  # its end, where that starts, what is done
        self._tag = ""

    @property
    def scanned(self) -> int:
        """Characters of the text as sent."""
        place = self._offset + self._place
        return self._source.span(place, place + 1)[0]

    def begin(self, is_document: bool) -> None:
        """At the start and after a flush. No rule looks back past this place."""
        self._source.begin(is_document)
        self._text, self._offset, self._place = "", self._offset + len(self._text), 0

    def read(self, fragment: str, is_last: bool) -> Iterator[Event | None]:
        """A document comes in one fragment. None stands for a rest."""
        if self._source.is_document:
            check_document(fragment)
        dropped = max(0, self._place - REACH)
        self._offset, self._place = self._offset + dropped, self._place - dropped
        self._text = text = self._text[dropped:] + self._source.add(fragment, is_last)
        stop, horizon = (len(text), len(text)) if is_last else _settled(text, self._words_ahead)
        if self._language.is_unspaced and not is_last:
            ends = [found.end() for found in _WIDE_END.finditer(text, max(0, stop))]
            stop, horizon = max([stop, *ends]), max([horizon, *ends])
        while self._place < stop:
            yield from self._cues()
            cues = self._source.cues
            goal = min(stop, self._place + ROUND, cues[0][0] - self._offset if cues else stop)
            events, self._place = self._scan(goal, horizon)
            for event in events:
                if isinstance(event, Word):
                    start, end = event.span
                    event.span = self._source.span(start + self._offset, end + self._offset)
                yield event
            self._source.forget(self._offset + self._place)
            if self._place < goal:
                break
            yield None
        if is_last:
            yield from self._cues()
        yield None

    def _cues(self) -> Iterator[Event]:
        cues = self._source.cues
        while cues and cues[0][0] <= self._offset + self._place:
            cue = cues.popleft()[1]
            if isinstance(cue, str):
                warn(self._warnings, cue)
            elif isinstance(cue, LanguageTag):
                self._tag = cue.tag
            else:
                yield cue

    def _scan(self, stop: int, horizon: int) -> tuple[list[Word | Gap], int]:
        override = self._given if self._source.given else self._lexicon
        is_markdown = not self._source.is_document
        portion = Portion(self._text, self._place, stop, horizon, override, is_markdown, self._tag)
        return self._language.scan(portion, self._warnings)

    def _given(self, text: str, start: int) -> tuple[list[Word], int] | None:
        """The words that SSML has for this place, or else the lexicon's."""
        if text[start] == GIVEN and (words := self._source.given.get(self._offset + start)):
            return [replace(word, span=(start, start + 1)) for word in words], start + 1
        return self._lexicon(text, start) if self._lexicon else None


def _settled(text: str, words_ahead: int) -> tuple[int, int]:
    """Forms that start before the first place and end by the second are read as in any longer
    text. That is well before the text's end, or at a sentence's end with a few words after it."""
    length = len(text.rstrip())
    stop, horizon = length - REACH, length - REACH // 2
    for end in POSSIBLE_END.finditer(text, max(0, stop), length):
        words = list(islice(_WHOLE_WORD.finditer(text, end.end()), words_ahead))
        if len(words) == words_ahead:
            stop, horizon = end.end(), words[-1].start()
    if open_form := _OPEN_FORM.search(text, max(0, len(text) - _LONGEST_FORM)):
        stop = min(stop, open_form.start())
    return stop, horizon
