"""Parse a lexicon file that has a word and its pronunciation on each line."""

import csv
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from melserve.models.text.notices import quote
from melserve.models.text.tables import word_set

logger = logging.getLogger(__name__)

LexiconEntry = tuple[str, str, str]  # its location in the file, the word, its pronunciation

_MAX_HEADER_INDEX = 5
_CSV_DELIMITERS = "\t=,;|"
_ARROW = r"(?<=\S)\s*(?:[-=]+>|[→⇒⟶]|:=)\s*(?=\S)"
# Regular expressions by display name. Of those that match equally many lines, the first is used.
_SEPARATORS = {
    "\t": r"\t",
    "=>": _ARROW,
    **{delimiter: re.escape(delimiter) for delimiter in _CSV_DELIMITERS},
    ": ": r"\s*:\s+",
    " - ": r"\s+[-–—]+\s+",
    "  ": r"\s{2,}",
}
# For a line that lacks the file's separator, in order of precedence.
_FALLBACK_SEPARATORS = (r"\t", _ARROW, r"\s=\s", *(_SEPARATORS[key] for key in (": ", " - ", "  ")))
# The remainder of an unsupported separator, such as >> or ==.
_STRAY_SEPARATOR = re.compile(r"[-–—=<>:;,|~→⇒]")

_QUOTED_CELL = r'"[^"]*"'
_COMMENT_LINE = re.compile(r'\s*(?:;;;|"?sep=."?\s*$|"?(?:#+|//)(?: (?![-=→])|$)|[#/][-#=*/]{2})')
_POSSIBLE_COMMENT_LINE = re.compile(r"\s*(?:#|//)")
_TRAILING_COMMENT = re.compile(rf"({_QUOTED_CELL})|\s#\s.*")
_WORD_HEADINGS = word_set("grapheme graphemes key spelling term text word words written")
_PRONUNCIATION_HEADING = re.compile(
    r"(?:alias|arpabet|ipa|phone\w*|pronunc\w*|replace\w*|respell\w*|say|spoken|value)"
    r"(?:[ _-](?:as|form|with|spelling|text|\(.*\)))?"
)
_ARPABET = r"(?=.*[AEIOU][A-Z][012])[A-Z]{1,2}[012]?(?: +[A-Z]{1,2}[012]?)*"
_NOTATION = re.compile(rf"/.+/|(?=.* ){_ARPABET}")
_PHONETIC_LINE = re.compile(rf"(\S+) +(/.+/|\{{.+\}}|{_ARPABET})")
_CMUDICT_LINE = re.compile(r"[^a-z\s]+ +(?=.*[012])[A-Z012 ]+")
_CMUDICT_VARIANT = re.compile(r"(.+)\(\d\)")


class _Row(NamedTuple):
    line_number: int
    line: str
    cells: list[str]


def parse_lexicon_lines(text: str, path: Path) -> Iterator[LexiconEntry]:
    """Yield the entries of `text`. Raise a ValueError that names a malformed or ambiguous line."""
    lines = {
        line_number: _TRAILING_COMMENT.sub(lambda match: match[1] or "", line).strip(" ")
        for line_number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not _COMMENT_LINE.match(line)
    }
    data_lines = [line for line in lines.values() if not _POSSIBLE_COMMENT_LINE.match(line)]
    separator = _detect_separator(data_lines or list(lines.values()))
    rows = list(_split_rows(lines, separator, path))
    header_index = _find_header(rows)
    header = None if header_index is None else rows[header_index].cells
    # CMUdict writes every word in capitals, which there mark no acronym.
    is_cmudict = all(_CMUDICT_LINE.fullmatch(row.line) for row in rows)
    words = set()
    for row in rows[header_index or 0 :]:
        if row.cells == header:  # a long sheet may repeat it
            continue
        word, pronunciation = _select_cells(row, header, separator)
        variant = _CMUDICT_VARIANT.fullmatch(word)
        if variant and variant[1] in words and re.fullmatch(_ARPABET, pronunciation):
            continue
        words.add(word)
        yield f"line {row.line_number}", word.lower() if is_cmudict else word, pronunciation


