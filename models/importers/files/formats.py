"""What a file is, by its first bytes."""

from pathlib import Path
from typing import Literal

from melserve.models.errors import VoiceError
from melserve.models.importers.files.archives import open_zip

FileFormat = Literal[
    "torch", "old_torch", "pickle", "safetensors", "zip", "tar", "numpy", "hdf5", "other"
]
WEIGHT_FORMATS = ("torch", "old_torch", "pickle", "safetensors")

_OLD_TORCH_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")


def read_start(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            start = file.read(size)
    except OSError as error:
        raise VoiceError(f"cannot read {path}: {error.strerror}") from error
    if start.startswith(b"version https://git-lfs"):
        raise VoiceError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    return start


def format_of(path: Path) -> FileFormat:
    start = read_start(path, 512)
    if start.startswith(b"PK\x03\x04"):
        with open_zip(path) as archive:
            is_torch = any(name.partition("/")[2] == "data.pkl" for name in archive.namelist())
        return "torch" if is_torch else "zip"
    if start[4:9] == b"\0\0\0\0{":
        return "safetensors"
    if start.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        return "old_torch" if _OLD_TORCH_MAGIC in start[:32] else "pickle"
    if start.startswith(_COMPRESSED) or start[257:262] == b"ustar":
        return "tar"
    if start.startswith(b"\x93NUMPY"):
        return "numpy"
    return "hdf5" if start.startswith(b"\x89HDF") else "other"
