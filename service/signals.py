"""The server's signal handlers from before it imports torch, which takes seconds."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue

# SimpleQueue.put is reentrant, so a signal handler may call it. Event.set could deadlock.
_reload_requests: SimpleQueue[None] = SimpleQueue()


def request_reload() -> None:
    _reload_requests.put(None)


def wait_for_reload_request() -> None:
    """Block until a reload is requested, and consume all pending requests."""
    _reload_requests.get()
    while not _reload_requests.empty():
        _reload_requests.get()


@contextmanager
def handle_server_signals() -> Iterator[None]:
    """Queue each SIGHUP, and exit on SIGTERM until the server installs its handler that drains.

    The default actions would kill the process, or be ignored if it is a container's PID 1.
    """
    previous_sighup_handler = signal.signal(signal.SIGHUP, lambda *_: request_reload())
    previous_sigterm_handler = signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, previous_sighup_handler)
        signal.signal(signal.SIGTERM, previous_sigterm_handler)
