"""The one training loop. Every process runs it, and the first makes the decisions."""

import logging
import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from threading import Event
from typing import NamedTuple

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch.utils.data import DataLoader
from tqdm import tqdm

from melserve.models.errors import TrainingError
from melserve.models.training.acoustic import FOCUS
from melserve.models.training.checkpoint import TrainingCheckpoint
from melserve.models.training.examples import Example, Examples
from melserve.models.training.objective import Objective
from melserve.models.training.optimizer import Optimizer
from melserve.models.training.settings import Hyperparameters

logger = logging.getLogger(__name__)

TIMED_SHARE = 0.3  # of `--minutes` that runs before the step count is fixed; decay starts later
MOST_BAD_STEPS = 10
LOADER_PROCESSES = {"cuda": 4}  # a CPU has no core to spare for them
# Python's default, a fork server, stays in the trainer's process group. A signal to that group
# kills it, and the loaders then exit before the trainer has saved.
LOADER_START_METHOD = "fork" if os.name == "posix" else "spawn"

Means = dict[str, float]


class Hooks(NamedTuple):
    record: Callable[[Means], None]  # after each good step
    save: Callable[[Means], None]  # with the run up to date, and the means since the last call


class Trainer:
    def __init__(
        self,
        objective: Objective,
        settings: Hyperparameters,
        accelerator: Accelerator,
        run: TrainingCheckpoint,
    ) -> None:
        self._objective, self._accelerator, self._run = objective, accelerator, run
        self._settings = settings
        self._shared = accelerator.prepare_model(objective.train(), device_placement=False)
        self.device = next(objective.parameters()).device
        self.optimizer = Optimizer(objective, self._settings)
        if run.optimizer:
            self.optimizer.load_state_dict(run.optimizer)

    def summed(self, values: torch.Tensor) -> torch.Tensor:
        """Over all processes."""
        total: torch.Tensor = self._accelerator.reduce(values.to(self.device), "sum")
        return total

    def step(self, example: Example) -> Means:
        """Returns the terms, or nothing where the step was not finite and so left no trace."""
        run, objective = self._run, self._objective
        # Seeding each step makes a resumed run equal to an unbroken one.
        torch.manual_seed(hash((run.seed, run.step, self._accelerator.process_index)))
        statistics = [buffer for name, buffer in objective.named_buffers() if ".running_" in name]
        backup = [buffer.clone() for buffer in statistics]
        terms = self._shared(send_to_device(example, self.device, non_blocking=True))
        # Each process's means count by their part of the whole batch.
        sizes = torch.stack([term.size.float() for term in terms.values()]) * example.counts
        parts = torch.stack([term.mean for term in terms.values()]) * sizes / self.summed(sizes)
        weights = [0 if name == FOCUS else getattr(self._settings.loss, name) for name in terms]
        objective.zero_grad()
        loss = parts @ parts.new_tensor(weights)
        self._accelerator.backward(loss * self._accelerator.num_processes)  # it averages them
        norms = [torch.nn.utils.clip_grad_norm_(n.parameters(), 1.0) for n in objective.children()]
        if not torch.stack(norms).isfinite().all():
            for buffer, old in zip(statistics, backup, strict=True):
                buffer.copy_(old)
            return {}
        self.optimizer.step(run.step, run.total_steps)
        return dict(zip(terms, self.summed(parts.detach()).tolist(), strict=True))


@contextmanager
def _deferred_signals() -> Iterator[Event]:
    """Ctrl-C and SIGTERM only set the event, so that the step can end and be saved."""
    asked, kinds = Event(), (signal.SIGINT, signal.SIGTERM)
    before = {kind: signal.getsignal(kind) for kind in kinds}

    def note(kind: int, _: object) -> None:
        asked.set()
        signal.signal(kind, before[signal.Signals(kind)])  # a second one acts at once

    for kind in kinds:
        signal.signal(kind, note)
    try:
        yield asked
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def _leave_process_group(_: int) -> None:
    """Ctrl-C and `torchrun` signal a whole group, and a loader that died of it would end the run
    before it has saved. A loader still ends with its parent."""
    if os.name == "posix":
        os.setpgid(0, 0)


def _expected_steps(run: TrainingCheckpoint) -> int | None:
    """Fixes the count, once enough of `--minutes` has been timed."""
    if run.total_steps is not None or not run.minutes or not run.seconds:
        return run.total_steps
    estimate = max(run.step, round(run.step * 60 * run.minutes / run.seconds))
    if run.seconds >= TIMED_SHARE * 60 * run.minutes:
        run.total_steps = estimate
    return estimate


def run_training(
    objective: Objective,
    examples: Examples,
    accelerator: Accelerator,
    run: TrainingCheckpoint,
    hooks: Hooks | None,
) -> None:
    """Advance `run` to its last step. Only the first process has `hooks`."""
    trainer = Trainer(objective, examples.settings, accelerator, run)
    is_first = hooks is not None
    loader_count = LOADER_PROCESSES.get(trainer.device.type, 0)
    loader = DataLoader(
        examples,
        None,
        sampler=count(run.step),
        num_workers=loader_count,
        multiprocessing_context=LOADER_START_METHOD if loader_count else None,
        pin_memory=trainer.device.type == "cuda",
        worker_init_fn=_leave_process_group,
    )
    sums: Counter[str] = Counter()
    good_steps = bad_steps = 0

    def save_now() -> float:
        nonlocal good_steps
        if hooks:
            run.weights, run.optimizer = objective.state_dict(), trainer.optimizer.state_dict()
            hooks.save({name: total / good_steps for name, total in sums.items()})
        sums.clear()
        good_steps = 0
        return time.monotonic()

    saved_at = save_now()  # whatever is wrong with saving shows before any time is spent
    expected = _expected_steps(run)
    if run.is_done:
        return
    bar = tqdm(None, run.model, expected, initial=run.step, disable=None if is_first else True)
    with bar, _deferred_signals() as asked:
        began = time.monotonic()
        for example in loader:
            means = trainer.step(example)
            own = torch.tensor([(time.monotonic() - began) * is_first, asked.is_set()])
            seconds, stops = trainer.summed(own).tolist()
            run.step, run.seconds = run.step + 1, run.seconds + seconds
            if means:
                sums.update(means)
                good_steps, bad_steps = good_steps + 1, 0
                if hooks:
                    hooks.record(means)
            else:
                run.skipped_steps, bad_steps = run.skipped_steps + 1, bad_steps + 1
                logger.warning("step %d was not finite and is skipped", run.step)
            if bad_steps >= MOST_BAD_STEPS:
                raise TrainingError(
                    f"{bad_steps} steps in a row were not finite; the last checkpoint is kept. "
                    "Try a lower rate, or mixed_precision: false, in a --config file"
                )
            bar.total = _expected_steps(run)
            bar.set_postfix(dict(list(means.items())[:1]), refresh=False)
            bar.update()
            if run.is_done or stops or time.monotonic() - saved_at > examples.settings.save_seconds:
                saved_at = save_now()
            if run.is_done:
                return
            if stops:
                logger.info("stopped and saved; run the same command to go on")
                raise KeyboardInterrupt
            began = time.monotonic()
