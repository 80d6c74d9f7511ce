"""The few shapes that a stage is captured for. A call is padded to the smallest that holds it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from melserve.models.stages import Stage

BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)
TOKEN_COUNTS = (64, 112, 160, 256, 512)
FRAME_COUNTS = (32, 64, 128, 256, 384, 512, 640, 1024, 1536)
MAX_PADDED_POSITIONS = 16384  # batch size times length
WINDOW_MARGIN = 64  # frames; it holds any usual vocoder's context on both sides
MIN_DECODER_TOKENS = 192  # a window of any length can refer to all the tokens of a usual piece


class Shape(NamedTuple):
    batch_size: int
    lengths: Mapping[str, int]  # of each axis that varies

    def resolve(self, axes: Sequence[int | str]) -> tuple[int, ...]:
        """Return the shape of an input that has `axes` after the batch's."""
        sizes = (self.lengths[axis] if isinstance(axis, str) else axis for axis in axes)
        return self.batch_size, *sizes

    def holds(self, lengths: Mapping[str, int]) -> bool:
        return all(length <= self.lengths[axis] for axis, length in lengths.items())


def _get_varying_axes(stage: Stage) -> list[str]:
    """Return the names of the axes that vary. The work grows with the last."""
    axes = (axis for stage_input in stage.inputs.values() for axis in stage_input.axes)
    return list(dict.fromkeys(axis for axis in axes if isinstance(axis, str)))


def _derive_lengths(length: int, axes: Sequence[str]) -> dict[str, int]:
    """Return each axis's length when the last has `length`. The others cost little."""
    token_count = max(MIN_DECODER_TOKENS, length // 2)
    lengths = {axis: token_count if axis == "tokens" else length + WINDOW_MARGIN for axis in axes}
    return lengths | {axes[-1]: length}


def iter_shapes(stage: Stage, max_units: int, step_count: int) -> Iterator[Shape]:
    """Yield the shapes that batches of at most `max_units` tokens, frames or steps need.

    They ascend by length and then by batch size. `step_count` is a recurrent stage's steps a call.
    """
    axes = _get_varying_axes(stage)
    ladder = TOKEN_COUNTS if axes[-1] == "tokens" else FRAME_COUNTS
    for shorter, length in zip((0, *ladder), ladder, strict=False):
        min_units = step_count if stage.is_recurrent else shorter + 1
        for smaller, batch_size in zip((0, *BATCH_SIZES), BATCH_SIZES, strict=False):
            is_reachable = (smaller + 1) * min_units <= max_units
            if batch_size == 1 or (is_reachable and batch_size * length <= MAX_PADDED_POSITIONS):
                yield Shape(batch_size, _derive_lengths(length, axes))
