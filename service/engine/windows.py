"""Cutting a growing sequence of frames into overlapping windows."""

from typing import NamedTuple

import numpy as np

from melserve.service.engine.chunk import Floats


class Window(NamedTuple):
    """Frames `first` to `last` are read, so that `start` to `stop` come out as in a whole run."""

    first: int
    start: int
    stop: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first

    def kept(self, scale: int = 1) -> slice:
        return slice((self.start - self.first) * scale, (self.stop - self.first) * scale)


def next_window(
    done: int, available: int, complete: bool, context: int | None, most: int
) -> Window:
    """`complete` says that no more frames will come. A context of None is all of them."""
    if context is None:
        return Window(0, done, available, available)
    ready = available - done - (0 if complete else context)
    stop = done + (ready if complete and ready <= most + context else min(ready, most))  # no sliver
    return Window(max(0, done - context), done, stop, min(available, stop + context))


class Frames:
    """A sequence that grows at its end and is forgotten from its start. Places count from there."""

    def __init__(self, width: int) -> None:
        self._held, self._forgotten = np.zeros((0, width), np.float32), 0

    def __len__(self) -> int:
        return self._forgotten + len(self._held)

    def between(self, first: int, last: int) -> Floats:
        """Also forgets all that lies before `first`."""
        self._held, self._forgotten = self._held[first - self._forgotten :], first
        return self._held[: last - first]

    def extend(self, frames: Floats) -> None:
        self._held = np.concatenate([self._held, frames])
