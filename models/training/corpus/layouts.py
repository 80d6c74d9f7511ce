"""The layouts that corpora come in."""

import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from melserve.models.errors import TextFileError, TrainingError
from melserve.models.text_files import read_text_file
from melserve.models.training.corpus.clip import ONLY_SPEAKER, Clip, UnusableClipError
from melserve.models.training.corpus.columns import Columns, cell_at, find_columns, named_columns
from melserve.models.training.corpus.files import AudioIndex, FileIndex, is_audio_file, walk
from melserve.models.training.corpus.rows import choose_separator, split_rows, warn_of_ignored_lines
from melserve.models.training.corpus.transcripts import read_transcript

logger = logging.getLogger(__name__)

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".list", ".data")
LIST_STEMS = ("metadata", "manifest")
JSON_OBJECT = re.compile(r'[\s\[]*\{\s*("|$)')
FESTIVAL_LIST = "etc/txt.done.data"
FESTIVAL_LINE = re.compile(r'\s*\(\s*([^\s"]+)\s*"(.*)"\s*\)\s*')
PROMPT_LINE = re.compile(r'\s*([^\s:|,;"]+)\s*:(?![\\/])\s*(.*)')  # id: text, and not C:\path
SAMPLED_LINES = 200
GENDER_DIRECTORIES = ("female", "male")  # M-AILABS has by_book/GENDER/SPEAKER/BOOK
SUBTITLE_SUFFIXES = (".srt", ".vtt")
SIDECAR_SUFFIXES = (".lab", ".txt", *SUBTITLE_SUFFIXES)  # the first that is there counts
# What tools put after a recording's name: talk.mp3.srt, talk.en-US.vtt, talk.info.json.
NAME_ENDING = re.compile(r"\.(?:[a-z][a-z0-9]{1,3}(?:[-_]\w+)?)$")
NO_TEXT = "missing: no .txt or .lab beside it"
LAYOUTS = "A corpus is a recording, a folder of recordings, or a list of path|text lines"


def _clip(cells: Sequence[str], columns: Columns, audio: AudioIndex) -> Clip:
    name, text, speaker, phonemes = (cell_at(cells, places) for places in columns)
    clip = Clip(name, None, text, speaker or ONLY_SPEAKER, phonemes)
    try:
        return replace(clip, path=audio.find(name))
    except UnusableClipError as error:
        return replace(clip, fault=str(error))


def _json_lines(path: Path, lines: list[str], audio: AudioIndex) -> Iterator[Clip]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError) as error:
            raise TrainingError(
                f"{path}, line {number} is not one whole JSON object: {error}"
            ) from error
        if not (columns := named_columns(list(fields))):
            raise TrainingError(f"{path}, line {number} needs audio_filepath and text")
        clip = _clip(["" if v is None else str(v).strip() for v in fields.values()], columns, audio)
        if fields.get("offset"):
            clip = replace(clip, fault="it has an offset; cut the clip into a file of its own")
        yield clip


def _kaldi_pairs(path: Path) -> dict[str, str]:
    lines = read_text_file(path).split("\n") if path.exists() else []
    pairs: dict[str, str] = {}
    for line_number, line in enumerate(lines, 1):
        if words := line.split():
            value = " ".join(words[1:])
            if pairs.setdefault(words[0], value) != value:
                raise TrainingError(f"{path}, line {line_number} repeats the id {words[0]!r}")
    return pairs


def _kaldi(path: Path, audio: AudioIndex) -> Iterator[Clip]:
    """A command in wav.scp is never run; its clip is looked for under its id."""
    files, speakers = (_kaldi_pairs(path.with_name(name)) for name in ("wav.scp", "utt2spk"))
    for name, text in _kaldi_pairs(path).items():
        file = files[name] if audio.knows(files.get(name, "")) else name
        yield _clip([file, text, speakers.get(name, "")], Columns([0], [1], [2], []), audio)


def _festival(path: Path, lines: list[str], audio: AudioIndex) -> Iterator[Clip]:
    for number, line in enumerate(lines, 1):
        if found := FESTIVAL_LINE.fullmatch(line):
            # A backslash escapes a quote, and Russian prompts have a + before a stressed vowel.
            text = re.sub(r'\\(?=["\\])|\+(?=[аеёиоуыэюя])', "", found[2], flags=re.I)
            yield _clip([found[1], text.strip()], Columns([0], [1], [], []), audio)
        elif line.strip() and not line.startswith(";"):
            raise TrainingError(f'{path}, line {number} is not of the form ( name "text" )')


