"""Finds the files that a corpus's lines name."""

import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

from melserve.models.audio.files import HEADERLESS_FORMATS, has_audio_stream
from melserve.models.text.tables import word_set
from melserve.models.training.corpus.clip import UnusableClipError

AUDIO_SUFFIXES = frozenset(HEADERLESS_FORMATS) | word_set("""
    .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .caf .flac .flv .m4a .m4b .m4v .mka .mkv
    .mov .mp2 .mp3 .mp4 .mpeg .mpg .oga .ogg .opus .sph .spx .w64 .wav .weba .webm .wma .wmv .wv
""")
# Files with any other suffix are probed for audio when a list names them.
NON_AUDIO_SUFFIXES = word_set("""
    .csv .data .json .jsonl .lab .list .md .npy .npz .pt .srt .textgrid .tsv .txt .vtt
""")

SOURCES_FILE = "melserve-sources.json"  # marks a corpus that melserve has cut


def walk(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden, through links, in an order that is the same everywhere.

    A corpus that was cut into a folder below is left out: it holds the same speech again.
    """
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen or (seen and SOURCES_FILE in files):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def is_audio_file(path: Path) -> bool:
    """Decide by the suffix if it is a known one, and otherwise by the content."""
    suffix = path.suffix.lower()
    # Unlike Path.is_file, this never raises, whatever a cell holds.
    if suffix in NON_AUDIO_SUFFIXES or not os.path.isfile(path):  # noqa: PTH113
        return False
    return suffix in AUDIO_SUFFIXES or has_audio_stream(path)


def _parts(name: str) -> tuple[str, ...]:
    """Innermost first, without letter case or an audio suffix."""
    path = PurePosixPath(name.replace("\\", "/").lower())
    return (path.stem if path.suffix in AUDIO_SUFFIXES else path.name, *path.parent.parts[::-1])


class FileIndex:
    """A list's paths are often another machine's, so files are known by how their paths end."""

    def __init__(self, folder: Path, suffixes: Collection[str]) -> None:
        self._folder = folder
        self._by_stem: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        self._unindexed_paths: dict[str, list[Path]] = defaultdict(list)  # by name and by stem
        for path in walk(folder):
            if path.suffix.lower() in suffixes:
                self._by_stem[path.stem.lower()][path.parent.name.lower()].append(path)
            elif path.suffix.lower() not in NON_AUDIO_SUFFIXES:
                for key in {path.name.lower(), path.stem.lower()}:
                    self._unindexed_paths[key].append(path)

    def paths(self) -> list[Path]:
        return sorted(p for homes in self._by_stem.values() for ps in homes.values() for p in ps)

    def matches(self, name: str) -> list[Path]:
        """Those of the same stem that share the most folders with `name`."""
        stem, *folders = _parts(name)
        homes = self._by_stem.get(stem, {})
        home = folders[0] if folders else "wavs"
        found = homes.get(home) or [path for paths in homes.values() for path in paths]

        def shared(path: Path) -> int:
            theirs = [part.lower() for part in path.parent.parts[::-1]]
            return len(list(takewhile(bool, map(eq, folders, theirs))))

        most = max(map(shared, found), default=0)
        return [path for path in found if shared(path) == most]


class AudioIndex(FileIndex):
    """Finds recordings. A file with an unknown suffix is probed only if a list names it."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory, AUDIO_SUFFIXES)

    def _find_exact_path(self, name: str) -> Path | None:
        bases = (self._folder, self._folder.absolute().parent, Path())
        if not Path(name).suffix:
            return None
        return next((base / name for base in bases if is_audio_file(base / name)), None)

    def _find_candidates(self, name: str) -> list[Path]:
        if paths := self.matches(name):
            return paths
        unknown_paths = self._unindexed_paths.get(_parts(name)[0], [])
        return list(filter(is_audio_file, unknown_paths))

    def knows(self, name: str) -> bool:
        return bool(self._find_candidates(name) or self._find_exact_path(name))

    def find(self, name: str) -> Path:
        if path := self._find_exact_path(name):
            return path
        if not (paths := self._find_candidates(name)):
            raise UnusableClipError(f"missing: no audio file of that name in {self._folder}")
        # An id that is a path from the list's directory takes precedence over other namesakes.
        paths = [path for path in paths if path.parent == (self._folder / name).parent] or paths
        if len({path.parent for path in paths}) > 1:
            raise UnusableClipError(f"both {paths[0]} and {paths[-1]} have that name; give a path")
        return min(paths, key=_get_format_rank)


def _get_format_rank(path: Path) -> tuple[bool, int, str]:
    """Prefer wav, then other containers, then the telephony format with the highest rate."""
    suffix = path.suffix.lower()
    sample_rate = HEADERLESS_FORMATS[suffix][1] if suffix in HEADERLESS_FORMATS else sys.maxsize
    return suffix != ".wav", -sample_rate, suffix
