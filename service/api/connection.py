"""Connections on which a reply counts as delivered only once the caller has taken it."""

import asyncio
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import uvicorn
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame, Opcode

from melserve.service import limits
from melserve.service.api.connection_pool import ConnectionPool

logger = logging.getLogger(__name__)

# By default the kernel takes megabytes, which are minutes of speech, and a slow listener then
# looks just like one who has stopped.
UNSENT_BYTES = 2**15
# The socket module lacks this option if Python was compiled against old C library headers, as
# portable builds are. The numbers are part of each kernel's ABI. Windows has no such option.
TCP_NOTSENT_LOWAT = {"linux": 25, "darwin": 0x201}.get(sys.platform)
PARSED_BYTES, SHORTEST_MESSAGE = 2**12, 18
MOST_TINY_FRAMES, TINY_FRAME_SECONDS = 100, 10
HEADERS_TOO_LARGE_RESPONSE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\n"
    b"content-length: 0\r\nconnection: close\r\n\r\n"
)


class ServerConfig(uvicorn.Config):
    """uvicorn passes its config to each protocol instance."""

    connection_pool: ConnectionPool


@cache
def _warn_of_unbounded_send_buffer(cause: str) -> None:
    logger.warning(
        "cannot set TCP_NOTSENT_LOWAT (%s): unread streams are synthesised minutes ahead, "
        "and slow listeners may be dropped as stalled",
        cause,
    )


def keep_little_unsent(transport: asyncio.WriteTransport) -> None:
    transport.set_write_buffer_limits(0)
    if TCP_NOTSENT_LOWAT is None:
        _warn_of_unbounded_send_buffer(f"not available on {sys.platform}")
        return
    try:
        connection = transport.get_extra_info("socket")
        connection.setsockopt(socket.IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES)
    except OSError as error:  # a sandbox's kernel may lack the option
        _warn_of_unbounded_send_buffer(str(error))


class Connection(HttpToolsProtocol):
    """Adds the limits that uvicorn lacks: on the time and size of headers, and on connections."""

    config: ServerConfig
    _header_timer: asyncio.TimerHandle
    _header_byte_count = 0  # received since the last complete header block or body data
    _is_upgraded = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._header_timer = self.loop.call_later(limits.HEADER_TIMEOUT_SECONDS, transport.abort)
        keep_little_unsent(transport)
        self._active_requests: set[int] = set()
        self.app_state = self.app_state | {
            "melserve.abort": transport.abort,
            "melserve.active_requests": self._active_requests,
        }
        self.config.connection_pool.add_connection(transport, self._is_busy)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._header_timer.cancel()
        self.config.connection_pool.remove_connection(self.transport)

    def _is_busy(self) -> bool:
        """Return whether this is a WebSocket, or the engine has a request of this connection."""
        return self._is_upgraded or bool(self._active_requests)

    def data_received(self, data: bytes | memoryview) -> None:
        self._header_byte_count += len(data)
        super().data_received(data)
        if self._header_byte_count > limits.MAX_HEADER_BYTES:
            if self.cycle is None or self.cycle.response_complete:
                self.transport.write(HEADERS_TOO_LARGE_RESPONSE)
            self.transport.close()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._header_timer.cancel()
        self._header_byte_count = 0
        self.config.connection_pool.mark_active(self.transport)

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._header_byte_count = 0
        self.config.connection_pool.mark_active(self.transport)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            # Any received byte cancels uvicorn's keep-alive timer, but not this one.
            timeout = self.timeout_keep_alive + limits.HEADER_TIMEOUT_SECONDS
            self._header_timer = self.loop.call_later(timeout, self.transport.abort)
        super().on_response_complete()

    def handle_websocket_upgrade(self) -> None:
        self._is_upgraded = True
        super().handle_websocket_upgrade()


class WebSocketConnection(WebSocketsSansIOProtocol):
    """A handler throttles messages, but not pings and other tiny frames. A flood of those would
    hold the event loop for seconds, so it ends the connection."""

    config: ServerConfig
    _tiny_frames, _counted_since = 0, 0.0

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.config.connection_pool.remove_connection(self.transport)

    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), PARSED_BYTES):
            if not self.transport.is_closing():
                super().data_received(data[start : start + PARSED_BYTES])

    def handle_events(self) -> None:
        if self.loop.time() > self._counted_since + TINY_FRAME_SECONDS:
            self._tiny_frames, self._counted_since = 0, self.loop.time()
        for frame in self.conn.events:
            if isinstance(frame, Frame):
                is_message = frame.opcode in (Opcode.TEXT, Opcode.BINARY) and not self.close_sent
                self._tiny_frames += not is_message or len(frame.data) < SHORTEST_MESSAGE
        if self._tiny_frames > MOST_TINY_FRAMES:
            self.transport.abort()
        else:
            super().handle_events()


@contextmanager
def prevent_eviction(scope: Scope) -> Iterator[None]:
    """Keep the ConnectionPool from evicting this request's connection during the block."""
    active_requests = scope.get("state", {}).get("melserve.active_requests", set())
    active_requests.add(id(scope))
    try:
        yield
    finally:
        active_requests.remove(id(scope))


async def drop_connection(scope: Scope) -> None:
    """Any server closes it once a reply is left unfinished, but first waits for its reader."""
    if abort := scope.get("state", {}).get("melserve.abort"):
        abort()
        await asyncio.sleep(0)  # the server learns of it, and logs no error of its own
