"""Bounds the number of connections, so that the process never runs out of file descriptors."""

import asyncio
import logging
import resource
from collections import OrderedDict
from collections.abc import Callable

from melserve.service import limits

logger = logging.getLogger(__name__)

RESERVED_DESCRIPTORS = 128  # for reloads, subprocesses and connections that are closing
REQUIRED_DESCRIPTORS = limits.MAX_CONNECTIONS + RESERVED_DESCRIPTORS
# Silent connections are evicted first only above this fraction of the capacity. Every connection
# starts as a silent one, and must last until its first request has arrived.
SILENT_FRACTION = 1 / 8


def get_connection_capacity() -> int:
    soft_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    descriptor_count = min(soft_limit, REQUIRED_DESCRIPTORS)
    return max(descriptor_count - RESERVED_DESCRIPTORS, descriptor_count // 2)


def raise_open_file_limit() -> None:
    """Raise the soft RLIMIT_NOFILE, and warn if the hard limit is too low for MAX_CONNECTIONS."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft_limit < REQUIRED_DESCRIPTORS:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(hard_limit, REQUIRED_DESCRIPTORS), hard_limit)
        )
    if hard_limit < REQUIRED_DESCRIPTORS:
        logger.warning(
            "the hard limit of %d open files allows %d connections; raise it to %d",
            hard_limit,
            get_connection_capacity(),
            REQUIRED_DESCRIPTORS,
        )


type _Connections = OrderedDict[asyncio.Transport, Callable[[], bool]]


class ConnectionPool:
    """All HTTP, WebSocket and Wyoming connections of one event loop."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        # Each maps a transport to its `is_busy` callback, the least recently active first.
        self._silent: _Connections = OrderedDict()  # those that have not sent a request yet
        self._used: _Connections = OrderedDict()

    def add_connection(self, transport: asyncio.Transport, is_busy: Callable[[], bool]) -> None:
        """Add a connection. Above the capacity, abort one that is not busy, or else this one."""
        self._silent[transport] = is_busy
        if len(self._silent) + len(self._used) > self._capacity:
            has_few_silent = len(self._silent) <= SILENT_FRACTION * self._capacity
            idle_transport = self._find_idle_transport() if has_few_silent else None
            evicted = idle_transport or next(iter(self._silent))
            self.remove_connection(evicted)
            evicted.abort()

    def _find_idle_transport(self) -> asyncio.Transport | None:
        for _ in range(len(self._used)):
            transport, is_busy = next(iter(self._used.items()))
            if not is_busy():
                return transport
            self._used.move_to_end(transport)
        return None

    def mark_active(self, transport: asyncio.Transport) -> None:
        """Record that a request, or a part of its body, has arrived."""
        if transport in self._silent:
            self._used[transport] = self._silent.pop(transport)
        elif transport in self._used:
            self._used.move_to_end(transport)

    def remove_connection(self, transport: asyncio.Transport) -> None:
        self._silent.pop(transport, None)
        self._used.pop(transport, None)
