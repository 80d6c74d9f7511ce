"""Captions, as SubRip or WebVTT, that show the text as it was written."""

import html
import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import BinaryIO, NamedTuple

from melserve.models.text.ssml import is_ssml
from melserve.service.engine.chunk import TimedWord
from melserve.service.spooled_text import SpooledText

CAPTION_SUFFIXES = (".srt", ".vtt")
LINE_CHARACTERS, CUE_CHARACTERS, CUE_SECONDS, GAP_SECONDS = 42, 78, 6.0, 0.7
LOOKAHEAD_CHARACTERS = 4000  # enough for an SSML prolog, or the punctuation after a word
OPENERS, CLOSERS = "\"'“‘([", re.compile(r"[*_`]*([\"'”’)\].,;:!?…—-]*)")
MARKUP_CLOSERS = re.compile(r"((?:(?:</[^<>]*>)*(?:[\"'”’)\].,;:!?…—-]|&quot;|&apos;))*)")


class Caption(NamedTuple):
    text: str
    start: float
    end: float
    ends_sentence: bool


def _as_read(markup: str) -> str:
    """An element that ends a sentence or holds a pause parts two words."""
    spaced = re.sub(r"</?(?:[ps]|break)\b[^<>]*>", " ", markup)
    return html.unescape(re.sub(r"<[^<>]*>", "", spaced))


def _written(text: SpooledText, words: Iterable[TimedWord]) -> Iterator[Caption]:
    """One for each stretch of the text, with the punctuation and the space that it has there."""
    is_markup, shown = is_ssml(text.read(0, LOOKAHEAD_CHARACTERS)), 0
    for (first, last), group in groupby(words, lambda timed: timed.span):
        spoken, between = list(group), text.read(shown, first)
        end = max(last, shown)
        lookahead = text.read(end, end + LOOKAHEAD_CHARACTERS)
        closing = (MARKUP_CLOSERS if is_markup else CLOSERS).match(lookahead)
        assert closing is not None
        written = text.read(max(first, shown), last) + closing[1]
        written, between = _as_read(written), _as_read(between) if is_markup else between
        opening = between[len(between.rstrip(OPENERS)) :]
        space = " " if between != opening else ""
        yield Caption(
            space + opening + written,
            spoken[0].start,
            spoken[-1].end,
            spoken[-1].punctuation in (".", "?", "!"),
        )
        shown = end + closing.end()


def _cues(stretches: Iterator[Caption]) -> Iterator[Caption]:
    last = next(stretches, None)
    if last is None:
        return
    for item in stretches:
        if (
            last.ends_sentence
            or len(last.text + item.text) > CUE_CHARACTERS
            or item.end - last.start > CUE_SECONDS
            or item.start - last.end > GAP_SECONDS
        ):
            yield last
            last = item
        else:
            last = item._replace(text=last.text + item.text, start=last.start)
    yield last


def _clock(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def write_captions(
    file: BinaryIO, suffix: str, text: SpooledText, words: Iterable[TimedWord]
) -> None:
    """Write each cue as soon as `words` has yielded its end. `suffix` selects the format."""
    is_vtt = suffix.lower() == ".vtt"
    point = "." if is_vtt else ","
    if is_vtt:
        file.write(b"WEBVTT\n")
    for number, cue in enumerate(_cues(_written(text, words)), 1):
        lines = textwrap.fill(" ".join(cue.text.split()), LINE_CHARACTERS, break_long_words=False)
        # SubRip has no escapes, so what its players would take for markup gets look-alikes.
        lines = (
            html.escape(lines, False) if is_vtt else lines.translate(str.maketrans("<>{}", "‹›()"))
        )
        separator = "\n" if is_vtt or number > 1 else ""
        times = f"{_clock(cue.start, point)} --> {_clock(cue.end, point)}"
        file.write(f"{separator}{number}\n{times}\n{lines}\n".encode(errors="replace"))
