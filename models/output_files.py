"""Write to a path that a user names: a file, a symbolic link, a pipe or an open descriptor."""

import errno
import io
import os
import shutil
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from melserve.models.atomic_files import replacing

MAX_SYMLINK_DEPTH = 40


class _OutputFile(io.FileIO):
    """Adds the destination to a write error, since several outputs may be open at once."""

    def __init__(self, temporary_path: Path, destination: Path) -> None:
        super().__init__(temporary_path, "w")
        self._destination = destination
        self.write_error: OSError | None = None

    def write(self, data: Buffer, /) -> int:
        if self.write_error:  # FFmpeg retries, and PyAV would print a traceback for each error
            return memoryview(data).nbytes
        try:
            return super().write(data)
        except OSError as error:
            error.filename = str(self._destination)
            self.write_error = error
            raise


def _find_descriptor(path: Path) -> int | None:
    """Return N if `path` resolves through /dev/fd/N, as /dev/stdout does."""
    descriptor_directory = Path("/dev/fd").resolve()
    for _ in range(MAX_SYMLINK_DEPTH):
        if path.name.isdecimal() and path.parent.resolve() == descriptor_directory:
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))


@contextmanager
def spool_output(destination: BinaryIO) -> Iterator[BinaryIO]:
    """Yield a seekable temporary file, and copy it to `destination` if the block succeeds."""
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, destination)
        destination.flush()


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Yield a seekable file, whose content reaches `path` only if the block succeeds."""
    descriptor = _find_descriptor(path)
    if descriptor is None and (path.is_file() or not path.exists()):
        with replacing(path.resolve()) as temporary_path:
            raw_file = _OutputFile(temporary_path, path)
            with io.BufferedWriter(raw_file) as file:
                yield file
            if raw_file.write_error:
                raise raw_file.write_error
        return
    # Reopening a descriptor by its path would truncate a file that the shell opened with >>.
    with (
        path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream,
        spool_output(stream) as spool,
    ):
        yield spool
