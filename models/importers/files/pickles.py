"""Reading pickles without running them.

Nothing that a pickle names is imported or called. Each name becomes a record of how it was used;
the records that describe tensors, arrays and dicts are then rebuilt here, and the rest dropped.
"""

import math
import pickle
from collections.abc import Callable
from typing import IO, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

MAX_DEPTH = 32

_OPTIMIZERS = ("optimizer", "main_optimizer")  # the bulk of a file, and never needed
_STORAGE_TYPES = {
    "FloatStorage": torch.float32, "DoubleStorage": torch.float64, "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16, "LongStorage": torch.int64, "IntStorage": torch.int32,
    "ShortStorage": torch.int16, "CharStorage": torch.int8, "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}  # fmt: skip


class Storage(NamedTuple):
    key: str
    dtype: torch.dtype


class Record:
    name = ""
    arguments: tuple[Any, ...]
    entries: dict[Any, Any]
    state: Any

    def __new__(cls, *arguments: Any, **_: Any) -> Self:
        record = super().__new__(cls)
        record.arguments, record.entries, record.state = arguments, {}, None
        return record

    def __call__(self, *_: Any) -> Self:
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, _: Any) -> None:
        """The items of a list's subclass are never weights."""


class Recorder(pickle._Unpickler):
    """Python's unpickler, not C's, whose memo one index in a file can blow up to gigabytes."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.storages: dict[str, Storage] = {}

    def find_class(self, module: str, name: str) -> type[Record]:
        return type("Record", (Record,), {"name": name})

    def persistent_load(self, pid: Any) -> Any:
        if pid[0] == "module":  # old files that hold a whole network refer to its classes so
            return pid[1]
        storage = Storage(str(pid[2]), _STORAGE_TYPES[pid[1].name])
        return self.storages.setdefault(storage.key, storage)


def _bytes(value: Any) -> bytes:
    """Protocol 2 has no bytes, and writes them as a call that encodes a string."""
    if isinstance(value, Record):
        value = value.arguments[0] if value.arguments else b""
    return value.encode("latin1") if isinstance(value, str) else bytes(memoryview(value))


class Rebuilder:
    """From records to dicts, lists, tensors and plain values. All else becomes None."""

    def __init__(self, read_storage: Callable[[Storage], bytes] | None = None) -> None:
        self._read_storage = read_storage
        self._storages: dict[Storage, Tensor] = {}
        self._done: dict[int, Any] = {}  # shared parts are rebuilt once, however often named

    def rebuild(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, str | int | float):
            return value
        if depth > MAX_DEPTH:
            raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
        if id(value) not in self._done:
            self._done[id(value)] = self._rebuild(value, depth + 1)
        return self._done[id(value)]

    def _rebuild(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict):
            return {
                key: self.rebuild(item, depth)
                for key, item in value.items()
                if isinstance(key, str) and not key.startswith(_OPTIMIZERS)
            }
        if isinstance(value, list | tuple):
            return [self.rebuild(item, depth) for item in value]
        if not isinstance(value, Record):
            return None
        match value.name, value.arguments:
            case ("_rebuild_tensor" | "_rebuild_tensor_v2", (storage, offset, shape, strides, *_)):
                return self._tensor(storage, offset, shape, strides)
            case ("_rebuild_parameter" | "_rebuild_parameter_with_state", (tensor, *_)):
                return self.rebuild(tensor, depth)
            case ("tuple", ((str(), array),)):  # Paddle's tensor within a dict, after its name
                return self.rebuild(array, depth)
            case ("_reconstruct", _):
                _, shape, dtype, is_fortran, data = value.state
                if isinstance(data, list):  # of objects, which is how numpy saves a dict
                    return self.rebuild(data, depth)
                return self._array(data, dtype, shape, "F" if is_fortran else "C")
            case ("_frombuffer", (data, dtype, shape, order, *_)):
                return self._array(data, dtype, shape, order)
            case ("scalar", (dtype, data)):
                number = self._array(data, dtype, (), "C")
                return None if number is None else number.item()
        return self.rebuild(value.entries, depth) or None

    def _tensor(self, storage: Storage, offset: int, shape: Any, strides: Any) -> Tensor:
        if self._read_storage is None:
            raise ValueError("it names tensors that it does not hold")
        if storage not in self._storages:
            data = bytearray(self._read_storage(storage))
            flat = torch.frombuffer(data, dtype=storage.dtype) if data else torch.empty(0)
            self._storages[storage] = flat
        if math.prod(shape) > len(self._storages[storage]):
            raise ValueError("a tensor is larger than its data")
        return self._storages[storage].as_strided(shape, strides, offset)

    @staticmethod
    def _array(data: Any, dtype: Record, shape: Any, order: Any) -> Tensor | None:
        code = dtype.arguments[0]
        if code not in ("f2", "f4", "f8", "i4", "i8"):
            return None
        stored = np.dtype((">" if dtype.state[1] == ">" else "<") + code)
        array = np.frombuffer(_bytes(data), stored).reshape(shape, order=order)
        return torch.from_numpy(array.astype(code, order="C"))
