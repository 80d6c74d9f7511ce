"""A text that arrives in fragments."""

from collections import deque
from collections.abc import Iterator

from melserve.models.text.reader import Reader
from melserve.models.text.ssml import is_ssml, may_become_ssml
from melserve.models.text.words import SENTENCE_PAUSE, Event, Gap

_PORTION = 2048  # characters that go to the reader at a time, so that no step is long


class Fragments:
    """One thread may add text while another takes the events."""

    def __init__(self) -> None:
        self._queue: deque[str | None] = deque()  # None is a flush
        self._closed = self._starved = False
        self.pushed = self.scanned = 0  # characters

    @property
    def is_starved(self) -> bool:
        """Whether there can be no further event until more text comes."""
        return self._starved and not (self._queue or self._closed)

    def push(self, fragment: str) -> None:
        self.pushed += len(fragment)
        self._queue.append(fragment)

    def flush(self) -> None:
        """Ends a sentence here, so that nothing waits for what follows."""
        self._queue.append(None)

    def close(self) -> None:
        self._closed = True

    def events(self, reader: Reader) -> Iterator[Event | None]:
        """None stands for a rest: ask again, once it is not starved."""
        while not self._closed or self._queue:
            yield from self._until_flush(reader)
            yield Gap(pause=SENTENCE_PAUSE)

    def _gather(self) -> tuple[str, bool]:
        """The new text, and whether a flush or the end follows it."""
        closed, fragments, self._starved = self._closed, list[str](), False
        while self._queue:
            if (fragment := self._queue.popleft()) is None:
                return "".join(fragments), True
            fragments.append(fragment)
        return "".join(fragments), closed

    def _wait(self) -> Iterator[None]:
        self._starved = True
        yield None

    def _until_flush(self, reader: Reader) -> Iterator[Event | None]:
        text, complete = self._gather()
        while not complete and may_become_ssml(text):  # a document is checked whole
            yield from self._wait()
            fresh, complete = self._gather()
            text += fresh
        reader.begin(is_document := is_ssml(text))
        end, size = self.scanned, len(text) if is_document else _PORTION
        while True:
            for start in range(0, len(text) or 1, size):
                is_last = complete and start + size >= len(text)
                for event in reader.read(text[start : start + size], is_last):
                    if event is None:
                        self.scanned = reader.scanned
                    yield event
            end += len(text)
            if complete:
                break
            yield from self._wait()
            text, complete = self._gather()
        self.scanned = end
