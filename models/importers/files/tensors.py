"""What a file of weights or statistics holds, as dicts, lists and tensors."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from melserve.models.errors import VoiceError
from melserve.models.importers.files.archives import open_zip
from melserve.models.importers.files.formats import FileFormat, format_of
from melserve.models.importers.files.pickles import Rebuilder, Recorder, Storage


def _torch(path: Path) -> Any:
    with open_zip(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        if f"{root}/constants.pkl" in archive.namelist():
            raise VoiceError(f"{path} is a TorchScript program; save its state_dict instead")
        records = Recorder(io.BytesIO(archive.read(f"{root}/data.pkl"))).load()
        return Rebuilder(lambda storage: archive.read(f"{root}/data/{storage.key}")).rebuild(
            records
        )


def _old_torch(path: Path) -> Any:
    """Before torch 1.6: five pickles, then each storage after its length."""
    with path.open("rb") as file:
        recorder = Recorder(file)
        *_, records, keys = (recorder.load() for _ in range(5))
        places, end = {}, path.stat().st_size
        for key in keys:
            size = int.from_bytes(file.read(8), "little") * recorder.storages[key].dtype.itemsize
            places[key] = file.tell(), size
            if file.tell() + size > end:
                raise EOFError("it ends within a tensor")
            file.seek(size, io.SEEK_CUR)

        def read(storage: Storage) -> bytes:
            start, size = places[storage.key]
            file.seek(start)
            return file.read(size)

        return Rebuilder(read).rebuild(records)


def _pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return Rebuilder().rebuild(Recorder(file).load())


def _numpy(path: Path) -> Any:
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        if np.lib.format.read_array_header_1_0(file)[2].hasobject:
            return Rebuilder().rebuild(Recorder(file).load())[0]
    return torch.tensor(np.load(path, mmap_mode="r", allow_pickle=False))


def _hdf5(path: Path) -> Any:
    import pyfive  # type: ignore[import-untyped]

    with pyfive.File(str(path)) as file:
        small = [name for name in file if 0 < getattr(file[name], "size", 0) <= 2**16]
        return {name: torch.tensor(file[name][...]) for name in small}


_READERS: dict[FileFormat, Callable[[Path], Any]] = {
    "torch": _torch,
    "old_torch": _old_torch,
    "pickle": _pickle,
    "safetensors": load_file,
    "numpy": _numpy,
    "hdf5": _hdf5,
}


def read_tensors(path: Path) -> Any:
    reader = _READERS.get(format_of(path))
    if reader is None:
        what = "empty" if path.stat().st_size == 0 else "not a torch, Paddle or safetensors file"
        raise VoiceError(f"{path} is {what}")
    try:
        return reader(path)
    except (VoiceError, ImportError):
        raise
    except Exception as error:  # a damaged pickle can fail in any way at all
        cause = str(error)[:200] or type(error).__name__
        raise VoiceError(f"{path} is truncated or damaged: {cause}") from error
