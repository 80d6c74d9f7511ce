"""A text as it was sent, turned into plain text as it arrives."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from melserve.models.text.language import Language
from melserve.models.text.markup import escapes
from melserve.models.text.markup.elements import Elements, FindSpeaker
from melserve.models.text.markup.form import Change, Cue, Form
from melserve.models.text.markup.tags import Tags, character_data
from melserve.models.text.words import GIVEN, Bookmark, Span, Word

_LONGEST_FORM = 6000  # outside a document, where the end of a form has to be waited for
_CONTEXT = 40  # characters that a form may look back on, and the longest end tag
# A hyphen starts a form only at the start of the text.
_START = re.compile(r"[<&\\$~\x1bÂÃâ]|-(?<![^\ufeff]-)")
_SPACES = re.compile("[\u00a0\u2007\u2009\u202f]")
_XML_SPACES = re.compile("[\u00a0\u2007\u2009\u202f\n\r\t]")


class _Edit(NamedTuple):
    start: int  # in the plain text
    end: int
    sent: Span


class Source:
    """Whatever the fragments are, the plain text, the cues and the offsets come out the same."""

    def __init__(self, language: Language, find_speaker: FindSpeaker) -> None:
        self.cues: deque[tuple[int, Cue]] = deque()  # each with its place in the plain text
        self.given: dict[int, Sequence[Word]] = {}  # the words for each GIVEN in the plain text
        self._elements = Elements(language, find_speaker)
        tags = Tags(self._elements).forms
        self._document_forms = (*tags, character_data, escapes.entity)
        self._text_forms = (*tags, *escapes.FORMS, *language.markup)
        self._edits = [_Edit(0, 0, (0, 0))]
        self._sent, self._offset, self._place = "", 0, 0  # its end, where that starts, what is done
        self._plain: list[str] = []
        self._length, self._last = 0, ""  # of all the plain text
        self._follows_markup = False
        self._end_tag: re.Pattern[str] | None = None  # of the element that is being passed over

    @property
    def is_document(self) -> bool:
        return self._elements.is_document

    def begin(self, is_document: bool) -> None:
        """What follows is a whole SSML document, or any other text."""
        self._elements.begin(is_document)
        self._sent, self._offset, self._place = "", self._offset + len(self._sent), 0

    def add(self, fragment: str, is_last: bool) -> str:
        """As much more of the plain text as is certain."""
        dropped = max(0, self._place - _CONTEXT)
        self._sent = self._sent[dropped:] + fragment
        self._offset, self._place = self._offset + dropped, self._place - dropped
        while self._place < len(self._sent) and self._advance(is_last):
            pass
        plain, self._plain = "".join(self._plain), []
        return (_XML_SPACES if self.is_document else _SPACES).sub(" ", plain)

    def span(self, start: int, end: int) -> Span:
        """From the plain text to the text as sent."""
        return self._locate(start)[0], self._locate(end - 1)[1]

    def forget(self, place: int) -> None:
        """No span ahead of this place will be asked for."""
        del self._edits[: self._edit_at(place)]
        while self.given and (first := next(iter(self.given))) < place:
            del self.given[first]

    def _edit_at(self, place: int) -> int:
        return bisect_right(self._edits, place, key=lambda edit: edit.start) - 1

    def _locate(self, place: int) -> Span:
        edit = self._edits[self._edit_at(place)]
        start = edit.sent[1] + place - edit.end
        return edit.sent if place < edit.end else (start, start + 1)

    def _advance(self, is_last: bool) -> bool:
        """False if it has to wait for more text."""
        sent, start = self._sent, self._place
        if self._end_tag:
            found = self._end_tag.search(sent, start)
            end = found.end() if found else max(start, len(sent) - _CONTEXT * (not is_last))
            self._replace("", (end, end), end)
            self._end_tag = None if found else self._end_tag
            return bool(found)
        found = _START.search(sent, start)
        if not found or found.start() > start:
            self._copy(found.start() if found else len(sent))
            return True
        limit = len(sent) if self.is_document else start + _LONGEST_FORM
        forms: Sequence[Form] = self._document_forms if self.is_document else self._text_forms
        for form in (form for form in forms if sent[start] in form.first):
            if not is_last and len(sent) < limit and form.unfinished.match(sent, start):
                return False
            if (match := form.whole.match(sent, start, limit)) and (change := form.read(match)):
                self._apply(change, match.span())
                return True
        self._copy(start + 1)
        return True

    def _copy(self, end: int) -> None:
        text = self._sent[self._place : end]
        if self._follows_markup and self._last == " " and text[0] == " ":  # one space is enough
            place = end - len(text := text.lstrip(" "))
            self._replace("", (place, place), place)
        self._write(text)
        self._place, self._follows_markup = end, self._follows_markup and not text

    def _apply(self, change: Change, span: Span) -> None:
        for cue in change.cues:
            moved = (
                replace(cue, place=cue.place + self._offset) if isinstance(cue, Bookmark) else cue
            )
            self.cues.append((self._length, moved))
        if change.words:
            self.given[self._length] = change.words
        text, (start, end) = GIVEN if change.words else change.text, change.span or span
        if change.is_literal:
            self._replace("", span, start)
            self._write(text)
        self._replace("" if change.is_literal else text, (start, end), span[1])
        if change.hides:
            self._end_tag = re.compile(rf"</{re.escape(change.hides)}\s{{0,9}}>", re.IGNORECASE)

    def _replace(self, text: str, span: Span, end: int) -> None:
        """The text stands for `span`, and what was sent is done up to `end`."""
        if text:
            sent = (self._offset + span[0], self._offset + span[1])
            self._edits.append(_Edit(self._length, self._length + len(text), sent))
            self._write(text)
        elif self._edits[-1].start == self._length:
            self._edits.pop()
        self._edits.append(_Edit(self._length, self._length, (self._offset + end,) * 2))
        self._place, self._follows_markup = end, True

    def _write(self, text: str) -> None:
        self._plain.append(text)
        self._length, self._last = self._length + len(text), text[-1:] or self._last
