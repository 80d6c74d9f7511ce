"""The spoken words of a transcript: plain text, SRT or WebVTT.

Subtitles' times are not used. They are made for reading, are often seconds off, and cut sentences
anywhere, so the words are aligned to the sound like any other transcript's.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

from melserve.models.errors import TrainingError
from melserve.models.text_files import read_text_file

LARGEST_BYTES = 20_000_000  # a long novel has three million
MAX_LINES_PER_TIMESTAMP = 8

_TIME = r"\d{1,3}(?::\d\d?){1,2}(?:[.,:]\d{1,3})?"
_CUE_TIMES = re.compile(rf"{_TIME}\s*(?:-+ ?>|[–—]>|→)\s*{_TIME}")
# What may surround the times on their line: a number, brackets, and settings such as align:start.
_CUE_HEADER = re.compile(rf"^.*?{_CUE_TIMES.pattern}[\])]?(?:\s+[A-Za-z]+[12]?:\S+)*")
_NOT_A_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)\b")
_UNSAID = re.compile(
    r"\x1b\[[\d;]*m|<rt>[^<]*</rt>|</?[a-zA-Z\d][^<>\n]{0,200}>|\{\\[^{}\n]{0,200}\}"  # tags
    r"|(?<=\])\([^()\s]{1,500}\)|\[(?![^\[\]]{0,200}\]\()[^\[\]]{0,200}\]|[\[\]]"  # notes, links
    r"|[♪♫*]+|^#+ |(?:>|&gt;){2,}|(?<!\w)_|_(?!\w)|[\ufeff\u200b\u200e\u200f]",
    re.MULTILINE,
)
_SOUND = re.compile(r"\([^()]{0,80}\)")  # in subtitles
_LEADING_TIME = re.compile(rf"^\(?{_TIME}\)?(?:\s*[-–—,]\s*{_TIME})?(?:\s+|$)")
_NAME = r"[^\W_a-z][\w.'’-]{0,20}"
_LABEL = re.compile(rf"^({_NAME}(?: {_NAME}){{0,2}}) ?(?:\({_TIME}\))?:(?:\s+|$)")
_DASH = re.compile(r"^[-–—>•]\s*(?=\D)")


def _cue_lines(lines: list[str]) -> Iterator[str]:
    is_vtt = any(line.startswith("WEBVTT") for line in lines[:5])
    is_cue = False
    # Twice as many line ends, as a wrong conversion leaves, do not part a cue from its number.
    filled = [(at, line) for at, line in enumerate(lines) if line]
    for (at, line), (_, following) in pairwise([*filled, (0, "")]):
        starts_block = at == 0 or not lines[at - 1]
        if _CUE_TIMES.search(line):
            is_cue = True
            yield _CUE_HEADER.sub("", line)  # some tools put the words on the same line
        elif is_vtt and starts_block and _NOT_A_CUE.match(line):
            is_cue = False
        elif _CUE_TIMES.search(following) and (
            (line.isdecimal() and (starts_block or lines[at + 1]))
            or (is_vtt and starts_block and lines[at + 1])
        ):
            continue  # the cue's number or name
        elif is_cue:
            yield line


def _remove_rolling_repeats(lines: list[str]) -> list[str]:
    """Deduplicate captions that roll up, in which most lines recur in the next cue."""
    distinct_lines = [line for line, _ in groupby(lines)]
    repeat_count = len(lines) - len(distinct_lines)
    is_rolling = repeat_count > 1 and 2 * repeat_count >= len(distinct_lines)
    return distinct_lines if is_rolling else lines


def _remove_timestamps(lines: list[str]) -> list[str]:
    """Remove times at the starts of lines, except an occasional one that begins a sentence."""
    matches = list(map(_LEADING_TIME.match, lines))
    match_count = sum(map(bool, matches))
    is_timestamped = match_count > 1 and MAX_LINES_PER_TIMESTAMP * match_count >= sum(
        map(bool, lines)
    )
    return [
        line[match.end() :]
        if match and (is_timestamped or match.end() == len(line) or line.startswith("("))
        else line
        for line, match in zip(lines, matches, strict=True)
    ]


def read_transcript(path: Path) -> str:
    """Without times, tags, notes in square brackets and the names of who speaks."""
    if path.is_file() and path.stat().st_size > LARGEST_BYTES:
        raise TrainingError(f"the transcript {path} has over {LARGEST_BYTES // 10**6} MB")
    text = read_text_file(path)
    lines = [line.strip() for line in text.split("\n")]
    if are_subtitles := any(map(_CUE_TIMES.search, lines[:200])):
        text = _SOUND.sub("", "\n".join(_cue_lines(lines)))
    lines = [line.strip() for line in html.unescape(_UNSAID.sub("", text)).split("\n")]
    if are_subtitles:
        lines = _remove_rolling_repeats(list(filter(None, lines)))
    else:
        lines = _remove_timestamps(lines)
    lines = [_DASH.sub("", line) for line in lines]
    labels = Counter(found[1] for line in lines if (found := _LABEL.match(line)))
    names = {label for label, count in labels.items() if count > 1 or label.isupper()}
    text = "\n".join(
        line[found.end() :] if (found := _LABEL.match(line)) and found[1] in names else line
        for line in lines
    )
    return text.lower() if text.isupper() else text  # or short words would be spelt out
