"""The corpus that is kept in `--out`. It is the user's to correct, so it is only ever added to."""

import csv
import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import soundfile
from pydantic import BaseModel, ValidationError
from tqdm import tqdm

from melserve.models.atomic_files import replacing
from melserve.models.audio.files import first_sample_rate
from melserve.models.cache import digest
from melserve.models.errors import TrainingError
from melserve.models.text_files import read_text_file
from melserve.models.training.corpus.clip import ONLY_SPEAKER
from melserve.models.training.corpus.files import SOURCES_FILE
from melserve.models.training.corpus.layouts import read_corpus
from melserve.models.training.cutting.audio import evened, read_spans
from melserve.models.training.cutting.cuts import NO_WORDS, Cut
from melserve.models.training.cutting.sources import SourceRecording
from melserve.models.training.output import write_report
from melserve.models.validation import format_validation_error

logger = logging.getLogger(__name__)

LIST_FILE, LEFT_OUT_FILE, CLIPS_FOLDER = "metadata.csv", "left-out.tsv", "clips"
HIGHEST_RATE = 48000


class CutRecord(BaseModel):
    """What a corpus was cut from."""

    language: str | None = None
    recordings: dict[str, str] = {}  # their names, by `SourceRecording.key`


def read_record(folder: Path) -> CutRecord:
    """An empty one for any other corpus."""
    if not (path := folder / SOURCES_FILE).is_file():
        return CutRecord()
    try:
        return CutRecord.model_validate_json(read_text_file(path))
    except ValidationError as error:
        raise TrainingError(f"cannot read {path}: {format_validation_error(error)}") from error


def _write_record(folder: Path, record: CutRecord) -> None:
    with replacing(folder / SOURCES_FILE) as draft:
        draft.write_text(json.dumps(record.model_dump(), indent=1) + "\n", "utf-8")


def _clip_name(source: SourceRecording, cut: Cut) -> str:
    """It tells where in which recording the clip starts."""
    stem = re.sub(r"[\W_]+", "-", source.path.stem)[:40].strip("-")
    minutes, seconds = divmod(round(cut.span[0], 1), 60)
    return f"{CLIPS_FOLDER}/{stem}-{source.key[:6]}-{minutes:03.0f}m{seconds:04.1f}s.flac"


def _write_audio(
    folder: Path, source: SourceRecording, cuts: Sequence[Cut], bar: "tqdm[Any]"
) -> None:
    rate = min(first_sample_rate(source.path), HIGHEST_RATE)
    clips = read_spans(source.path, rate, (cut.span for cut in cuts))
    for cut, samples in zip(cuts, clips, strict=True):
        with replacing(folder / _clip_name(source, cut)) as draft, draft.open("wb") as file:
            soundfile.write(file, evened(samples, rate), rate, format="flac")
        bar.update()


def _format_list(rows: dict[str, tuple[str, str]]) -> str:
    table = [("path", "text", "speaker"), *((name, *rows[name]) for name in sorted(rows))]
    width = 2 if {speaker for _, speaker in rows.values()} == {ONLY_SPEAKER} else 3
    return "".join("|".join(cell.replace("|", " ") for cell in row[:width]) + "\n" for row in table)


def _write_list(folder: Path, new: dict[str, tuple[str, str]]) -> None:
    """Merge `new` with the user's rows. Back up a list that has more, such as a notes column."""
    path = folder / LIST_FILE
    old_rows = {}
    if path.exists():
        old_rows = {clip.name: (clip.text, clip.speaker) for clip in read_corpus(path)}
        if (content := path.read_bytes()) != _format_list(old_rows).encode(errors="replace"):
            backup_path = folder / f"{LIST_FILE}.{digest(content).hex()[:8]}.bak"
            with replacing(backup_path) as temporary_path:
                temporary_path.write_bytes(content)
            logger.warning("%s is reformatted; its old content is in %s", path, backup_path.name)
    with replacing(path) as temporary_path:
        temporary_path.write_text(_format_list(new | old_rows), "utf-8", "replace")


def _write_left_out(folder: Path, new: list[list[str]]) -> None:
    path = folder / LEFT_OUT_FILE
    old = csv.reader(read_text_file(path).splitlines() if path.exists() else [], delimiter="\t")
    rows = [["path", "text", "reason"], *old, *new]
    write_report(path, dict.fromkeys(map(tuple, rows)))


def add_clips(folder: Path, cuts: dict[SourceRecording, list[Cut]], language: str) -> None:
    """Those that are left out are written too, so that the user can listen and take them in."""
    _write_record(folder, record := read_record(folder))  # from now on the folder is known as ours
    worded = {source: [c for c in own if c.fault != NO_WORDS] for source, own in cuts.items()}
    total = sum(map(len, worded.values()))
    with tqdm(desc="writing clips", total=total, unit="clip", disable=None) as bar:
        for source, own in worded.items():
            _write_audio(folder, source, own, bar)
    named = [(_clip_name(s, cut), s.speaker, cut) for s, own in worded.items() for cut in own]
    _write_list(folder, {name: (cut.text, who) for name, who, cut in named if not cut.fault})
    _write_left_out(folder, [[name, cut.text, cut.fault] for name, _, cut in named if cut.fault])
    recordings = record.recordings | {source.key: source.name for source in cuts}
    _write_record(folder, CutRecord(language=language, recordings=recordings))
