"""`melserve import`."""

import logging
import shutil
from pathlib import Path

from melserve.models.atomic_files import TEMPORARY_FILE_PATTERN
from melserve.models.directory_lock import LOCK_FILE, lock_output_directory
from melserve.models.errors import MelserveError
from melserve.models.storage import WEIGHTS_FILE
from melserve.models.voice import VOCODER_FOLDER, write_voice
from melserve.service.settings import ImportSettings
from melserve.service.sources import read_source

logger = logging.getLogger(__name__)

MARKER_FILE = ".importing"  # exists while the voice's files are being written


def _check_output_directory(directory: Path) -> None:
    """Accept only a directory that is absent, is empty, or holds an incomplete import."""
    allowed_names = {LOCK_FILE}
    if (directory / MARKER_FILE).exists():  # config.json is written last, and completes the voice
        allowed_names |= {MARKER_FILE, VOCODER_FOLDER, WEIGHTS_FILE}
    if directory.is_file() or not all(
        path.name in allowed_names or path.match(TEMPORARY_FILE_PATTERN)
        for path in directory.glob("*")
    ):
        raise MelserveError(f"{directory} is not empty; choose another --out")


def _delete_incomplete_voice(directory: Path) -> None:
    if (directory / VOCODER_FOLDER).exists():
        shutil.rmtree(directory / VOCODER_FOLDER)
    (directory / WEIGHTS_FILE).unlink(missing_ok=True)


def run(settings: ImportSettings) -> None:
    directory = settings.out
    _check_output_directory(directory)
    voice = read_source(settings.checkpoint, settings)
    with lock_output_directory(directory):
        _check_output_directory(directory)  # another import may have finished during the read
        _delete_incomplete_voice(directory)
        (directory / MARKER_FILE).touch()
        try:
            write_voice(directory, voice)
        except OSError:
            _delete_incomplete_voice(directory)
            raise
        (directory / MARKER_FILE).unlink()
    logger.info("saved a %s voice in %s", voice.config.network.kind, directory)
