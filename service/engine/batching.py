"""From several pieces' calls to one padded batch."""

from collections.abc import Sequence

import numpy as np
import torch

from melserve.service.engine.runners.base import Array, Call

_TYPES = {torch.float32: np.float32, torch.float64: np.float64, torch.int64: np.int64}


def _padded(rows: Sequence[Array], dtype: type, step: int) -> Array:
    length = -(-max(map(len, rows)) // step) * step
    padded: Array = np.zeros((len(rows), length, *rows[0].shape[1:]), dtype)
    for own, row in zip(padded, rows, strict=True):
        own[: len(row)] = row
    return padded


def collate(calls: Sequence[Call], step: int = 1) -> list[Array]:
    """Rows are padded with zeros, and each axis that varies to a multiple of `step`."""
    batch: list[Array] = []
    columns = zip(*(call.inputs for call in calls), strict=True)
    for (axes, dtype), rows in zip(calls[0].stage.inputs.values(), columns, strict=True):
        if axes:
            batch.append(_padded(rows, _TYPES[dtype], step if isinstance(axes[0], str) else 1))
        else:
            batch.append(np.array(rows, _TYPES[dtype]))
    return batch
