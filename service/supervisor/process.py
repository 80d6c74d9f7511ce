"""The supervisor's handle on one worker process."""

import asyncio
import multiprocessing
import os
import signal
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress

from melserve.service.api.middleware.access import ApiKeys
from melserve.service.settings import ServeSettings
from melserve.service.supervisor.aggregation import Snapshot
from melserve.service.supervisor.channel import Channel, ChannelClosedError
from melserve.service.supervisor.dispatch import Dispatcher, RouteState
from melserve.service.supervisor.planning import WorkerPlan
from melserve.service.supervisor.worker import EngineInfo, WorkerServer, run_worker

HEARTBEAT_SECONDS = 1.0
MAX_MISSED_HEARTBEATS = 120  # as long as an engine step may take


class WorkerProcess:
    """Forks a worker, and implements `SupervisorApi` for it.

    Create it outside any asyncio task, because the child would inherit that as its current task.
    """

    def __init__(
        self,
        index: int,
        plan: WorkerPlan,
        settings: ServeSettings,
        keys: ApiKeys,
        voice_order: Sequence[str],
        dispatcher: Dispatcher,
        siblings: Iterable["WorkerProcess"],
        collect_server_metrics: Callable[[], Awaitable[Snapshot]],
    ) -> None:
        self.index = index
        self.info: EngineInfo | None = None  # None until the worker is ready
        self.snapshot: Snapshot = []
        self.collect_server_metrics = collect_server_metrics
        self._failure: str | None = None
        self._is_aborted = False
        self._channel_socket, child_channel_socket = socket.socketpair()
        route_socket, child_route_socket = socket.socketpair()
        self.route = dispatcher.add_route(route_socket)
        inherited_sockets = dispatcher.list_sockets()
        inherited_sockets += [worker._channel_socket for worker in (self, *siblings)]
        child_sockets = (child_channel_socket, child_route_socket)
        self._process = multiprocessing.get_context("fork").Process(
            target=run_worker,
            args=(index, plan, settings, keys, voice_order, *child_sockets, inherited_sockets),
        )
        with child_channel_socket, child_route_socket:
            self._process.start()
        assert self._process.pid
        self.pid = self._process.pid
        self.channel = Channel(self._channel_socket)
        self.channel.set_target(self)

    async def record_failure(self, cause: str) -> None:
        self._failure = cause
        if self.snapshot:
            await self.update_snapshot()  # it counts the requests that the failure aborted

    async def update_snapshot(self) -> None:
        """Fetch the worker's metrics. If it has exited, keep the previous snapshot."""
        with suppress(ChannelClosedError):
            self.snapshot = await self.channel.call(WorkerServer.collect_metrics)

    async def _check_heartbeat(self) -> None:
        """Route no connections to the worker while its reply is late, and finally kill it."""
        reply = asyncio.create_task(self.update_snapshot())
        # Short waits, so that suspending the supervisor costs one heartbeat and not all of them.
        for _ in range(MAX_MISSED_HEARTBEATS):
            await asyncio.wait([reply], timeout=HEARTBEAT_SECONDS)
            if reply.done():
                self.route.state = RouteState.READY
                return
            self.route.state = RouteState.UNRESPONSIVE
        seconds = MAX_MISSED_HEARTBEATS * HEARTBEAT_SECONDS
        self._failure = f"its event loop did not respond for {seconds:g} s"
        self._kill()

    async def monitor(self, on_ready: Callable[[], object]) -> None:
        """Follow the worker's start-up, and then its heartbeat, until cancelled."""
        with suppress(ChannelClosedError):
            self.snapshot = await self.channel.call(WorkerServer.collect_metrics)
            self.route.state = RouteState.STARTING
            self.info = await self.channel.call(WorkerServer.wait_until_ready)
            self.route.state = RouteState.READY
            on_ready()
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                await self._check_heartbeat()

    def abort(self) -> None:
        """Kill the worker on purpose, so that its exit does not count as a failure."""
        self._is_aborted = True
        self._kill()

    def _kill(self) -> None:
        """Kill the worker and its subprocesses."""
        self._process.kill()
        with suppress(ProcessLookupError, PermissionError):  # the group is empty
            os.killpg(self.pid, signal.SIGKILL)

    async def wait_for_exit(self) -> str | None:
        """Wait until the process has exited. Return the cause, unless the exit was requested."""
        loop = asyncio.get_running_loop()
        has_exited = asyncio.Event()
        loop.add_reader(self._process.sentinel, has_exited.set)
        try:
            await has_exited.wait()
        finally:
            loop.remove_reader(self._process.sentinel)
            self._kill()
        while (exit_code := self._process.exitcode) is None:  # releasing a GPU takes a while
            await asyncio.sleep(0.01)
        if self._failure or self._is_aborted or exit_code == 0:
            return self._failure
        if exit_code < 0:
            return f"killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
        return f"exited with status {exit_code}"
