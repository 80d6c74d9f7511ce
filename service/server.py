"""The parts of serving that a standalone server, a worker process and a Ray replica share."""

import gc
import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI

from melserve.models.errors import MelserveError
from melserve.service import limits
from melserve.service.api.app import create_app
from melserve.service.api.connection import Connection, ServerConfig, WebSocketConnection
from melserve.service.api.connection_pool import ConnectionPool, get_connection_capacity
from melserve.service.api.middleware.access import ApiKeys
from melserve.service.commands.tuning import release_memory_regularly, tune_for_speaking
from melserve.service.engine.engine import Engine
from melserve.service.preloading import preload_libraries
from melserve.service.reloading import VoiceLoader
from melserve.service.settings import ServeSettings

logger = logging.getLogger(__name__)

KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, so that it closes first
CLOSING_SECONDS = 2  # for connections that hold no accepted request


class Listeners(NamedTuple):
    http: socket.socket
    wyoming: socket.socket | None
    addresses: dict[str, str]  # URLs, keyed by their field in the "ready" log line


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise MelserveError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


@contextmanager
def open_listeners(settings: ServeSettings) -> Iterator[Listeners]:
    with ExitStack() as stack:
        http = stack.enter_context(_create_listener(settings.host, settings.port))
        addresses = {"address": f"http://{settings.host}:{http.getsockname()[1]}"}
        wyoming = None
        if settings.wyoming_port is not None:
            wyoming = stack.enter_context(_create_listener(settings.host, settings.wyoming_port))
            addresses["wyoming"] = f"tcp://{settings.host}:{wyoming.getsockname()[1]}"
        yield Listeners(http, wyoming, addresses)


def log_ready(listeners: Listeners, device: str, precision: str, worker_count: int) -> None:
    fields = {"device": device, "precision": precision, "workers": worker_count}
    logger.info("ready", extra={"fields": listeners.addresses | fields})


def start_serving(
    settings: ServeSettings, keys: ApiKeys, voice_order: Sequence[str] = ()
) -> tuple[VoiceLoader, FastAPI]:
    """Create the engine and its application. The voices are prepared in the background."""
    tune_for_speaking(settings)
    loader = VoiceLoader(settings, voice_order)
    preload_libraries()
    release_memory_regularly(loader.engine)
    return loader, create_app(loader.engine, keys, settings.allow_origin)


def create_server_config(app: FastAPI) -> ServerConfig:
    config = ServerConfig(
        app,
        http=Connection,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws=WebSocketConnection,
        ws_max_size=limits.MESSAGE_BYTES,
        ws_per_message_deflate=False,  # it would cost more than the speech
        ws_ping_timeout=None,  # LiveKit reads nothing, not even a ping, on a socket in its pool
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=CLOSING_SECONDS,
    )
    config.connection_pool = ConnectionPool(get_connection_capacity())
    return config


class EngineServer(uvicorn.Server):
    """An HTTP server that exits when its engine fails."""

    config: ServerConfig

    def __init__(self, app: FastAPI, engine: Engine) -> None:
        super().__init__(create_server_config(app))
        self.engine = engine
        self._was_ready = False
        self._has_failed = False

    def on_ready(self) -> None:
        """Run once, when the engine has prepared its first voices."""
        gc.freeze()  # a full collection over torch's objects would stall every request

    async def on_tick(self, counter: int) -> bool:
        engine = self.engine
        if engine.is_ready and not self._was_ready:
            self._was_ready = True
            self.on_ready()
        if not engine.workers.healthy or (engine.started.done() and engine.started.exception()):
            self._has_failed = self.force_exit = True
        return self._has_failed or await super().on_tick(counter)

    def raise_if_failed(self) -> None:
        if self._has_failed:
            self.engine.started.result()  # raises the start-up error, if there was one
            raise MelserveError("the engine died or got stuck")
