"""Reads a request's body within the limits of size, time and memory."""

import asyncio

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from melserve.service.engine.admission import Admission
from melserve.service.errors import CancelledError, DeadlineError, TooLargeError
from melserve.service.limits import BODY_BYTES, BODY_SECONDS, MEL_BYTES

COPIES, MEL_COPIES = 12, 4  # as bytes, and as the strings, tables or arrays parsed from them
LARGE_BYTES, PARSING_SECONDS_A_BYTE = 2**16, 2e-8


class BodyLimits:
    def __init__(self, app: ASGIApp, admission: Admission) -> None:
        self._app, self._admission = app, admission
        self._large_bodies = asyncio.Lock()

    async def _read(self, scope: Scope, receive: Receive, owner: object) -> bytes:
        declared, is_mel = (
            int(Headers(scope=scope).get("content-length", 0)),
            scope["path"] == "/vocode",
        )
        most, copies = (MEL_BYTES, MEL_COPIES) if is_mel else (BODY_BYTES, COPIES)
        body, more = bytearray(), True
        while more and max(declared, len(body)) <= most:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise CancelledError("the caller hung up")
            body += message.get("body", b"")
            more = message.get("more_body", False)
            self._admission.hold(owner, copies * len(body))
        if max(declared, len(body)) > most:
            raise TooLargeError(f"the body is over the limit of {most:,} bytes")
        if len(body) > LARGE_BYTES and not is_mel:
            async with self._large_bodies:  # parsed in a row, they would hold up everyone else
                await asyncio.sleep(len(body) * PARSING_SECONDS_A_BYTE)
        return bytes(body)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
            return
        unread: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        owner = object()
        try:
            try:
                async with asyncio.timeout(BODY_SECONDS):
                    body = await self._read(scope, receive, owner)
            except TimeoutError:
                raise DeadlineError(f"the body did not come within {BODY_SECONDS} s") from None
            unread.append({"type": "http.request", "body": body})
            await self._app(scope, replay, send)
        finally:
            self._admission.release(owner)
