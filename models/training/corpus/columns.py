"""Which column of a table holds what: by its header, or else by its contents."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from melserve.models.errors import TrainingError
from melserve.models.training.corpus.rows import IN_TEXTS, Row, warn_of_ignored_lines

# Each role's names, without case or punctuation, the most telling first.
HEADINGS = {
    "audio": "audiofilepath audiopath audiofile audiofilename wavfilename wavpath wavfile filepath "
    "path filename file audio wav recording clip clipid uttid utteranceid id name",
    "text": "normalizedtext normalisedtext normalizedtranscription normalisedtranscription "
    "textnormalized normalized normalised text transcript transcription sentence prompt utterance",
    "speaker": "speaker speakername speakerid spk spkid clientid voice",
    "phonemes": "phonemes phones",
}
HEADER_ROWS = 20  # titles and notes may stand above the header
FEW_SPEAKERS = 4  # so many different names are believable in a table of any length
NOTE = re.compile(
    r"(?:ok|okay|good|bad|redo|retake|done|todo|keep|skip|check(?:ed)?|noisy|yes|no"
    r"|comments?|notes?|remarks?)\b",
    re.I,
)
HELP = "add a header that names the columns path, text and, if there is one, speaker"


class Columns(NamedTuple):
    audio: list[int]  # of each role's columns, the first that is filled counts
    text: list[int]
    speaker: list[int]
    phonemes: list[int]


def cell_at(cells: Sequence[str], places: list[int]) -> str:
    return next((cells[at] for at in places if at < len(cells) and cells[at]), "")


def _match_headings(headings: Sequence[str]) -> Columns:
    plain = [re.sub(r"[\W_]", "", heading.lower()) for heading in headings]
    return Columns(
        *([plain.index(n) for n in names.split() if n in plain] for names in HEADINGS.values())
    )


def named_columns(headings: Sequence[str]) -> Columns | None:
    columns = _match_headings(headings)
    return columns._replace(audio=columns.audio[:1]) if columns.audio and columns.text else None


def _letters(cells: list[str]) -> int:
    return sum(character.isalpha() for cell in cells for character in cell)


def _related(cells: list[str], others: list[str]) -> bool:
    """Whether most of them share a word, as a text and its normalised form do."""
    pairs = [pair for pair in zip(cells, others, strict=True) if all(pair)]
    words = [[set(re.findall(r"\w+", cell.lower())) for cell in pair] for pair in pairs]
    return 2 * sum(not one.isdisjoint(other) for one, other in words) >= len(words)


def _inferred(path: Path, rows: list[Row], is_audio: Callable[[str], bool]) -> Columns:
    width = max(len(row.cells) for row in rows)
    table = {at: [cell_at(row.cells, [at]) for row in rows] for at in range(width)}
    audio = max(table, key=lambda at: sum(map(is_audio, table[at][:200])))
    del table[audio]
    phonemes = [at for at, cells in table.items() if all(c.startswith("{") for c in cells)][:1]
    worded = [at for at in table if at not in phonemes and any(table[at])] or phonemes
    if not worded:
        raise TrainingError(f"{path} has one column; a line is path|text")
    # A speaker's name may be longer than a short text, but it repeats.
    wordiest = max(worded, key=lambda at: _letters(list(set(table[at]))))
    texts = [at for at in worded if at == wordiest or _related(table[at], table[wordiest])]
    others = [at for at in worded if at not in texts]
    for at in others:
        names = [row.cells[at : at + 1] for row in rows if len(row.cells) > 1]
        is_speaker = all(names) and len(set(table[at])) <= max(FEW_SPEAKERS, len(rows) / 2)
        # No layout has a speaker after both forms of the text, where people put their remarks.
        may_be_notes = (len(texts) > 1 and at > max(texts)) or any(map(NOTE.match, table[at]))
        if len(others) > 1 or not is_speaker or (may_be_notes and len(set(table[at])) > 1):
            raise TrainingError(
                f"{path}: column {at + 1} is neither a form of the text nor plainly the speaker; "
                + HELP
            )
    return Columns([audio], texts[::-1], others, phonemes)


def find_columns(
    path: Path, rows: list[Row], separator: str, is_audio: Callable[[str], bool]
) -> tuple[Columns, list[Row]]:
    """Also returns the rows that are clips."""
    all_rows = rows
    for header in rows[:HEADER_ROWS]:
        if columns := named_columns(header.cells):
            all_rows = [row for row in rows if row.cells != header.cells]
            # Concatenated lists may have clips above the header.
            rows = [
                row
                for row in all_rows
                if row.line > header.line or is_audio(cell_at(row.cells, columns.audio))
            ]
            width = len(header.cells)
            break
        matches = _match_headings(header.cells)
        if matches.audio and matches.speaker and len(header.cells) == 2:
            raise TrainingError(f"{path}, line {header.line}: the header names no text column")
    else:
        # A title or a comment is one cell that names no recording.
        rows = [row for row in rows if len(row.cells) > 1 or is_audio(row.cells[0])] or rows
        width = min((len(row.cells) for row in rows if len(row.cells) > 1), default=1)
    clip_lines = {row.line for row in rows}
    ignored_lines = [row.line for row in all_rows if row.line not in clip_lines]
    warn_of_ignored_lines(path, ignored_lines, "ignored, since it names no recording")
    for row in rows:
        if separator in IN_TEXTS and len(row.cells) > width:
            raise TrainingError(
                f"{path}, line {row.line}: '{separator}' may be a separator or part of the text; "
                'put the text between two " marks, or separate the columns with |'
            )
    if columns:
        long_lines = [row.line for row in rows if len(row.cells) > width]
        warn_of_ignored_lines(path, long_lines, f"ignored the cells after the header's {width}")
    return columns or _inferred(path, rows, is_audio), rows
