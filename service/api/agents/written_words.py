"""Times for the words as they were written, which is how agents find them in their own text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from melserve.service.api.agents.tags import TAG, Translation
from melserve.service.engine.chunk import TimedWord

_WORD = re.compile(rf"(?:{TAG.pattern}|\S)+")


class Timed(NamedTuple):
    text: str
    start: float
    end: float


class WrittenWords:
    """All that stands between two blanks is a word, and each is given once, in order. One that is
    not spoken lasts no time, and those that are spoken as one ("5 kg") share their time."""

    def __init__(self, text: str, translation: Translation, offset: int) -> None:
        """`offset` is the translation's place in the synthesis's text."""
        self._translation, self._offset = translation, offset
        self._words = _WORD.finditer(text)
        self._next = next(self._words, None)
        self._open: list[re.Match[str]] = []  # whose speech may go on
        self._start = self._end = 0.0

    def _take_before(self, place: float) -> Iterator[re.Match[str]]:
        while self._next and self._next.start() <= place:
            yield self._next
            self._next = next(self._words, None)

    def _close(self) -> Iterator[Timed]:
        lengths = [len(word[0]) for word in self._open]
        start, pace = self._start, (self._end - self._start) / max(1, sum(lengths))
        for word, length in zip(self._open, lengths, strict=True):
            yield Timed(word[0], start, start := start + length * pace)
        self._open = []

    def advance(self, spoken: Iterable[TimedWord]) -> Iterator[Timed]:
        """Those whose times these spoken words settle."""
        for word in spoken:
            start, stop = (place - self._offset for place in word.span)
            first, last = self._translation.source(start), self._translation.source(stop - 1)
            if not self._open or first >= self._open[-1].end():
                yield from self._close()
                self._start = word.start
            for written in self._take_before(last):
                if written.end() <= first:
                    yield Timed(written[0], word.start, word.start)
                else:
                    self._open.append(written)
            self._end = word.end

    def finish(self, now: float) -> Iterator[Timed]:
        """The rest, once the whole text has been spoken."""
        yield from self._close()
        yield from (Timed(word[0], now, now) for word in self._take_before(float("inf")))
