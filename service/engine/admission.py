"""Who may start, and how much memory all callers may hold together."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from melserve.service import limits
from melserve.service.engine.worker import Workers
from melserve.service.errors import DeadlineError, StalledError, UnavailableError
from melserve.service.settings import EngineSettings

if TYPE_CHECKING:
    from melserve.service.engine.synthesis import Synthesis

LARGE_BYTES = 2**23
STALLED = "the caller had stopped reading or sending, and was dropped to make room"


def _overloaded() -> UnavailableError:
    return UnavailableError("the server is at capacity; try again shortly", "overloaded")


class Admission:
    def __init__(self, workers: Workers, settings: EngineSettings) -> None:
        self._workers, self._settings = workers, settings
        self.draining = False
        self.admitted: set[Synthesis] = set()
        self._held: dict[object, int] = {}
        self.held_bytes = self.open_sockets = 0

    @contextmanager
    def socket(self) -> Iterator[None]:
        """Around a connection that outlasts its requests."""
        if self.open_sockets >= limits.SOCKETS:
            raise _overloaded()
        self.open_sockets += 1
        try:
            yield
        finally:
            self.open_sockets -= 1

    def check_room(self, characters: int = 0) -> None:
        """Only work that could run now counts: a listener whose buffer is full does not."""
        if self.draining or not self._workers.healthy:
            raise UnavailableError("the server is shutting down; try again", "shutting_down")
        scheduler, settings = self._workers.scheduler, self._settings
        now = time.monotonic()
        if len(queued := scheduler.queued(now)) >= settings.max_queued_requests:
            raise _overloaded()
        wanted = characters + scheduler.queued_characters(now) if characters and queued else 0
        if wanted > settings.max_queued_characters:
            raise _overloaded()

    def hold(self, owner: object, size: int) -> None:
        """Sets how many bytes it holds. Stalled readers give way, the longest stalled first."""
        # Large replies leave room, so that they cannot lock out the ordinary ones.
        bound = limits.HELD_BYTES - (limits.SMALL_REPLIES_BYTES if size > LARGE_BYTES else 0)
        with self._workers.lock:
            growth = size - self._held.get(owner, 0)
            if growth > 0 and self.held_bytes + growth > bound:
                for stalled in self._stalled():
                    if self.held_bytes + growth > bound:
                        stalled.abort(StalledError(STALLED))
                if self.held_bytes + growth > bound:
                    raise _overloaded()
            self._held[owner] = size
            self.held_bytes += growth

    def release(self, owner: object) -> None:
        with self._workers.lock:
            self.held_bytes -= self._held.pop(owner, 0)

    def _stalled(self) -> list["Synthesis"]:
        now = time.monotonic()
        waits = {own: now - since for own in self.admitted if (since := own.blocked_since)}
        return [
            own
            for own in sorted(waits, key=waits.__getitem__, reverse=True)
            if waits[own] > max(limits.STALL_SECONDS, limits.UNSEEN_BYTES / own.byte_rate)
        ]

    def enforce_deadlines(self) -> None:
        """A whole reply has one deadline. A stream's starts anew whenever it moves."""
        seconds = self._settings.request_timeout
        with self._workers.lock:
            before = time.monotonic() - seconds
            for own in list(self.admitted):
                if own.is_abandoned:
                    own.cancel()
                elif own.is_stream and own.moved_at < before:
                    own.abort(DeadlineError(f"the stream has not moved for {seconds:g} s"))
                elif not own.is_stream and own.began_at < before:
                    own.abort(
                        DeadlineError(f"not done within {seconds:g} s; send less text at once")
                    )
            for own in self._stalled() if self.draining else ():
                own.abort(StalledError(STALLED))
