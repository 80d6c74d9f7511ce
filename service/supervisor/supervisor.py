"""Starts, replaces, reloads and drains the worker processes.

uvicorn's supervisor does not fit: it imports the application again in each worker, shares one
accept queue, and restarts the workers on SIGHUP, which would close their WebSockets.
"""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, Concatenate

import torch

from melserve.models.errors import MelserveError
from melserve.service.api.middleware.access import ApiKeys
from melserve.service.metrics import Metrics
from melserve.service.reloading import KeyReloader, start_reload_threads
from melserve.service.server import Listeners, log_ready
from melserve.service.settings import ServeSettings
from melserve.service.signals import request_reload
from melserve.service.supervisor.aggregation import Snapshot, merge_snapshots, select_cumulative
from melserve.service.supervisor.channel import ChannelClosedError
from melserve.service.supervisor.dispatch import HTTP, WYOMING, Dispatcher
from melserve.service.supervisor.planning import WorkerPlan
from melserve.service.supervisor.process import WorkerProcess
from melserve.service.supervisor.worker import WorkerServer

logger = logging.getLogger(__name__)

MAX_CONSECUTIVE_DEATHS = 3
STABLE_SECONDS = 60  # a worker that was ready for this long resets its count of deaths
SCRAPE_TIMEOUT_SECONDS = 2  # after this, a scrape uses a worker's previous snapshot


async def call_workers[**P, R](
    workers: Iterable[WorkerProcess],
    method: Callable[Concatenate[Any, P], Awaitable[R]],
    *args: P.args,
    **kwargs: P.kwargs,
) -> dict[int, R]:
    """Call `method` in all `workers` at once. Return the results of those that live, by index."""
    results = {}

    async def call_worker(worker: WorkerProcess) -> None:
        with suppress(ChannelClosedError):
            results[worker.index] = await worker.channel.call(method, *args, **kwargs)

    await asyncio.gather(*map(call_worker, workers))
    return results


