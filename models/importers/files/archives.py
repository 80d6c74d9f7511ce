"""Unpacking a zip or a tar: plain files only, inside one folder, within limits."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from melserve.models.errors import VoiceError

MAX_BYTES = 4 * 2**30
MAX_MEMBERS = 20_000
MAX_EXPANSION = 100  # weights hardly compress; only what is built to fill a disk does
SMALL_BYTES = 64 * 2**20  # below this, any expansion is harmless

_DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError,
    RuntimeError, ValueError,
)  # fmt: skip


def check_size(path: Path, members: int, size: int) -> None:
    if members > MAX_MEMBERS:
        raise VoiceError(f"{path} holds more than {MAX_MEMBERS} files")
    limit = min(MAX_BYTES, max(SMALL_BYTES, MAX_EXPANSION * path.stat().st_size))
    if size > limit:
        raise VoiceError(f"{path} unpacks to more than its limit of {limit // 2**20} MiB")


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except _DAMAGE as error:
        raise VoiceError(f"{path} is truncated or damaged; copy or download it again") from error
    members = archive.infolist()
    try:
        check_size(path, len(members), sum(member.file_size for member in members))
    except VoiceError:
        archive.close()
        raise
    return archive


def inside(folder: Path, name: str, origin: Path) -> Path:
    """Where a name that `origin` gives lies in the folder."""
    relative = PureWindowsPath(name)  # which splits at both kinds of slash
    if relative.anchor or ".." in relative.parts:
        raise VoiceError(f"{origin} names {name!r}, which lies outside its folder")
    return folder.joinpath(*relative.parts)


def _zip_files(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with open_zip(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, archive.open(member)


def _tar_files(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    size = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            size += member.size
            check_size(path, count, size)
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, content


def unpack(path: Path, folder: Path, is_zip: bool) -> None:
    """No link is ever made, so no later member can be written through one."""
    try:
        for name, content in (_zip_files if is_zip else _tar_files)(path):
            target = inside(folder, name, path)
            target.parent.mkdir(parents=True, exist_ok=True)
            with content, target.open("wb") as file:
                shutil.copyfileobj(content, file)
    except _DAMAGE as error:
        raise VoiceError(f"cannot unpack {path}, which may be truncated: {error}") from error
