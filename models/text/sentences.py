"""Gathers words into sentences, with their marks and the pauses between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from melserve.models.text.words import ASIDE, Bookmark, Break, Event, Gap, Prosody, Speaker, Word


@dataclass(slots=True)
class Stretch:
    """A sentence, or the part of one that lies between two breaks or changes of speaker."""

    words: list[Word] = field(default_factory=list)
    pause: float = 0.0
    bookmarks: list[Bookmark] = field(default_factory=list)
    speaker: str | None = None
    goes_on: bool = False  # only its length ended it: the next stretch continues it


@dataclass(slots=True)
class _Between:
    """What has been seen since the last word."""

    is_aside: bool = False
    pause: float = 0.0
    silence: float | None = None  # the caller's own, which replaces the pause
    bookmarks: list[Bookmark] = field(default_factory=list)
    waits: list[Stretch] = field(default_factory=list)  # silences that a bookmark ends

    def add_break(self, seconds: float) -> None:
        if self.bookmarks and seconds:
            self.waits.append(Stretch([], self.silence or 0.0, self.bookmarks))
            self.silence, self.bookmarks = None, []
        self.silence = (self.silence or 0.0) + seconds


def stretches(events: Iterable[Event | None], max_letters: float) -> Iterator[Stretch | None]:
    """Each comes as soon as its end has been seen, and a None among the events is passed on.

    `max_letters` bounds the text that is read ahead where a sentence has no end.
    """
    stretch, letters, last = Stretch(), 0, None
    between, prosody, speaker = _Between(), Prosody(), None
    for event in events:
        if event is None:
            yield None
        elif isinstance(event, Word):
            if last and stretch.words:
                if between.silence or speaker != stretch.speaker:
                    last.punctuation = last.punctuation or ","
                    yield stretch
                    stretch = Stretch()
                elif between.is_aside:
                    last.punctuation = last.punctuation or ","
            if not stretch.words:
                yield from between.waits
                pause = between.pause if between.silence is None else between.silence
                stretch, letters = Stretch(pause=pause, speaker=speaker), 0
            if letters > max_letters:
                stretch.goes_on = True
                yield stretch
                stretch, letters = Stretch(speaker=speaker), 0
            event.prosody = prosody
            stretch.words.append(last := event)
            stretch.bookmarks += between.bookmarks
            letters += max(len(event.text), len(event.phones or ())) + 1
            between = _Between()
        elif isinstance(event, Prosody):
            prosody = event
        elif isinstance(event, Speaker):
            speaker = event.name
        elif isinstance(event, Bookmark):
            between.bookmarks.append(event)
        elif isinstance(event, Break):
            between.add_break(event.seconds)
        elif last:
            _note_gap(event, last, between)
            if between.pause and stretch.words:
                last.punctuation = _final_mark(last.punctuation)
                yield stretch
                stretch = Stretch()
    if last and stretch.words:
        last.punctuation = _final_mark(last.punctuation)
        yield stretch
    yield from between.waits
    if between.silence or between.bookmarks:
        yield Stretch([], between.silence or 0.0, between.bookmarks)


def _note_gap(gap: Gap, last: Word, between: _Between) -> None:
    between.is_aside |= gap == ASIDE
    if (
        gap.punctuation
        and not between.pause
        and (not last.punctuation or (gap.pause and last.punctuation in ",;:"))
    ):
        last.punctuation = gap.punctuation
    between.pause = max(between.pause, gap.pause)


def _final_mark(mark: str) -> str:
    return "." if mark in ("", ",") else mark