class Supervisor:
    """Workers are forks of this process, so it must never initialize CUDA or run a network."""

    def __init__(
        self, settings: ServeSettings, keys: ApiKeys, listeners: Listeners, plans: list[WorkerPlan]
    ) -> None:
        if settings.lexicon and settings.lexicon.is_fifo():
            raise MelserveError(
                f"--lexicon {settings.lexicon} is a pipe, which only one worker could read; "
                "use a regular file or --workers 1"
            )
        self._settings = settings
        self._keys = keys
        self._listeners = listeners
        self._plans = plans
        self._workers: dict[int, WorkerProcess] = {}
        self._ready_since: dict[int, float] = {}
        self._devices = ""  # empty until all workers have been ready
        self._metrics = Metrics(torch.device("cpu"))
        self._exited_metrics: Snapshot = []
        self._key_reloader = KeyReloader(settings, keys)
        self._voice_order: list[str] = []  # the served voices, which a replacement keeps first
        self._shutdown_requested = asyncio.Event()
        self._failure: str | None = None
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        """Serve until a signal or a failure. Raise MelserveError for a failure."""
        self._loop = asyncio.get_running_loop()
        listeners = {HTTP: self._listeners.http}
        if self._listeners.wyoming:
            listeners[WYOMING] = self._listeners.wyoming
        self._dispatcher = Dispatcher(listeners)
        self._loop.add_signal_handler(signal.SIGHUP, request_reload)
        self._loop.add_signal_handler(signal.SIGINT, self._handle_exit_signal)
        self._loop.add_signal_handler(signal.SIGTERM, self._handle_exit_signal)
        gc.freeze()  # a collection in a worker would copy the pages that it shares
        async with self._tasks:
            for index in range(len(self._plans)):
                self._tasks.create_task(self._supervise_worker(index))
            await self._shutdown_requested.wait()
            await self._drain_workers()
        if self._failure:
            raise MelserveError(self._failure)

    def _handle_exit_signal(self) -> None:
        if self._shutdown_requested.is_set():  # a second signal does not wait
            for worker in self._workers.values():
                worker.abort()
        self._shutdown_requested.set()

    def _fail(self, cause: str) -> None:
        self._failure = self._failure or cause
        self._shutdown_requested.set()

    async def _drain_workers(self) -> None:
        logger.debug("draining")
        for worker in self._workers.values():
            if not worker.snapshot:  # it has not received any connection
                worker.abort()
        await call_workers(self._workers.values(), WorkerServer.drain)
        self._dispatcher.close_listeners()
        await call_workers(self._workers.values(), WorkerServer.stop)

    async def _start_worker(self, index: int) -> WorkerProcess:
        started: asyncio.Future[WorkerProcess] = asyncio.Future()

        def fork_worker() -> None:
            try:
                self._workers[index] = WorkerProcess(
                    index,
                    self._plans[index],
                    self._settings,
                    self._keys,
                    self._voice_order,
                    self._dispatcher,
                    self._workers.values(),
                    self._collect_server_metrics,
                )
            except OSError as error:
                started.set_exception(error)
            else:
                started.set_result(self._workers[index])

        self._loop.call_soon(fork_worker)
        return await started

    async def _run_worker(self, index: int) -> str | None:
        """Start a worker and wait for its exit. Return the cause, unless it was requested."""
        try:
            worker = await self._start_worker(index)
        except OSError as error:
            return f"cannot fork a worker: {error}"
        fields = {"worker": index, "pid": worker.pid, **self._plans[index]._asdict()}
        logger.debug("worker started", extra={"fields": fields})
        if self._shutdown_requested.is_set():
            worker.abort()
        monitor = self._tasks.create_task(worker.monitor(lambda: self._handle_ready(worker)))
        cause = await worker.wait_for_exit()
        monitor.cancel()
        del self._workers[index]
        cumulative = select_cumulative(worker.snapshot)
        self._exited_metrics = merge_snapshots([self._exited_metrics, cumulative])
        return cause

    async def _supervise_worker(self, index: int) -> None:
        death_count = 0
        while not self._shutdown_requested.is_set():
            cause = await self._run_worker(index)
            now = time.monotonic()
            was_stable = now - self._ready_since.pop(index, now) >= STABLE_SECONDS
            death_count = 1 if was_stable else death_count + 1
            if cause is None:
                return
            if not self._devices or self._shutdown_requested.is_set():
                self._fail(cause)
            elif death_count == MAX_CONSECUTIVE_DEATHS:
                self._fail(f"worker {index} died {death_count} times in a row: {cause}")
            else:
                fields = {"worker": index, "cause": cause}
                logger.error("a worker died and is being replaced", extra={"fields": fields})

    def _handle_ready(self, worker: WorkerProcess) -> None:
        logger.debug("worker ready", extra={"fields": {"worker": worker.index}})
        self._ready_since[worker.index] = time.monotonic()
        infos = [other.info for _, other in sorted(self._workers.items()) if other.info]
        if self._devices:
            self._tasks.create_task(self._announce_replacement(worker))
        elif len(infos) == len(self._plans):
            self._devices = ",".join(dict.fromkeys(info.device for info in infos))
            self._voice_order = infos[0].voice_names
            precision = ",".join(dict.fromkeys(info.precision for info in infos))
            self._tasks.create_task(self._announce_server(precision))

    async def _announce_server(self, precision: str) -> None:
        await call_workers(self._workers.values(), WorkerServer.mark_server_ready, self._devices)
        log_ready(self._listeners, self._devices, precision, len(self._plans))
        start_reload_threads(self._metrics, self._reload_keys, self._reload_voices)
        await self._reload_if_inconsistent()

    async def _announce_replacement(self, worker: WorkerProcess) -> None:
        await call_workers([worker], WorkerServer.mark_server_ready, self._devices)
        logger.info("replaced a worker", extra={"fields": {"worker": worker.index}})
        await self._reload_if_inconsistent()

    async def _reload_if_inconsistent(self) -> None:
        """Reload if the files changed between the times at which the workers read them."""
        ready_workers = [other for other in self._workers.values() if other.info]
        digests = await call_workers(ready_workers, WorkerServer.compute_voice_digest)
        if len(set(digests.values())) > 1:
            logger.warning("reloading, since the workers have read different voices or lexicons")
            request_reload()

    async def _collect_server_metrics(self) -> Snapshot:
        workers = [worker for worker in self._workers.values() if worker.snapshot]
        with suppress(TimeoutError):
            async with asyncio.timeout(SCRAPE_TIMEOUT_SECONDS):
                await asyncio.gather(*(worker.update_snapshot() for worker in workers))
        snapshots = [worker.snapshot for worker in self._workers.values()]
        supervisor_snapshot = list(self._metrics.registry.collect())
        return merge_snapshots([supervisor_snapshot, self._exited_metrics, *snapshots])

    def _reload_keys(self) -> None:
        """Run on the reload thread. A replacement worker inherits the keys from this process."""
        try:
            self._key_reloader.reload()
        finally:  # a failed reload may have revoked keys too
            calls = call_workers(self._workers.values(), WorkerServer.set_keys, self._keys.valid)
            asyncio.run_coroutine_threadsafe(calls, self._loop).result()

    def _reload_voices(self) -> None:
        """Run on the reload thread. Raise MelserveError if the reload failed in any worker."""
        calls = call_workers(self._workers.values(), WorkerServer.reload_voices, self._voice_order)
        results = asyncio.run_coroutine_threadsafe(calls, self._loop).result()
        errors = {}
        for index, result in sorted(results.items()):
            if isinstance(result, str):
                errors[index] = result
            else:
                self._voice_order = result
        if errors:
            cause = "; ".join(dict.fromkeys(errors.values()))
            if len(errors) < len(results):
                cause += f" (only in workers {list(errors)}; the others serve the new voices)"
            raise MelserveError(cause)
