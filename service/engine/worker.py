"""The threads that compute: schedule, run, deliver."""

import logging
import threading
import time
from collections.abc import Sequence

from melserve.service.engine.backends.eager import EagerBackend
from melserve.service.engine.chunk import Chunk
from melserve.service.engine.piece import ActivePiece
from melserve.service.engine.runners.base import Call
from melserve.service.engine.scheduler import Scheduler, Step
from melserve.service.engine.voice import ServedVoice
from melserve.service.metrics import Metrics

logger = logging.getLogger(__name__)

STUCK_SECONDS = 120  # a step takes well under a second


class Workers:
    def __init__(self, backend: EagerBackend, metrics: Metrics) -> None:
        self._backend, self._metrics = backend, metrics
        self.scheduler = Scheduler(backend)
        # It guards the scheduler, and all that a synthesis shares between threads.
        self.lock = threading.RLock()
        self.work_came = threading.Condition(self.lock)
        self._stopping = False
        self.failure: Exception | None = None  # what ended a worker
        self._busy_since: list[float | None] = [None] * backend.workers
        self._threads = [
            threading.Thread(target=self._work, args=[at], name=f"melserve-{at}", daemon=True)
            for at in range(backend.workers)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def healthy(self) -> bool:
        oldest = min(filter(None, self._busy_since), default=None)
        is_stuck = oldest is not None and time.monotonic() - oldest > STUCK_SECONDS
        return not (self.failure or is_stuck or self._stopping)

    def stop(self) -> None:
        was_healthy = self.healthy
        with self.lock:
            self._stopping = True
            self.work_came.notify_all()
        if was_healthy:
            for thread in self._threads:
                thread.join()
            self._backend.close()

    def _next_step(self) -> Step | None:
        with self.lock:
            while not self._stopping:
                if step := self.scheduler.next_step(time.monotonic()):
                    if not step.is_wide and self.scheduler.has_work():
                        self.work_came.notify()
                    return step
                self.work_came.wait()
        return None

    def _work(self, index: int) -> None:
        try:
            self._backend.enter_thread()
            while step := self._next_step():
                self._busy_since[index] = time.monotonic()
                self._take_step(step) if step.rows else self._read_text(step)
                self._busy_since[index] = step = None  # an idle worker must not keep a voice alive
        except Exception as error:
            logger.critical("the engine cannot go on", exc_info=error)
            self.failure = error

    def _read_text(self, step: Step) -> None:
        with self._metrics.stage("text"):
            pieces = step.leader.read_text(step.wanted_pieces)
        with self.lock:
            self.scheduler.finish(step, time.monotonic())
            step.leader.receive(pieces, are_new=True)

    def _take_step(self, step: Step) -> None:
        pieces = [row.piece for row in step.rows]
        for piece in pieces:
            if piece.queued_at is not None:
                self._metrics.queue_wait.observe(time.monotonic() - piece.queued_at)
                piece.queued_at = None
        results = self.run(step.leader.voice, pieces, step.is_wide)
        with self.lock:
            self.scheduler.finish(step, time.monotonic())
            for (synthesis, piece, _), (chunks, call) in zip(step.rows, results, strict=True):
                synthesis.receive([(piece, chunks, call)])

    def run(
        self, voice: ServedVoice, pieces: Sequence[ActivePiece], wide: bool
    ) -> list[tuple[list[Chunk], Call | None]]:
        """A batch that fails is halved, until it fits in memory or the fault is one piece's."""
        calls = [piece.call for piece in pieces if piece.call]
        stage = calls[0].stage
        try:
            with self._metrics.stage(stage.name):
                outputs = voice.compiled[stage].run(self._backend.collate(calls), wide)
        except Exception as error:
            self._backend.check_device()
            if len(pieces) == 1:
                pieces[0].error = error
                return [([], None)]
            # A handler that kept the error would keep the batch's tensors, through its traceback.
            logger.warning("a batch of %d failed and is split: %s", len(pieces), repr(error))
        else:
            self._metrics.batch_size.observe(len(pieces))
            return [
                piece.advance([part[at] for part in outputs]) for at, piece in enumerate(pieces)
            ]
        halves = pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
        return [result for half in halves for result in self.run(voice, half, wide)]