def _detect_separator(lines: list[str]) -> str | None:
    """Return the key in _SEPARATORS that most lines contain, or None for a single space."""
    unquoted_lines = [re.sub(_QUOTED_CELL, "_", line) for line in lines]
    counts = {
        name: sum(bool(re.search(pattern, line)) for line in unquoted_lines)
        for name, pattern in _SEPARATORS.items()
    }
    separator = max(counts, key=counts.__getitem__)
    return separator if 2 * counts[separator] >= len(lines) else None


def _split_rows(lines: dict[int, str], separator: str | None, path: Path) -> Iterator[_Row]:
    """Yield the rows that have cells. One that starts with # or // must be plainly an entry."""
    column_count = 2  # of the widest row so far, which may have notes
    for line_number, line in lines.items():
        may_be_comment = _POSSIBLE_COMMENT_LINE.match(line)
        cells = _split_cells(line, separator)
        if cells is None:
            # With single spaces, only a line of two words has one possible split.
            is_entry = separator is None and not may_be_comment and len(line.split()) == 2
            cells = line.split() if is_entry else [line]
        has_entry_cells = 2 <= sum(map(bool, cells)) <= column_count
        if may_be_comment and (not has_entry_cells or cells[0] in ("#", "//")):
            logger.warning(
                "%s, line %d is read as a comment; quote its word if it is an entry",
                path,
                line_number,
            )
        elif any(cells):
            column_count = max(column_count, len(cells))
            yield _Row(line_number, line, cells)


def _split_cells(line: str, separator: str | None) -> list[str] | None:
    """Return None if `line` has no separator other than single spaces."""
    quoted = re.fullmatch(r'"([^"]+)"\s+"?([^"]*)"?', line)
    patterns = [_SEPARATORS[separator]] if separator else []
    if separator and separator in _CSV_DELIMITERS and separator in line:
        if separator != "=" or not re.search(_ARROW, line):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            return [cell.strip() for cell in cells]
        patterns = []
    for pattern in (*patterns, *_FALLBACK_SEPARATORS):
        if match := re.match(rf'({_QUOTED_CELL}|[^"].*?)(?:{pattern})(.*)', line):
            return [re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in match.groups()]
    match = quoted or _PHONETIC_LINE.fullmatch(line)
    return list(match.groups()) if match else None


def _select_cells(row: _Row, header: list[str] | None, separator: str | None) -> tuple[str, str]:
    """Return the word and the pronunciation of `row`."""
    cells = row.cells
    if header and (columns := _find_columns(header)) and max(columns) < len(cells):
        # Other named columns are notes. A cell beyond them indicates a stray separator.
        cells = [cells[column] for column in columns] + cells[len(header) :]
    cells = [cell for cell in cells if cell]
    location = f"line {row.line_number}"
    if separator is None and len(cells) == 1 and " " in cells[0]:
        raise ValueError(
            f"{location}: the end of the word in {quote(row.line)} is ambiguous; put a tab, = or "
            "two spaces between the word and its pronunciation"
        )
    if len(cells) != 2 or row.line.count('"') % 2 or _has_stray_separator(*cells):
        raise ValueError(
            f"{location}: expected two columns, a word and its pronunciation, separated by "
            f"{separator or ' '!r}, and found {quote(row.line)}"
        )
    word, pronunciation = cells
    if _NOTATION.fullmatch(word):
        raise ValueError(f"{location}: put the word first and its pronunciation second")
    return word, pronunciation


def _has_stray_separator(word: str, pronunciation: str) -> bool:
    is_in_word = re.search(r"\s(?:[-=]+>|[→⇒=])\s|\s[-–—=<>:~]+$", word)
    return bool(is_in_word or _STRAY_SEPARATOR.match(pronunciation))


def _find_header(rows: list[_Row]) -> int | None:
    """Return the header's index. Only titles may precede it: a row with two cells is an entry."""
    for index, row in enumerate(rows[:_MAX_HEADER_INDEX]):
        if _find_columns(row.cells):
            return index
        if sum(map(bool, row.cells)) > 1:
            break
    return None


def _find_columns(cells: list[str]) -> tuple[int, int] | None:
    """Return the indices of the word and of the pronunciation if `cells` is a header."""
    names = [cell.lower() for cell in cells]
    word_indices = [index for index, name in enumerate(names) if name in _WORD_HEADINGS]
    pronunciation_indices = [
        index for index, name in enumerate(names) if _PRONUNCIATION_HEADING.fullmatch(name)
    ]
    if word_indices and pronunciation_indices:
        return word_indices[0], pronunciation_indices[0]
    return None
