"""Replace a file so that readers see either its old content or all of its new content."""

import errno
import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

logger = logging.getLogger(__name__)

TEMPORARY_FILE_PATTERN = f".*.{'[0-9a-f]' * 32}.partial"
DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
O_TMPFILE = 0 if not DESCRIPTOR_DIRECTORY.is_dir() else getattr(os, "O_TMPFILE", 0)


def _create_temporary_file(temporary_path: Path) -> tuple[int, Path]:
    """Return a new file's descriptor and a path that opens it.

    The file is anonymous, so the kernel deletes it if the process is killed. Only on a file system
    without O_TMPFILE, such as NFS, is it created at `temporary_path`.
    """
    try:
        descriptor = os.open(temporary_path.parent, O_TMPFILE | os.O_RDWR, 0o666)
    except OSError as error:
        if error.errno not in (errno.EOPNOTSUPP, errno.EISDIR):
            raise
        return os.open(temporary_path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666), temporary_path
    return descriptor, DESCRIPTOR_DIRECTORY / str(descriptor)


def _copy_permissions(path: Path, descriptor: int) -> None:
    """Give the open file the group, the owner and the mode of the file at `path`."""
    old_status = path.stat()
    new_status = os.fstat(descriptor)
    try:
        # Two calls, since only root may change the owner, and any member may set the group.
        if new_status.st_gid != old_status.st_gid:
            os.fchown(descriptor, -1, old_status.st_gid)
        if new_status.st_uid != old_status.st_uid:
            os.fchown(descriptor, old_status.st_uid, -1)
    except OSError as error:
        logger.warning("cannot preserve the owner and group of %s: %s", path, error.strerror)
    os.fchmod(descriptor, stat.S_IMODE(old_status.st_mode))


@contextmanager
def replacing(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a path to write to. That file replaces `path` if the block succeeds.

    With `sync`, the content is flushed to the disk first, so a power failure cannot truncate it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name[:40]}.{uuid4().hex}.partial")
    descriptor, writable_path = _create_temporary_file(temporary_path)
    try:
        yield writable_path
        if sync:
            os.fsync(descriptor)
        if writable_path != temporary_path:
            # src_dir_fd selects linkat(), which follows the symbolic link in /proc.
            os.link(writable_path, temporary_path, src_dir_fd=descriptor)
        if path.exists():
            _copy_permissions(path, descriptor)
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(writable_path), str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        os.close(descriptor)
        temporary_path.unlink(missing_ok=True)
