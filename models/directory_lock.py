"""Give one command at a time access to an output directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from melserve.models.atomic_files import TEMPORARY_FILE_PATTERN
from melserve.models.errors import MelserveError

LOCK_FILE = ".lock"


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`, and delete the temporary files that a killed writer left."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise MelserveError(f"another run is writing to {directory}") from None
    with lock:
        for temporary_path in directory.rglob(TEMPORARY_FILE_PATTERN):
            temporary_path.unlink()
        yield
