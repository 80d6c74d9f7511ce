"""The engine as the protocols see it: its voices, its readiness, and the start of a synthesis."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from typing import Self

from melserve.models.text.lexicon import Routes
from melserve.models.text.registry import language_of
from melserve.models.voice import Voice
from melserve.service.engine import checks
from melserve.service.engine.admission import Admission
from melserve.service.engine.backends.device import choose_backend, choose_device
from melserve.service.engine.preparation import prepare
from melserve.service.engine.synthesis import Synthesis
from melserve.service.engine.voice import ServedVoice
from melserve.service.engine.worker import Workers
from melserve.service.errors import NotFoundError, UnavailableError, outcome_of
from melserve.service.metrics import Metrics
from melserve.service.request import SpeechOptions
from melserve.service.settings import EngineSettings

DEADLINE_TICK_SECONDS = 0.1


class Engine:
    """Use it as a context manager. Any thread may call it."""

    def __init__(self, settings: EngineSettings) -> None:
        self.backend = choose_backend(choose_device(settings.device), settings.precision)
        self.metrics = metrics = Metrics(self.backend.device)
        self.workers = workers = Workers(self.backend, metrics)
        self.admission = admission = Admission(workers, settings)
        self.voices: Mapping[str, ServedVoice] = {}
        self.started: Future[None] = Future()  # done once the first voices serve, or cannot
        self.started.set_running_or_notify_cancel()  # so that a waiter cannot cancel it
        self._loading, self._closed = threading.Lock(), threading.Event()
        self._is_abandoned = False
        self._clock = threading.Thread(target=self._keep_time, name="melserve-clock", daemon=True)
        self._clock.start()

        def queued_pieces() -> int:
            with workers.lock:
                return sum(bool(one.call) for own in admission.admitted for one in own.pieces)

        scheduler = workers.scheduler
        metrics.active_requests.set_function(lambda: len(admission.admitted))
        metrics.open_sockets.set_function(lambda: admission.open_sockets)
        metrics.queued_requests.set_function(lambda: len(scheduler.queued(time.monotonic())))
        metrics.queued_characters.set_function(
            lambda: scheduler.queued_characters(time.monotonic())
        )
        metrics.queued_pieces.set_function(queued_pieces)
        metrics.held_bytes.set_function(lambda: admission.held_bytes)

    def _keep_time(self) -> None:
        while not (
            self._closed.wait(DEADLINE_TICK_SECONDS) or self._is_abandoned or self.workers.failure
        ):
            self.admission.enforce_deadlines()
        ending = ("the engine was closed", "shutting_down")
        if failure := self.workers.failure:
            ending = (f"the engine has failed: {type(failure).__name__}", "engine_down")
        with self.workers.lock:
            self.admission.draining = True
            for synthesis in list(self.admission.admitted):
                synthesis.abort(UnavailableError(*ending))
        self.workers.stop()

    def load(
        self, voices: Mapping[str, Voice], lexicon: Mapping[str, str] | None = None
    ) -> Future[None]:
        """Prepares these in the background, and then serves them in place of the present ones.

        If any of them fails, nothing changes. A request under way keeps the voice that it has.
        """
        done = (
            self.started if not (self.started.done() or self._loading.locked()) else Future[None]()
        )
        self._loading.acquire()

        # On a thread that ends: one that has used torch keeps a team of threads for itself.
        def swap() -> None:
            try:
                self.backend.enter_thread()
                texts = {name: voice.config.text for name, voice in voices.items()}
                entries = partial(Routes(texts.values()).entries, lexicon or {})
                for text_config in texts.values():
                    language_of(text_config).load()
                self.voices = {
                    name: prepare(
                        name, voice, self.backend, entries(texts[name]), self.voices.values()
                    )
                    for name, voice in voices.items()
                }
            except Exception as error:
                done.set_exception(error)
            else:
                done.set_result(None)
            finally:
                self._loading.release()

        threading.Thread(target=swap, name="melserve-loader", daemon=True).start()
        return done

    @property
    def is_ready(self) -> bool:
        return bool(self.voices) and self.workers.healthy and not self.admission.draining

    @property
    def is_idle(self) -> bool:
        return not self.admission.admitted

    @property
    def precision(self) -> str:
        """The narrow types that the voices really run in."""
        used = {own.precision for voice in self.voices.values() for own in voice.compiled.values()}
        return "+".join(sorted(used - {"fp32"})) or "fp32"

    def voice(self, name: str | None) -> ServedVoice:
        voices = self.voices
        if name is None:
            return next(iter(voices.values()))
        if name not in voices:
            raise NotFoundError("voice", name, voices)
        return voices[name]

    def start(
        self, options: SpeechOptions, route: str, stream: bool = False, characters: int = 0
    ) -> Synthesis:
        """Admission comes before any work. `characters` is the text's length, if that is known."""
        parts = (self.workers, self.admission, self.metrics)
        try:
            checks.check_size(options, characters)
            synthesis = Synthesis(
                self.voice(options.voice), options, stream, route, characters, parts
            )
            with self.workers.lock:
                self.admission.check_room(self.workers.scheduler.weight(characters, stream))
                self.admission.admitted.add(synthesis)
                self.workers.scheduler.update(synthesis, synthesis.began_at)
        except Exception as error:
            self.metrics.count_request(route, outcome_of(error))
            raise
        return synthesis

    def close(self) -> None:
        self._closed.set()
        self._clock.join()

    def abandon(self) -> None:
        """It will close shortly. This takes no lock, so a finalizer may call it."""
        self._is_abandoned = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
