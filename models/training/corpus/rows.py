"""From the lines of a list or a spreadsheet's export to rows of cells."""

import csv
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from melserve.models.errors import TrainingError

logger = logging.getLogger(__name__)

MAX_REPORTED_LINES = 10
SEPARATORS = "|\t;,"
IN_TEXTS = ";,"  # separators that a text may hold too
LONGEST_LINE = 100_000
MOST_CELL_LINES = 8


class Row(NamedTuple):
    line: int
    cells: list[str]


def _names_audio(line: str, separator: str, is_audio: Callable[[str], bool]) -> bool:
    return any(is_audio(cell.strip(' "')) for cell in line.split(separator))


def choose_separator(lines: list[str], is_audio: Callable[[str], bool]) -> str:
    """The one that sets most names of recordings apart; failing that, the most common."""
    sample = [line for line in lines if line.strip(SEPARATORS + " ")][:200]

    def merit(mark: str) -> tuple[int, int]:
        parted = [line for line in sample if mark in line]
        return sum(_names_audio(line, mark, is_audio) for line in parted), len(parted)

    return max(SEPARATORS, key=merit)


def _unquoted(text: str, separator: str) -> list[str] | None:
    """None where the quotes are not a spreadsheet's."""
    try:
        [cells] = csv.reader([text], delimiter=separator, strict=True, skipinitialspace=True)
    except csv.Error:
        return None
    return cells


def _find_quote_continuation(
    lines: list[str], index: int, names_audio: Callable[[str], bool]
) -> list[str]:
    """Return the lines that complete a quoted cell which lines[index] leaves open, if any."""
    if lines[index].count('"') % 2 == 0 or not re.search(r'\|\s*"', lines[index]):
        return []
    continuation = []
    for line in lines[index + 1 : index + MOST_CELL_LINES]:
        # A line with a separator ahead of any quote is the next row, even if its audio is missing.
        if "|" in line.partition('"')[0] or names_audio(line.partition("|")[0]):
            break
        continuation.append(line)
        if line.count('"') % 2:
            return continuation
    return []


def warn_of_ignored_lines(path: Path, line_numbers: Sequence[int], reason: str) -> None:
    if line_numbers:
        listed = ", ".join(map(str, line_numbers[:MAX_REPORTED_LINES]))
        if len(line_numbers) > MAX_REPORTED_LINES:
            listed += f" and {len(line_numbers) - MAX_REPORTED_LINES} more"
        logger.warning("%s, line %s: %s", path, listed, reason)


def split_rows(
    path: Path, lines: list[str], separator: str, is_audio: Callable[[str], bool]
) -> Iterator[Row]:
    """A quote that is never closed is text, so it cannot swallow the clips after it."""

    def names_audio(line: str) -> bool:
        return _names_audio(line, separator, is_audio)

    following = 0
    for index, line in enumerate(lines):
        if index < following:
            continue
        if len(line) > LONGEST_LINE:
            raise TrainingError(f"{path}, line {index + 1}: over {LONGEST_LINE:,} characters")
        cells, joined = _unquoted(line, separator), line
        # LJ Speech's quotes are all text, whereas a spreadsheet doubles those inside a cell.
        is_escaped = cells is not None and '""' in line
        if separator == "|" and not (line.startswith('"') or is_escaped):
            cells = line.split(separator)
            if continuation := _find_quote_continuation(lines, index, names_audio):
                joined = " ".join([line, *continuation])
                cells = _unquoted(joined, separator) or joined.split(separator)
                following = index + 1 + len(continuation)
        for more in range(index + 1, min(len(lines), index + MOST_CELL_LINES)):
            if cells is not None or (names_audio(joined) and names_audio(lines[more])):
                break
            joined += " " + lines[more]  # a cell may hold line breaks
            if (cells := _unquoted(joined, separator)) is not None:
                following = more + 1
        cells = [" ".join(cell.split()) for cell in cells or line.split(separator)]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(index + 1, cells)