def _is_prompt_list(lines: list[str], audio: AudioIndex) -> bool:
    """Return True if most lines have the form `id: text`, and an id names a recording."""
    sample = [line for line in lines if line.strip() and not line.startswith((";", "#"))]
    names = [match[1] for line in sample[:SAMPLED_LINES] if (match := PROMPT_LINE.fullmatch(line))]
    return 2 * len(names) > len(sample[:SAMPLED_LINES]) and any(map(audio.knows, names))


def _read_prompt_list(path: Path, lines: list[str], audio: AudioIndex) -> list[Clip]:
    clips = []
    ignored_lines = []
    for line_number, line in enumerate(lines, 1):
        if match := PROMPT_LINE.fullmatch(line):
            clip = _clip([match[1], " ".join(match[2].split())], Columns([0], [1], [], []), audio)
            if re.fullmatch(r"\[.*\]|<.*>", clip.text):  # such as [a beep]
                clip = replace(clip, fault="its text describes a sound, and is not speech")
            clips.append(clip)
        elif line.strip() and not line.startswith((";", "#")):
            ignored_lines.append(line_number)
    warn_of_ignored_lines(path, ignored_lines, "ignored, since it is not of the form id: text")
    return clips


def _listed(path: Path, audio: AudioIndex) -> list[Clip]:
    if path.name == "text":
        return list(_kaldi(path, audio))
    lines = [
        "" if line.startswith(("# ", "```")) else line for line in read_text_file(path).split("\n")
    ]
    if any(JSON_OBJECT.match(line) for line in lines[:10]):
        return list(_json_lines(path, lines, audio))
    if any(map(FESTIVAL_LINE.fullmatch, lines[:10])):
        return list(_festival(path, lines, audio))
    if _is_prompt_list(lines, audio):
        return _read_prompt_list(path, lines, audio)
    separator = choose_separator(lines, audio.knows)
    if not (rows := list(split_rows(path, lines, separator, audio.knows))):
        return []
    columns, rows = find_columns(path, rows, separator, audio.knows)
    return [_clip(row.cells, columns, audio) for row in rows]


def _sidecars(files: Iterable[Path]) -> dict[Path, Path]:
    """By the path of their recording, whose name is in lower case and has no suffix."""
    texts = [path for path in files if path.suffix.lower() in SIDECAR_SUFFIXES]
    texts.sort(key=lambda path: (-SIDECAR_SUFFIXES.index(path.suffix.lower()), path))
    stems = {path.with_name(path.stem.lower()): path for path in texts}
    shortened = {stem.parent / NAME_ENDING.sub("", stem.name): path for stem, path in stems.items()}
    return shortened | stems


def _with_sidecar(path: Path, folder: Path, sidecars: dict[Path, Path]) -> Clip:
    """Each first-level folder is a speaker, where there are several."""
    parts, file = path.relative_to(folder).parts, sidecars.get(path.with_name(path.stem.lower()))
    clip = Clip("/".join(parts), path, "", parts[0] if parts[1:] else ONLY_SPEAKER, text_file=file)
    if file is None:
        return replace(clip, fault=NO_TEXT)
    try:
        read = read_transcript if file.suffix.lower() in SUBTITLE_SUFFIXES else read_text_file
        return replace(clip, text=" ".join(read(file).split()))
    except (TextFileError, TrainingError) as error:
        return replace(clip, fault=str(error))


def _is_prose(path: Path, audio: AudioIndex) -> bool:
    """Rather than a list of clips."""
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in SUBTITLE_SUFFIXES
    lines = [line for line in read_text_file(path).split("\n") if line.strip()][:SAMPLED_LINES]
    if _is_prompt_list(lines, audio):
        return False
    cells = (cell.strip(' "(') for line in lines for cell in re.split(r'[|\t;,"]', line[:1000]))
    return 2 * max(sum("|" in line for line in lines), sum(map(audio.knows, cells))) < len(lines)


def _select_standard_lists(paths: Sequence[Path]) -> list[Path]:
    """Return metadata.csv if it is among `paths`, or else every metadata.* and manifest.*."""
    lists = [path for path in paths if path.name.lower() == "metadata.csv"]
    return lists or [path for path in paths if path.stem.lower() in LIST_STEMS]


def _names_recordings(path: Path, audio: AudioIndex) -> bool:
    lines = read_text_file(path).split("\n")[:SAMPLED_LINES]
    cells = (cell.strip() for line in lines for cell in re.split(r'[|\t;,":]', line[:1000]))
    return any(map(audio.knows, cells))


def _find_nested_lists(directory: Path) -> list[Path]:
    """Return the standard lists of the subdirectories, at any depth."""
    paths = (path for path in walk(directory) if path.suffix.lower() in LIST_SUFFIXES)
    groups = groupby(paths, lambda path: path.parent)
    return [path for _, siblings in groups for path in _select_standard_lists(list(siblings))]


