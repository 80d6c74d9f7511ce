"""`melserve serve`."""

import asyncio
import logging
from contextlib import ExitStack, closing
from types import FrameType

from melserve.service.api.agents.wyoming import create_wyoming_factory
from melserve.service.api.connection_pool import raise_open_file_limit
from melserve.service.api.middleware.access import ApiKeys
from melserve.service.commands.tuning import GLIBC
from melserve.service.reloading import KeyReloader, start_reload_threads
from melserve.service.server import (
    EngineServer,
    Listeners,
    log_ready,
    open_listeners,
    start_serving,
)
from melserve.service.settings import ServeSettings
from melserve.service.sources import read_api_keys
from melserve.service.supervisor.planning import plan_workers
from melserve.service.supervisor.supervisor import Supervisor

logger = logging.getLogger(__name__)


class StandaloneServer(EngineServer):
    """The server without a supervisor. A signal drains it: /ready returns 503, and the port
    closes once all accepted requests are done."""

    def __init__(self, settings: ServeSettings, keys: ApiKeys, listeners: Listeners) -> None:
        self._key_reloader = KeyReloader(settings, keys)
        self._voice_loader, app = start_serving(settings, keys)
        super().__init__(app, self._voice_loader.engine)
        self._listeners = listeners

    async def main_loop(self) -> None:
        with ExitStack() as stack:
            if self._listeners.wyoming:
                factory = create_wyoming_factory(self.engine, self.config.connection_pool)
                server = await asyncio.get_running_loop().create_server(
                    factory, sock=self._listeners.wyoming, backlog=self.config.backlog
                )
                stack.enter_context(closing(server))
            await super().main_loop()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.engine.admission.draining:  # a second signal does not wait
            self.should_exit = self.force_exit = True
        self.engine.admission.draining = True

    def on_ready(self) -> None:
        super().on_ready()
        device = str(self.engine.backend.device)
        log_ready(self._listeners, device, self.engine.precision, worker_count=1)
        start_reload_threads(self.engine.metrics, self._key_reloader.reload, self._reload_voices)

    def _reload_voices(self) -> None:
        self._voice_loader.reload(voice_order=list(self.engine.voices))

    async def on_tick(self, counter: int) -> bool:
        if self.force_exit:  # otherwise uvicorn logs a traceback for each unfinished request
            for synthesis in list(self.engine.admission.admitted):
                synthesis.cancel()
        is_drained = self.engine.admission.draining and self.engine.is_idle
        return await super().on_tick(counter) or is_drained


def _run_standalone(settings: ServeSettings, keys: ApiKeys, listeners: Listeners) -> None:
    server = StandaloneServer(settings, keys, listeners)
    with server.engine:
        server.run([listeners.http])
    server.raise_if_failed()


def run(settings: ServeSettings) -> None:
    raise_open_file_limit()
    if not GLIBC:
        logger.warning("without glibc, freed memory is not trimmed and may exceed the usual bound")
    with open_listeners(settings) as listeners:
        keys = ApiKeys(read_api_keys(settings))
        if listeners.wyoming and keys.is_required:
            address = listeners.addresses["wyoming"]
            logger.warning("%s is open to all: Wyoming has no API keys", address)
        plans = plan_workers(settings)
        if len(plans) == 1:
            _run_standalone(plans[0].apply_to(settings), keys, listeners)
        else:
            asyncio.run(Supervisor(settings, keys, listeners, plans).run())
