"""What a stage's calls cost. It is measured in arithmetic and not by a clock, so that a busy
moment at start-up cannot change how a voice's speech is cut and batched."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from melserve.models.stages import Stage


class Rates(NamedTuple):
    """What one worker gets through in a second, roughly."""

    operations: float  # calls of torch's functions
    weights: float  # that are read from memory
    products: float  # multiply-adds


class Cost(NamedTuple):
    """In seconds."""

    fixed: float  # of a call; the rows of a batch share it
    per_unit: float  # of each token, frame or step, padding included

    def of(self, units: int) -> float:
        return self.fixed + self.per_unit * units


class _Counter(TorchFunctionMode):
    operations = weights = products = 0

    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        output = function(*arguments, **(options or {}))
        self.operations += isinstance(output, Tensor)
        if function in (functional.linear, functional.conv2d, functional.conv_transpose2d):
            source, weight = arguments[:2]
            values = (source if function is functional.conv_transpose2d else output).numel()
            self.weights += weight.numel()
            self.products += values * weight.numel() // len(weight)
        return output


@torch.inference_mode()
def measure_cost(stage: Stage, inputs: Sequence[Tensor], size: int, rates: Rates) -> Cost:
    with _Counter() as counts:
        stage.run(*inputs)
    fixed = counts.operations / rates.operations + counts.weights / rates.weights
    return Cost(fixed, max(1, counts.products) / rates.products / size)
