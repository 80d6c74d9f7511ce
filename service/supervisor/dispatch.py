"""Distributes accepted connections over the workers by passing their file descriptors.

With a shared accept queue, the first worker that wakes takes a whole burst of connections, and
SO_REUSEPORT hashes them without regard to load or readiness. So the supervisor accepts, and passes
each connection to the worker that has the fewest. No request data goes through the supervisor.
"""

import asyncio
import logging
import socket
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

logger = logging.getLogger(__name__)

# The byte that accompanies a descriptor names its protocol.
HTTP = b"h"
WYOMING = b"w"
# A worker sends one byte for each connection that it has received, and one for each that closed.
RECEIVED = b"r"
CLOSED = b"c"
MAX_UNACKNOWLEDGED_CONNECTIONS = 64
RETRY_SECONDS = 0.1
CLOSE_REPORT_SECONDS = 0.05


class AcceptedConnection(NamedTuple):
    protocol: bytes
    sock: socket.socket


class RouteState(IntEnum):
    UNRESPONSIVE = 0
    STARTING = 1  # the worker answers HTTP, but its voices are not ready
    READY = 2


class Route:
    """The supervisor's end of the socket pair that carries connections to one worker."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock
        self.state = RouteState.UNRESPONSIVE
        self.connection_count = 0
        # These stay open here, so that another worker can serve them if this one dies.
        self.unacknowledged: deque[AcceptedConnection] = deque()


class Dispatcher:
    def __init__(self, listeners: Mapping[bytes, socket.socket]) -> None:
        self._loop = asyncio.get_running_loop()
        self._listeners = dict(listeners)
        self._routes: list[Route] = []  # the least recently used first, which breaks ties
        self._pending: deque[AcceptedConnection] = deque()
        self._retry: asyncio.TimerHandle | None = None
        for listener in listeners.values():
            listener.setblocking(False)
        self._resume_accepting()

    def list_sockets(self) -> list[socket.socket]:
        """Return every socket that a forked worker inherits from this object and must close."""
        sockets = [*self._listeners.values(), *(connection.sock for connection in self._pending)]
        for route in self._routes:
            sockets += [route.sock, *(connection.sock for connection in route.unacknowledged)]
        return sockets

    def add_route(self, sock: socket.socket) -> Route:
        route = Route(sock)
        sock.setblocking(False)
        self._routes.append(route)
        self._loop.add_reader(sock, self._read_reports, route)
        return route

    def close_listeners(self) -> None:
        self._pause_accepting()
        for listener in self._listeners.values():
            listener.close()
        self._listeners.clear()

    def _pause_accepting(self) -> None:
        """Leave new connections in the kernel's backlog for at most RETRY_SECONDS."""
        if not self._retry:
            self._retry = self._loop.call_later(RETRY_SECONDS, self._resume_accepting)
            for listener in self._listeners.values():
                self._loop.remove_reader(listener)

    def _resume_accepting(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry = None
        for protocol, listener in self._listeners.items():
            self._loop.add_reader(listener, self._accept_connection, protocol, listener)
        self._dispatch_pending()

    def _accept_connection(self, protocol: bytes, listener: socket.socket) -> None:
        try:
            self._pending.append(AcceptedConnection(protocol, listener.accept()[0]))
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:
            logger.warning("cannot accept a connection: %s", error)
            self._pause_accepting()
        self._dispatch_pending()

    def _dispatch_pending(self) -> None:
        while self._pending and self._send_connection(self._pending[0]):
            self._pending.popleft()
        if self._pending:
            self._pause_accepting()

    def _send_connection(self, connection: AcceptedConnection) -> bool:
        """Pass `connection` to a worker in the best state. Return False if none can take it."""
        best_state = max([RouteState.STARTING, *(route.state for route in self._routes)])
        for route in sorted(self._routes, key=lambda route: route.connection_count):
            is_full = len(route.unacknowledged) >= MAX_UNACKNOWLEDGED_CONNECTIONS
            if route.state < best_state or is_full:
                continue
            with suppress(OSError):  # the worker has exited, or too many descriptors are in flight
                socket.send_fds(route.sock, [connection.protocol], [connection.sock.fileno()])
                route.unacknowledged.append(connection)
                route.connection_count += 1
                self._routes.remove(route)
                self._routes.append(route)
                return True
        return False

    def _read_reports(self, route: Route) -> None:
        try:
            reports = route.sock.recv(4096)
        except ConnectionError:
            reports = b""
        for _ in range(reports.count(RECEIVED)):
            route.unacknowledged.popleft().sock.close()
        route.connection_count -= reports.count(CLOSED)
        if not reports:
            self._loop.remove_reader(route.sock)
            route.sock.close()
            self._routes.remove(route)
            self._pending.extend(route.unacknowledged)
        if self._pending:
            self._resume_accepting()


class ConnectionReceiver:
    """The worker's end of a route. It serves each connection with its protocol's factory."""

    def __init__(
        self, sock: socket.socket, factories: Mapping[bytes, Callable[[], asyncio.Protocol]]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._sock = sock
        self._factories = factories
        self._transports: list[asyncio.BaseTransport] = []
        self._tasks = {asyncio.create_task(self._report_closed_connections())}
        self._loop.add_reader(sock, self._receive_connection)

    def close(self) -> None:
        """Stop receiving. The supervisor reroutes the connections that are still in transit."""
        self._loop.remove_reader(self._sock)
        self._sock.close()
        for task in self._tasks:
            task.cancel()

    def _send_reports(self, reports: bytes) -> None:
        with suppress(ConnectionError):  # the supervisor has exited
            self._sock.sendall(reports)

    def _receive_connection(self) -> None:
        try:
            protocol, descriptors, _, _ = socket.recv_fds(self._sock, 1, 1)
        except ConnectionError:
            protocol, descriptors = b"", []
        if not protocol:  # the supervisor has exited
            self.close()
        elif not descriptors:
            logger.warning("a connection was dropped: the limit on open files is reached")
            self._send_reports(RECEIVED + CLOSED)
        else:
            self._send_reports(RECEIVED)
            connection = socket.socket(fileno=descriptors[0])
            connection.set_inheritable(False)
            task = asyncio.create_task(self._serve_connection(protocol, connection))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _serve_connection(self, protocol: bytes, connection: socket.socket) -> None:
        try:
            transport, _ = await self._loop.connect_accepted_socket(
                self._factories[protocol], connection
            )
        except OSError:  # the client has already reset it
            connection.close()
            self._send_reports(CLOSED)
        else:
            self._transports.append(transport)

    async def _report_closed_connections(self) -> None:
        """Poll the transports, because an upgrade to WebSocket replaces a connection's protocol."""
        while True:
            await asyncio.sleep(CLOSE_REPORT_SECONDS)
            previous_count = len(self._transports)
            self._transports = [item for item in self._transports if not item.is_closing()]
            if len(self._transports) < previous_count:
                self._send_reports(CLOSED * (previous_count - len(self._transports)))
