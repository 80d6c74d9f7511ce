"""Stages as plain PyTorch, which is the reference, and what every backend has in common."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from melserve.models.stages import Stage
from melserve.service.engine.batching import collate
from melserve.service.engine.cost import Rates
from melserve.service.engine.runners.base import Array, Call

TOLERANCE = 0.08  # of an output's norm; rounding stays well below, and a broken kernel far above

_tf32_lock = threading.Lock()

Function = Callable[..., Sequence[Tensor]]
# Takes a batch, and whether it may use the other workers' cores.
Run = Callable[[Sequence[Array], bool], Sequence[Array]]


class Compiled(NamedTuple):
    run: Run
    precision: str = "fp32"
    shares_batches: bool = True
    # It waits for its weights, so one batch on all cores, which reads them once, beats one on each.
    prefers_one_batch: bool = False


class ProbeCall(NamedTuple):
    """A call on the voice's own speech, with what it gives in fp32."""

    inputs: Sequence[Array]
    outputs: Sequence[Array]


class Probed(NamedTuple):
    """What a stage did while its voice spoke the probe."""

    examples: Sequence[ProbeCall]
    sizes: Sequence[int]  # of those calls
    room: int  # the tokens, frames or steps that the scheduler lets its batch hold


def compute_relative_error(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """Return the largest error of any output, as a fraction of the expected output's norm.

    It is infinite if a shape differs or a value is not finite.
    """
    errors = [0.0]
    for output, reference in zip(actual, expected, strict=True):
        if output.shape != reference.shape:
            return math.inf
        distance = (output.float() - reference.float()).norm()
        error = distance / reference.float().norm().clamp(min=1e-30)
        errors.append(float(error.nan_to_num(math.inf, math.inf)))
    return max(errors)


def check_outputs(actual: Sequence[Tensor], expected: Sequence[Tensor], reference: str) -> None:
    """Raise ValueError if the error is over TOLERANCE. `reference` names what gave `expected`."""
    error = compute_relative_error(actual, expected)
    if error > TOLERANCE:
        raise ValueError(f"relative error {error:.3f} against {reference} exceeds {TOLERANCE}")


def tensors(arrays: Sequence[Array]) -> list[Tensor]:
    return [torch.from_numpy(np.asarray(array)) for array in arrays]


def without_padding(fast: Sequence[Array], plain: Sequence[Array]) -> list[Tensor]:
    """A backend's outputs, cut to the shapes of a plain run's."""
    pairs = zip(tensors(fast), plain, strict=True)
    return [own[tuple(map(slice, other.shape))] for own, other in pairs]


@contextmanager
def disable_tf32() -> Iterator[None]:
    """Compute fp32 products, convolutions and LSTMs at full precision inside the block.

    TF32 would change some durations. The settings are global to the process, which may be the
    caller's own program, so they are restored afterwards.
    """
    backends: Any = torch.backends
    operators = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    with _tf32_lock:
        previous = [operator.fp32_precision for operator in operators]
        try:
            for operator in operators:
                operator.fp32_precision = "ieee"
            yield
        finally:
            for operator, precision in zip(operators, previous, strict=True):
                operator.fp32_precision = precision


class EagerBackend:
    workers = 1
    widest = 1  # the cores that one call may use while the other workers are idle
    # Whether a row's numbers are the same in a batch of any shape. Otherwise the order of its
    # sums may change, and Tacotron2's feedback and the vocoder's phase magnify that rounding.
    is_batch_invariant = False
    # Whether the calls of one stage run one at a time, so that only different stages overlap.
    serialises_stages = False

    def __init__(self, device: torch.device, rows_alone: bool = False) -> None:
        """With `rows_alone`, a piece has its calls to itself, and always the same ones."""
        self.device, self.rows_alone = device, rows_alone
        self.rates, self.max_rows = Rates(1e5, 1e10, 5e10), 1 if rows_alone else 32
        self.max_units = 16384  # in a batch, padding included
        self.largest_chunk = 512  # frames; a CPU is fastest within its cache
        self.length_step = 32  # each new length makes the libraries prepare kernels
        if device.type == "cuda":
            self.use_gpu_budgets()

    def use_gpu_budgets(self) -> None:
        self.rates = Rates(1e5, 5e11, 1e13)
        self.largest_chunk = 1024
        self.max_rows = 1 if self.rows_alone else 64

    def collate(self, calls: Sequence[Call]) -> Sequence[Any]:
        """Return the inputs of a compiled stage for a batch of calls."""
        return collate(calls, self.length_step)

    def enter_thread(self) -> None:
        """Called by each of our own threads that computes."""
        torch.set_flush_denormal(True)  # values that fade towards zero would slow a CPU many times
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)

    def check_device(self) -> None:
        """Raises after a fault that has made the device useless to this process."""
        if self.device.type == "cuda":
            # Synchronising the whole device would break another thread's graph capture.
            torch.cuda.current_stream(self.device).synchronize()

    def release_memory(self) -> None:
        """So that one large job does not hold the card."""
        torch.cuda.empty_cache()

    def close(self) -> None:
        """Called once no thread computes any more."""

    @torch.inference_mode()
    def run_on_device(
        self, function: Function, inputs: Sequence[Array], wide: bool = False
    ) -> list[Array]:
        with disable_tf32() if self.device.type == "cuda" else nullcontext():
            outputs = function(*(tensor.to(self.device) for tensor in tensors(inputs)))
        return [output.cpu().numpy() for output in outputs]

    def calibrates(self, stage: Stage) -> bool:
        """Whether the stage's faster form is fitted to its examples, which must then be rich."""
        return False

    def check(self, stage: Stage, run: Run, probed: Probed) -> None:
        """A faster form may serve only if it reproduces fp32's outputs."""
        for inputs, outputs in probed.examples[:2]:
            fast = without_padding(run(inputs, False), outputs)
            check_outputs(stage.compared(*fast), stage.compared(*tensors(outputs)), "fp32")

    def compile(self, stages: Mapping[Stage, Probed]) -> dict[Stage, Compiled]:
        return {stage: Compiled(partial(self.run_on_device, stage.run)) for stage in stages}
