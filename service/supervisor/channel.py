"""Remote procedure calls in both directions between the supervisor and one worker process."""

import asyncio
import itertools
import pickle
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Concatenate

LENGTH_PREFIX = struct.Struct("!I")


class ChannelClosedError(Exception):
    """The peer process exited before it replied."""


class Channel:
    """One end of a private socket pair. Incoming calls wait until `set_target` is called."""

    def __init__(self, sock: socket.socket) -> None:
        self._target: asyncio.Future[object] = asyncio.Future()
        self._call_ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._handlers: set[asyncio.Task[None]] = set()
        self._streams = asyncio.create_task(asyncio.open_unix_connection(sock=sock))
        self._receiver = asyncio.create_task(self._receive_messages())

    def set_target(self, target: object) -> None:
        """Let the peer call the coroutine methods of `target`."""
        self._target.set_result(target)

    async def call[**P, R](
        self, method: Callable[Concatenate[Any, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Run the method of that name on the peer's target, and return its result."""
        if self._receiver.done():
            raise ChannelClosedError
        call_id = next(self._call_ids)
        reply: asyncio.Future[R] = asyncio.Future()
        self._replies[call_id] = reply
        await self._send(call_id, method.__name__, (args, kwargs))
        return await reply

    async def _send(self, call_id: int, method_name: str | None, payload: object) -> None:
        """Send a call, or a reply if `method_name` is None."""
        _, writer = await asyncio.shield(self._streams)
        if not writer.is_closing():
            message = pickle.dumps((call_id, method_name, payload))
            writer.write(LENGTH_PREFIX.pack(len(message)) + message)

    async def _handle_call(self, call_id: int, method_name: str, arguments: Any) -> None:
        args, kwargs = arguments
        try:
            result = await getattr(await self._target, method_name)(*args, **kwargs)
        except Exception as error:
            result = error
        await self._send(call_id, None, result)

    def _resolve_reply(self, call_id: int, result: object) -> None:
        reply = self._replies.pop(call_id)
        if reply.cancelled():
            return
        if isinstance(result, Exception):
            reply.set_exception(result)
        else:
            reply.set_result(result)

    async def _receive_messages(self) -> None:
        reader, writer = await self._streams
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    (length,) = LENGTH_PREFIX.unpack(await reader.readexactly(LENGTH_PREFIX.size))
                    call_id, method_name, payload = pickle.loads(await reader.readexactly(length))
                    if method_name is None:
                        self._resolve_reply(call_id, payload)
                    else:
                        task = asyncio.create_task(self._handle_call(call_id, method_name, payload))
                        self._handlers.add(task)
                        task.add_done_callback(self._handlers.discard)
        finally:
            writer.close()
            for call_id in list(self._replies):
                self._resolve_reply(call_id, ChannelClosedError())
