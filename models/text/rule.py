"""What a rule is, and the patterns that rules share.

A rule is tried at one position of the text. Its pattern may look only a bounded way ahead
without consuming, which keeps the scan linear. `reader.py` relies on that bound.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from melserve.models.text.words import Gap

Match = re.Match[str]

# Rules keep to these: how far they look in either direction, and past a possible end of a
# sentence, where "Jan. 5" and "St. Louis" go on.
REACH, WORDS_AHEAD = 256, 2
POSSIBLE_END = re.compile(r"[.?!…。！？‼⁉‽।॥۔։።؟]\S{0,6}(?=\s)|[\n\r\u2028\u2029\f]")


@dataclass(frozen=True, slots=True)
class Markup:
    """The reading of what a rule has shown to be layout. Nothing else is silent unannounced."""

    gap: Gap | None = None


@dataclass(frozen=True, slots=True)
class LeftOut:
    """The reading of what is better not said; the caller is told."""

    what: str


# Words apart by spaces, where "B." is the letter and a trailing comma is a mark.
# None leaves the text to the next rule.
Reading = str | Gap | Markup | LeftOut | None


@dataclass(frozen=True, slots=True)
class Rule:
    first: re.Pattern[str]  # the characters that a match can start with
    pattern: re.Pattern[str]
    read: Callable[[Match], Reading]


def rule(first: str, pattern: str) -> Callable[[Callable[[Match], Reading]], Rule]:
    return lambda read: Rule(re.compile(first), re.compile(pattern), read)


def any_of(texts: Iterable[str]) -> str:
    """A pattern for the longest of these texts that fits."""
    return "(?:" + "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) + ")"


def before(match: Match, length: int = 40) -> str:
    return match.string[max(0, match.start() - length) : match.start()]


def after(match: Match, length: int = 40) -> str:
    return match.string[match.end() : match.end() + length]


def clause_after(match: Match) -> str:
    """What follows, no further than its sentence is sure to go."""
    text, limit = match.string, match.end() + 60
    ends = POSSIBLE_END.finditer(text, max(0, match.start() - 7), limit)
    return text[match.end() : next((end.end() for end in ends if end.end() > match.start()), limit)]


def word_before(match: Match) -> str:
    """The word that only a space parts from the match, as written; or nothing."""
    text = before(match, 24)
    words = text.split()
    return words[-1].lstrip("\"'“‘([*_") if words and text[-1].isspace() else ""


SPACE = r"[ \u00a0\u2009\u202f]"
DASH = r"[-‐‑‒–−]"
END = r"(?![^\W_⁰¹²³⁴-ₜᵢ-ᵥ])"  # no letter or digit follows
CLOSERS = r"[\"'”’»)\]*_`]{0,6}+"
