"""The code that runs in a worker process."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
import threading
import traceback
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import partial
from types import FrameType
from typing import NamedTuple, Protocol

from fastapi import FastAPI
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.loops.auto import auto_loop_factory

from melserve.models.errors import MelserveError
from melserve.service.api.agents.wyoming import create_wyoming_factory
from melserve.service.api.connection import Connection
from melserve.service.api.middleware.access import ApiKeys
from melserve.service.engine.backends.device import limit_cores
from melserve.service.logs import add_log_fields
from melserve.service.reloading import VoiceLoader
from melserve.service.server import EngineServer, start_serving
from melserve.service.settings import ServeSettings
from melserve.service.supervisor.aggregation import Snapshot
from melserve.service.supervisor.channel import Channel
from melserve.service.supervisor.dispatch import HTTP, WYOMING, ConnectionReceiver
from melserve.service.supervisor.planning import WorkerPlan

DRAIN_POLL_SECONDS = 0.05


class SupervisorApi(Protocol):
    """The methods that a worker calls through its channel."""

    async def collect_server_metrics(self) -> Snapshot: ...

    async def record_failure(self, cause: str) -> None: ...


class EngineInfo(NamedTuple):
    device: str
    precision: str
    voice_names: list[str]


class WorkerServer(EngineServer):
    """Serves the connections that the supervisor passes. The supervisor calls its coroutines."""

    def __init__(
        self,
        app: FastAPI,
        voice_loader: VoiceLoader,
        settings: ServeSettings,
        channel: Channel,
        route_socket: socket.socket,
    ) -> None:
        super().__init__(app, voice_loader.engine)
        self.server_devices: str | None = None  # None until the whole server is ready
        self._keys: ApiKeys = app.state.keys
        self._voice_loader = voice_loader
        self._channel = channel
        self._route_socket = route_socket
        self._ready = asyncio.Event()
        self._has_wyoming = settings.wyoming_port is not None
        app.state.worker = self
        self.config.app = partial(self._handle_request, app)
        self.config.interface = "asgi3"

    async def _handle_request(
        self, app: ASGIApp, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Disable keep-alive during start-up, so that clients spread over all ready workers."""
        if self.server_devices:
            return await app(scope, receive, send)

        async def send_without_keep_alive(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"connection", b"close")]
            await send(message)

        return await app(scope, receive, send_without_keep_alive)

    def _create_http_protocol(self) -> asyncio.Protocol:
        return Connection(self.config, self.server_state, self.lifespan.state)

    async def main_loop(self) -> None:
        factories: dict[bytes, Callable[[], asyncio.Protocol]] = {HTTP: self._create_http_protocol}
        if self._has_wyoming:
            factories[WYOMING] = create_wyoming_factory(self.engine, self.config.connection_pool)
        with closing(ConnectionReceiver(self._route_socket, factories)):
            await super().main_loop()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Ignore the signal, as `run_worker` does."""

    def on_ready(self) -> None:
        super().on_ready()
        self._ready.set()

    async def collect_server_metrics(self) -> Snapshot:
        return await self._channel.call(SupervisorApi.collect_server_metrics)

    async def collect_metrics(self) -> Snapshot:
        return list(self.engine.metrics.registry.collect())

    async def wait_until_ready(self) -> EngineInfo:
        await self._ready.wait()
        return EngineInfo(
            str(self.engine.backend.device), self.engine.precision, list(self.engine.voices)
        )

    async def mark_server_ready(self, devices: str) -> None:
        self.server_devices = devices

    async def set_keys(self, keys: Collection[str]) -> None:
        self._keys.valid = keys

    async def reload_voices(self, voice_order: Sequence[str]) -> list[str] | str:
        """Return the names of the new voices, or the error message if the reload failed."""
        try:
            await asyncio.to_thread(self._voice_loader.reload, voice_order)
        except Exception as error:
            return str(error)
        return list(self.engine.voices)

    async def compute_voice_digest(self) -> bytes:
        return self._voice_loader.compute_digest()

    async def drain(self) -> None:
        """Reject new requests, and return once the accepted ones are done."""
        self.engine.admission.draining = True
        while not self.engine.is_idle:
            await asyncio.sleep(DRAIN_POLL_SECONDS)

    async def stop(self) -> None:
        self.should_exit = True


async def _serve(
    settings: ServeSettings,
    keys: ApiKeys,
    voice_order: Sequence[str],
    channel_socket: socket.socket,
    route_socket: socket.socket,
) -> None:
    channel = Channel(channel_socket)
    exit_status = 0
    try:
        voice_loader, app = start_serving(settings, keys, voice_order)
        server = WorkerServer(app, voice_loader, settings, channel, route_socket)
        channel.set_target(server)
        await server.serve(sockets=[])
        server.raise_if_failed()
    except Exception as error:
        is_expected = isinstance(error, MelserveError | OSError)
        cause = str(error) if is_expected else traceback.format_exc()
        await channel.call(SupervisorApi.record_failure, cause)
        exit_status = 1
    logging.shutdown()
    os._exit(exit_status)  # a normal exit would wait for a reload that is in progress


def _exit_with_supervisor() -> None:
    supervisor = multiprocessing.parent_process()
    assert supervisor
    supervisor.join()
    os.killpg(os.getpid(), signal.SIGKILL)


def run_worker(
    index: int,
    plan: WorkerPlan,
    settings: ServeSettings,
    keys: ApiKeys,
    voice_order: Sequence[str],
    channel_socket: socket.socket,
    route_socket: socket.socket,
    inherited_sockets: Collection[socket.socket],
) -> None:
    """Serve until the supervisor calls `stop` or exits."""
    os.setpgrp()  # killing the process group also ends subprocesses, such as an ONNX export
    # A service manager may signal every process, and only the supervisor must act on that.
    for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: None)
    for sock in inherited_sockets:
        sock.close()
    threading.Thread(target=_exit_with_supervisor, name="melserve-parent", daemon=True).start()
    add_log_fields(worker=index)
    limit_cores(plan.core_count)
    serving = _serve(plan.apply_to(settings), keys, voice_order, channel_socket, route_socket)
    asyncio.run(serving, loop_factory=auto_loop_factory())
