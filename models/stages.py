"""A stage: one part of inference, as a pure function of tensors that any backend can run."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from melserve.models.audio.mel import MelScale
from melserve.models.config import Config


class Int8(NamedTuple):
    """Which of a stage's matrices may run in int8, and where their inputs get a scale.

    It is `fixed` by the voice's own speech, or found anew for each `row` of a batch of vectors, or
    for each whole `piece`. So neither a neighbour nor a window's size can change a piece's sound.
    """

    least_weights: int
    scaling: Literal["fixed", "row", "piece"]


# Smaller matrices decide the light vocoder's pitch and phase, and make a decoder's last frames.
SMALL_MATRIX = 100_000


def structure_of(*parts: Any) -> str:
    """Sizes and configs as text, less the fields that only training or a buffer holds."""

    def kept(part: Any) -> Any:
        fields = part.model_dump() if isinstance(part, Config) else part
        if not isinstance(fields, dict):
            return fields
        names = (name for name in fields if not name.endswith(("dropout", "mean", "std")))
        return {name: kept(fields[name]) for name in names}

    return repr([kept(part) for part in parts])


class Input(NamedTuple):
    """The axes after the batch's. A name in place of a size marks one that varies."""

    axes: tuple[int | str, ...] = ()
    dtype: torch.dtype = torch.float32


class Part(NamedTuple):
    """A share of one row's call, which another core can run at the same time."""

    inputs: Sequence[NDArray[Any]]
    kept: slice  # along its first output; the parts' stretches join to the whole call's


def even_cuts(length: int, count: int, shortest: int, reread: float = 0) -> list[tuple[int, int]]:
    """At most `count` stretches of a length, as (start, stop), that take equally long.

    Each stretch also does the share `reread` of the work for all that lies before it.
    """
    count = max(1, min(count, length // shortest))
    ends = list(accumulate(((1 - reread) ** at for at in range(count)), initial=0.0))
    return list(pairwise(round(length * end / ends[-1]) for end in ends))


class Stage(nn.Module):
    """Every input and output has the batch first, and a row's result depends on no other row."""

    name: ClassVar[str]
    inputs: Mapping[str, Input]
    structure: str  # with its weights, this says all that it computes
    int8: Int8 | None = None
    tolerates_fp16 = False
    is_recurrent = False
    # A stage that reads a tensor's values on the host can be neither exported nor recorded.
    traceable = True
    is_separable = False

    def run(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs: tuple[Tensor, ...] = self(*inputs)
        return outputs

    def first_step(self, *inputs: Tensor) -> Sequence[Tensor]:
        """From the inputs of `run` to those of `forward`."""
        return inputs

    def split(self, inputs: Sequence[NDArray[Any]], count: int) -> Sequence[Part]:
        """At most `count` parts, if it is separable. The last part gives the other outputs."""
        raise NotImplementedError

    def compared(self, *outputs: Tensor) -> Sequence[Tensor]:
        """What a faster form of the stage must reproduce."""
        return outputs[:1]


class RecurrentStage(Stage):
    """`forward` is one step, and `run` takes as many as its last input has on its second axis.

    The inputs are constants, then the state, then that one. A step returns the new state and
    then its outputs, which `run` stacks on the second axis.
    """

    state_size: ClassVar[int]
    is_recurrent = True

    def first_step(self, *inputs: Tensor) -> Sequence[Tensor]:
        return *inputs[:-1], inputs[-1][:, 0]

    def prepare_constants(self, *constants: Tensor) -> Sequence[Tensor]:
        """Return what `compute_step` reads of the constants. It is computed once for a run."""
        raise NotImplementedError

    def compute_step(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Take one step from the prepared constants, the state and the step's own input."""
        raise NotImplementedError

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        constants = self.prepare_constants(*inputs[: -self.state_size - 1])
        return self.compute_step(*constants, *inputs[-self.state_size - 1 :])

    def run(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        constants = self.prepare_constants(*inputs[: -self.state_size - 1])
        state = inputs[-self.state_size - 1 : -1]
        outputs = []
        for step_input in inputs[-1].unbind(1):
            results = self.compute_step(*constants, *state, step_input)
            state = results[: self.state_size]
            outputs.append(results[self.state_size :])
        return (*state, *(torch.stack(steps, 1) for steps in zip(*outputs, strict=True)))


class ToMel(nn.Module):
    """From a network's scale to the mel's. As buffers, its values are no part of a graph."""

    mean: Tensor
    std: Tensor

    def __init__(self, scale: MelScale, bands: int) -> None:
        super().__init__()
        self.scale = scale
        self.register_buffer("mean", torch.tensor(scale.mean).expand(bands).clone())
        self.register_buffer("std", torch.tensor(scale.std).expand(bands).clone())

    def forward(self, output: Tensor) -> Tensor:
        return self.scale.clip(output.float()) * self.std + self.mean
