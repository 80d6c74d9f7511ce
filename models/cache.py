"""The folder for what is slow to prepare and can be made again."""

import hashlib
import logging
import os
import zlib
from functools import cache
from pathlib import Path

from melserve.models.atomic_files import replacing

logger = logging.getLogger(__name__)

CHECKSUM_BYTES = 4


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def cache_path(kind: str, *contents: bytes) -> Path:
    """Named after all that the entry is made from, so that it can never be stale."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "melserve"
    name = digest(b"".join(map(digest, contents))).hex()[:32]
    return Path(os.environ.get("MELSERVE_CACHE") or home) / kind / name


def _compute_checksum(path: Path, content: bytes) -> bytes:
    """Include the entry's name, so that another entry's content is rejected."""
    return zlib.crc32(content, zlib.crc32(path.name.encode())).to_bytes(CHECKSUM_BYTES)


@cache
def _warn_once_of_invalid_entries(directory: Path) -> None:
    logger.warning("cache entries in %s fail their checksum, and are recomputed", directory)


def read_cache_entry(path: Path) -> bytes | None:
    """Return the entry's content, or None if it is missing or fails its checksum."""
    try:
        entry = path.read_bytes()
    except FileNotFoundError:
        return None
    content = entry[CHECKSUM_BYTES:]
    if entry[:CHECKSUM_BYTES] != _compute_checksum(path, content):
        _warn_once_of_invalid_entries(path.parent)
        return None
    return content


def write_cache_entry(path: Path, content: bytes) -> None:
    with replacing(path, sync=False) as temporary_path:  # the checksum detects a lost write
        temporary_path.write_bytes(_compute_checksum(path, content) + content)
