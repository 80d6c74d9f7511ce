"""What a form of markup is, and what it turns into."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from melserve.models.text.rule import Match
from melserve.models.text.words import Event, Span, Word


@dataclass(frozen=True, slots=True)
class LanguageTag:
    tag: str  # of SSML's xml:lang, in lower case


Cue = Event | LanguageTag | str  # a string is a warning


@dataclass(frozen=True, slots=True)
class Change:
    text: str = ""  # what is read in the form's place
    cues: Sequence[Cue] = ()  # what happens ahead of it
    words: Sequence[Word] = ()  # said as they are, in place of any text
    span: Span | None = None  # the part of the form that the words point to, if not all of it
    is_literal: bool = False  # the text is that part, character for character
    hides: str = ""  # an element that is passed over up to its end tag


@dataclass(frozen=True, slots=True)
class Form:
    first: str  # the characters that it can start with
    whole: re.Pattern[str]
    unfinished: re.Pattern[str]  # fits the rest of the text while more text could change the match
    read: Callable[[Match], Change | None]


def form(
    first: str, whole: str, unfinished: str
) -> Callable[[Callable[[Match], Change | None]], Form]:
    patterns = re.compile(whole, re.DOTALL), re.compile(rf"(?:{unfinished})\Z", re.DOTALL)
    return lambda read: Form(first, *patterns, read)