def _infer_speaker(list_path: Path, root: Path) -> str:
    """Return M-AILABS's speaker directory, or else the first directory below `root`."""
    *_, grandparent, parent, _ = ("", "", "", *list_path.absolute().parent.parts)
    if grandparent in GENDER_DIRECTORIES:
        return parent
    return next(iter(list_path.parent.relative_to(root).parts), ONLY_SPEAKER)


def _read_nested_lists(lists: list[Path], directory: Path, audio: AudioIndex) -> list[Clip]:
    """Concatenate the lists. Ids are looked up below each list's directory, since they repeat."""
    root = Path(os.path.commonpath([path.parent for path in lists]))
    clips = []
    for path in lists:
        local_audio = AudioIndex(path.parent)
        speaker = _infer_speaker(path, root)
        for clip in _listed(path, local_audio if local_audio.paths() else audio):
            name = f"{path.parent.relative_to(directory)}/{clip.name}"
            has_speaker = clip.speaker != ONLY_SPEAKER
            clips.append(replace(clip, name=name, speaker=clip.speaker if has_speaker else speaker))
    listed_paths = {clip.path for clip in clips}
    list_directories = {path.parent for path in lists}
    return clips + [
        Clip(str(path.relative_to(directory)), path, "", fault="missing: no list names it")
        for path in audio.paths()
        if path not in listed_paths and list_directories.isdisjoint(path.parents)
    ]


def _clips_of_folder(folder: Path, audio: AudioIndex) -> list[Clip]:
    lists = [
        path
        for path in [*sorted(folder.glob("[!.]*")), folder / FESTIVAL_LIST]
        if path.suffix.lower() in LIST_SUFFIXES + SUBTITLE_SUFFIXES or path.name == "text"
        if path.is_file() and not audio.knows(path.stem)
        if not audio.knows(NAME_ENDING.sub("", path.stem))
        if not path.name.lower().startswith(("readme", "licen"))
    ]
    usual = _select_standard_lists(lists)
    if not usual:
        nested_lists = [p for p in _find_nested_lists(folder) if _names_recordings(p, audio)]
        if nested_lists and not any(_names_recordings(path, audio) for path in lists):
            return _read_nested_lists(nested_lists, folder, audio)
    sidecars = {} if usual else _sidecars(walk(folder))
    clips = [_with_sidecar(path, folder, sidecars) for path in audio.paths()]
    if any(clip.text for clip in clips) or not lists:
        return clips
    if len(lists := usual or lists) > 1:
        names = ", ".join(path.name for path in lists[:5])
        raise TrainingError(
            f"{folder} holds several lists ({names}); give one as the corpus, or name a "
            "transcript after its recording"
        )
    if not usual and _is_prose(lists[0], audio):  # a book, say, with a recording for each chapter
        return [replace(clip, text_file=lists[0]) for clip in clips]
    return _listed(lists[0], audio)


def read_corpus(corpus: Path, alignments: Path | None = None) -> list[Clip]:
    """`corpus` is a recording, a folder or a list. TextGrids are in `alignments`, or beside it."""
    for path in (corpus, alignments):
        if path and not path.exists():
            raise TrainingError(f"{path} does not exist")
    folder = corpus if corpus.is_dir() else corpus.parent
    if is_audio_file(corpus):
        return [_with_sidecar(corpus, folder, _sidecars(folder.iterdir()))]
    if corpus.suffix.lower() == ".data" and folder.absolute().name == "etc":
        folder = folder.absolute().parent  # Festival's recordings are in wav/, beside etc/
    audio = AudioIndex(folder)
    if (
        corpus.is_file()
        and audio.knows(NAME_ENDING.sub("", corpus.stem))
        and _is_prose(corpus, audio)
    ):
        raise TrainingError(f"{corpus} is a transcript; give its recording as the corpus")
    clips = _clips_of_folder(folder, audio) if corpus.is_dir() else _listed(corpus, audio)
    if not clips:
        raise TrainingError(f"{corpus} lists no clips. {LAYOUTS}")
    grids = FileIndex(alignments or folder, [".textgrid"])
    spellings: dict[str, str] = {}  # Ann and ann are one speaker
    for index, clip in enumerate(clips):
        found = grids.matches(str(clip.path)) if clip.path else []
        if len(found) > 1:
            logger.warning("%s: both %s and %s match; neither is used", clip.name, *found[:2])
        speaker = spellings.setdefault(clip.speaker.casefold(), clip.speaker)
        clips[index] = replace(
            clip, speaker=speaker, textgrid=found[0] if len(found) == 1 else None
        )
    if alignments and not any(clip.textgrid for clip in clips):
        raise TrainingError(f"{alignments} holds no .TextGrid with the name of a clip")
    return clips
