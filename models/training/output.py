"""The `--out` folder: locking it, saving the voice, and the list of skipped clips."""

import csv
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torch import nn

from melserve.models.atomic_files import replacing
from melserve.models.directory_lock import lock_output_directory
from melserve.models.errors import TrainingError, VoiceError
from melserve.models.storage import CONFIG_FILE, read_config
from melserve.models.training.checkpoint import CHECKPOINT_FILE
from melserve.models.training.corpus.clip import Skipped
from melserve.models.training.corpus.files import SOURCES_FILE
from melserve.models.voice import Voice, VoiceConfig, write_voice

logger = logging.getLogger(__name__)

SKIPPED_FILE, SKIPPED_HEADER = "skipped.tsv", ("clip", "reason")
CORPUS_FOLDER = "corpus"
# A checkpoint holds up to three values for a weight, and is there twice while it is replaced.
BYTES_A_WEIGHT = 2 * 3 * 4 + 2 * 2


def _is_ours(path: Path) -> bool:
    """What a run writes ahead of its first checkpoint."""
    if path.name == CORPUS_FOLDER:
        return (path / SOURCES_FILE).is_file() or (path.is_dir() and not any(path.glob("[!.]*")))
    return path.name == SKIPPED_FILE and path.read_bytes().startswith(
        "\t".join(SKIPPED_HEADER).encode()
    )


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """A folder that holds anything else than a run, or whose run is under way, is refused."""
    if not (folder / CHECKPOINT_FILE).exists() and (
        folder.is_file() or not all(map(_is_ours, folder.glob("[!.]*")))
    ):
        raise TrainingError(f"{folder} is not empty and holds no training run; choose another")
    with lock_output_directory(folder):
        yield


def check_space(folder: Path, networks: nn.Module) -> None:
    stored = path.stat().st_size if (path := folder / CHECKPOINT_FILE).exists() else 0
    needed = BYTES_A_WEIGHT * sum(weight.numel() for weight in networks.parameters()) - stored
    if (free := shutil.disk_usage(folder).free) < needed:
        raise TrainingError(
            f"{folder} needs {needed / 1e6:.0f} MB, and has {free / 1e6:.0f} MB free"
        )


def write_report(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Separated by tabs. A spreadsheet would run a cell that starts like a formula."""
    cells = (["'" * cell.startswith(tuple("=+-@")) + cell for cell in row] for row in rows)
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(cells)


def report_skipped(folder: Path, skipped: Skipped) -> None:
    rows = sorted((clip.name, reason) for clip, reason in skipped)
    write_report(folder / SKIPPED_FILE, [SKIPPED_HEADER, *rows])
    for name, reason in rows:
        logger.warning("skipping %s: %s", repr(name[:200])[1:-1], reason)


def read_edited_config(directory: Path) -> VoiceConfig | None:
    """Return the config of a run's saved voice, which the user may have edited, if it exists."""
    if not (directory / CONFIG_FILE).exists():
        return None
    try:
        return read_config(directory, VoiceConfig)
    except VoiceError as error:
        raise TrainingError(f"{error}; correct that file, or delete it to reset it") from error


def save_voice(directory: Path, voice: Voice) -> None:
    """Save the weights, and preserve every edit that the user has made to config.json."""
    try:
        config = read_edited_config(directory) or voice.config
    except TrainingError as error:  # an edit during the run must not end it
        logger.warning("saved the checkpoint but not the voice: %s, and run again", error)
        return
    write_voice(directory, replace(voice, config=config), half=True)
