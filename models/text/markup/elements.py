"""What SSML's elements do, as Amazon Polly, Google and Azure define them.

What cannot be done is passed over with a warning. A fault is refused in a document, which is
checked before it is spoken; among plain text, whose speech may have begun, it is a warning too.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from melserve.models.errors import InputError
from melserve.models.text.language import Language
from melserve.models.text.markup import say_as, values
from melserve.models.text.markup.form import Change, Cue, LanguageTag
from melserve.models.text.markup.values import UnsupportedError
from melserve.models.text.notices import quote
from melserve.models.text.overrides import NEEDS_PHONEMES
from melserve.models.text.tables import word_set
from melserve.models.text.words import (
    PARAGRAPH_PAUSE,
    SENTENCE_PAUSE,
    WALL,
    Bookmark,
    Break,
    Gap,
    Prosody,
    Span,
    Speaker,
    Word,
)

MAX_DEPTH = 32
MAX_SILENCE = 600.0  # seconds of breaks in one text
MAX_VALUE_LENGTH = 1000

_ATTRIBUTES = {
    "speak": "version",
    "p": "",
    "s": "",
    "break": "time strength",
    "prosody": "rate pitch volume",
    "emphasis": "level",
    "mark": "name",
    "bookmark": "mark",
    "voice": "name gender language languages required ordering",
    "lang": "onlangfailure",
    "phoneme": "ph alphabet",
    "sub": "alias",
    "say-as": "interpret-as format detail language",
    "w": "role",
}
_HOLD_TEXT = {"phoneme": "ph", "sub": "alias", "say-as": "interpret-as", "w": "role"}
_NOT_SPOKEN = word_set("desc metadata")
_GAPS = {"p": Gap(pause=PARAGRAPH_PAUSE), "s": Gap(pause=SENTENCE_PAUSE)}
NAMES = {*_ATTRIBUTES, *_NOT_SPOKEN, *word_set("audio lexicon media par seq")}


class WantedVoice(NamedTuple):
    name: str | None
    gender: str | None
    language: str | None


# The speaker who fits, if the voice has one.
FindSpeaker = Callable[[WantedVoice], str | None]


@dataclass(frozen=True, slots=True)
class _Style:
    prosody: Prosody
    speaker: Speaker
    tag: LanguageTag

    def changes_from(self, old: "_Style") -> list[Cue]:
        pairs = (self.prosody, old.prosody), (self.speaker, old.speaker), (self.tag, old.tag)
        return [new for new, previous in pairs if new != previous]


class Elements:
    """Those of one text that are open."""

    def __init__(self, language: Language, find_speaker: FindSpeaker) -> None:
        self._language, self._find_speaker = language, find_speaker
        self._open: list[tuple[str, _Style]] = []  # each with the style around it
        self._style = _Style(Prosody(), Speaker(None), LanguageTag(""))
        self.begin(is_document=False)

    def begin(self, is_document: bool) -> None:
        self.is_document, self._is_azure, self._silence = is_document, False, 0.0

    def is_open(self, name: str) -> bool:
        return any(name == own for own, _ in self._open)

    def start(self, name: str, attributes: dict[str, str], place: int, is_empty: bool) -> Change:
        if name in _NOT_SPOKEN:
            return Change(hides="" if is_empty else name)
        cues: list[Cue] = [_GAPS[name]] if name in _GAPS else []
        outer = self._style
        with self._reporting(name, cues):
            if name in ("p", "s") and not self.is_document and self._open[-1:] == [(name, outer)]:
                self._open.pop()  # HTML need not close a paragraph
            if len(self._open) == MAX_DEPTH:
                raise ValueError(f"elements may be nested at most {MAX_DEPTH} deep")
            if not is_empty and (self.is_document or name not in ("break", "mark", "bookmark")):
                self._open.append((name, outer))
            self._apply(name, attributes, place, cues)
        if is_empty or not self.is_open(name):
            self._style = outer
        is_wall = name in _GAPS or name in ("break", "audio")
        return Change(WALL * is_wall, [*cues, *self._style.changes_from(outer)])

    def end(self, name: str) -> Change:
        inner, closed = self._style, None
        while closed != name:
            closed, self._style = self._open.pop()
        cues = self._style.changes_from(inner)
        return Change(WALL, [_GAPS[name], *cues]) if name in _GAPS else Change(cues=cues)

    def replace(self, name: str, attributes: dict[str, str], text: str, span: Span) -> Change:
        """For an element that says its text in another way."""
        cues: list[Cue] = []
        text, said = " ".join(text.split()), None
        with self._reporting(name, cues):
            cues += self._passed_over(name, attributes)
            said = self._said(name, attributes, text, cues) if text else None
        if isinstance(said, list):
            return Change(cues=cues, words=said, span=span)
        return Change(f" {said or text}\u200b" if said else text, cues, span=span)

    @contextmanager
    def _reporting(self, name: str, cues: list[Cue]) -> Iterator[None]:
        try:
            yield
        except (UnsupportedError, ValueError) as error:
            if self.is_document and isinstance(error, ValueError):
                raise InputError(f"SSML in <{name}>: {error}.") from None
            cues.append(f"Passed over SSML's <{name}>: {error}.")

    def _passed_over(self, name: str, attributes: dict[str, str]) -> list[str]:
        if name not in _ATTRIBUTES:
            raise UnsupportedError(
                "nothing is fetched" if name == "audio" else "it is not supported"
            )
        known = _ATTRIBUTES[name].split()
        is_html = name == "p" and not self.is_document
        return [
            f"Passed over the attribute {quote(attribute)} of SSML's <{name}>."
            for attribute in attributes
            if not (attribute in known or attribute.startswith(("xml", "xsi:")) or is_html)
        ]

    def _apply(self, name: str, attributes: dict[str, str], place: int, cues: list[Cue]) -> None:
        cues += self._passed_over(name, attributes)
        self._is_azure |= "xmlns:mstts" in attributes or attributes.get("name", "").endswith(
            "Neural"
        )
        if language := attributes.get("xml:lang"):
            self._set_language(language.lower(), cues)
        if name in _HOLD_TEXT:
            raise UnsupportedError(f"it may hold only text, of 1 to {MAX_VALUE_LENGTH} characters")
        if name == "break":
            seconds = values.break_seconds(attributes, cues)
            self._silence += seconds
            if self._silence > MAX_SILENCE:
                raise ValueError(f"the breaks may add up to at most {MAX_SILENCE:g}s")
            cues.append(Break(seconds))
        elif name in ("mark", "bookmark"):
            cues.append(Bookmark(_required(attributes, _ATTRIBUTES[name]), place))
        elif name == "voice":
            self._set_speaker(attributes)
        elif name in ("prosody", "emphasis"):
            factors = (
                values.prosody(attributes, self._is_azure, cues)
                if name == "prosody"
                else values.emphasis(attributes)
            )
            prosody = values.within_range(self._style.prosody * factors, cues)
            self._style = replace(self._style, prosody=prosody)

    def _set_language(self, tag: str, cues: list[Cue]) -> None:
        language = self._language.config.language.lower()
        if tag.partition("-")[0] != language.partition("-")[0]:
            cues.append(
                f"The voice does not speak {quote(tag)}; that text is read as {language!r}."
            )
        self._style = replace(self._style, tag=LanguageTag(tag))

    def _set_speaker(self, attributes: dict[str, str]) -> None:
        tags = (attributes.get(name) for name in ("language", "languages", "xml:lang"))
        wanted = WantedVoice(
            attributes.get("name"), attributes.get("gender"), next(filter(None, tags), None)
        )
        if any(wanted):
            if (speaker := self._find_speaker(wanted)) is None:
                raise UnsupportedError(f"no speaker fits {quote(', '.join(filter(None, wanted)))}")
            self._style = replace(self._style, speaker=Speaker(speaker))

    def _said(
        self, name: str, attributes: dict[str, str], text: str, cues: list[Cue]
    ) -> list[Word] | str | None:
        """Words, a text to read, or None where its own text is read as any other."""
        value = _required(attributes, _HOLD_TEXT[name])
        if name == "sub":
            return value
        if name == "say-as":
            return say_as.read(self._language, value, attributes.get("format", ""), text, cues)
        if self._language.config.kind != "phonemes":
            raise UnsupportedError(f"{NEEDS_PHONEMES} with <sub>")
        try:
            phones = (
                self._language.parse_phonemes(attributes.get("alphabet", "ipa").lower(), value)
                if name == "phoneme"
                else self._language.phones_in_role(text, value)
            )
        except ValueError as error:  # the vendors know other languages' sounds
            raise UnsupportedError(error) from None
        return [Word(text, (0, 0), phones=phones, phones_given=True)] if phones else None


def _required(attributes: dict[str, str], name: str) -> str:
    value = attributes.get(name, "").strip()
    if not 0 < len(value) <= MAX_VALUE_LENGTH:
        raise ValueError(f"{name} is required, with 1 to {MAX_VALUE_LENGTH} characters")
    return value
