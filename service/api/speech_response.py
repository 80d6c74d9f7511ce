"""The response that runs a synthesis, and ends it when its caller hangs up."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import NamedTuple

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from melserve.models.errors import InputError
from melserve.service.api.connection import drop_connection, prevent_eviction
from melserve.service.engine.engine import Engine
from melserve.service.engine.synthesis import Synthesis
from melserve.service.request import Content, SpeechOptions, characters_in

WRITE_BYTES, WRITES_IN_A_ROW = 2**15, 16
# The news that a caller has already gone takes this many turns of the loop. A long text waits.
LONG_TEXT, HANG_UP_TURNS = 2000, 5
# Checking a text can take seconds, so it has threads of its own, apart from the encoders'.
_checkers = ThreadPoolExecutor(2, "melserve-check")


class Reply(NamedTuple):
    media_type: str
    headers: Mapping[str, str]
    blocks: AsyncIterator[bytes]
    status: int = 200
    has_stop_reason: bool = True  # in a header or in the body


Render = Callable[[Synthesis], Awaitable[Reply]]


async def started(engine: Engine) -> Engine:
    """A request that comes while the voices are still being prepared waits for them."""
    if not engine.voices:
        await asyncio.wrap_future(engine.started)
    return engine


@asynccontextmanager
async def interruptible(synthesis: Synthesis) -> AsyncIterator[None]:
    """Its early end interrupts whatever the block awaits."""
    loop, is_inside = asyncio.get_running_loop(), True

    def interrupt() -> None:
        if is_inside:
            scope.reschedule(0)

    try:
        async with asyncio.timeout(None) as scope:
            synthesis.on_abort = lambda: loop.call_soon_threadsafe(interrupt)
            yield
    except TimeoutError as error:
        raise synthesis.error or error from None
    finally:
        is_inside = False


async def _cancel_on_hang_up(synthesis: Synthesis, receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass  # a GET's empty body
    synthesis.cancel()


class SpeechResponse(Response):
    def __init__(
        self,
        options: SpeechOptions,
        content: Content,
        stream: bool,
        render: Render,
        text_field: str = "text",
    ) -> None:
        super().__init__()
        self._options, self._content, self._stream = options, content, stream
        self._render, self._text_field = render, text_field

    async def _speak(self, synthesis: Synthesis, receive: Receive, send: Send) -> bool:
        """Send the response, and return whether it was terminated normally."""
        watcher = asyncio.create_task(_cancel_on_hang_up(synthesis, receive))
        try:
            async with interruptible(synthesis):
                for _ in range(HANG_UP_TURNS * (synthesis.unspoken_characters > LONG_TEXT)):
                    await asyncio.sleep(0)
                if synthesis.is_quick_to_submit(self._content):
                    synthesis.submit(self._content)
                else:
                    loop = asyncio.get_running_loop()
                    await loop.run_in_executor(_checkers, synthesis.submit, self._content)
                return await _send(await self._render(synthesis), synthesis, send)
        finally:
            watcher.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        engine, characters = await started(scope["app"].state.engine), characters_in(self._content)
        scope["melserve.counted"] = True
        try:
            with (
                prevent_eviction(scope),
                engine.start(self._options, scope["path"], self._stream, characters) as synthesis,
            ):
                is_complete = await self._speak(synthesis, receive, send)
        except InputError as error:
            error.param = self._text_field if error.param == "text" else error.param
            raise
        if not is_complete:
            await drop_connection(scope)


async def _send(reply: Reply, synthesis: Synthesis, send: Send) -> bool:
    """Send `reply`, and return whether its body was terminated.

    The status waits for the first block, so that an early error still gets an error response. A
    body that has no field for stop_reason is left unterminated if the step limit truncated it.
    """

    async def deliver(**message: object) -> None:
        synthesis.note_sending(True)
        await send(message)
        synthesis.note_sending(False)

    block: bytes | None = await anext(reply.blocks)
    headers = Response(None, reply.status, {**reply.headers}, reply.media_type).raw_headers
    if "Content-Length" not in reply.headers:
        headers = [header for header in headers if header[0] != b"content-length"]
    await deliver(type="http.response.start", status=reply.status, headers=headers)
    writes = 0
    while block is not None:
        for start in range(0, len(block), WRITE_BYTES):
            part = block[start : start + WRITE_BYTES]
            await deliver(type="http.response.body", body=part, more_body=True)
            if (writes := writes + 1) % WRITES_IN_A_ROW == 0:
                await asyncio.sleep(0)  # a write to a quick reader never gives up the loop
        block = await anext(reply.blocks, None)
    is_complete = reply.has_stop_reason or synthesis.text_queue.texts[0].stop_reason != "max_steps"
    # Either message first waits until the transport has flushed all previous blocks.
    await deliver(type="http.response.body", more_body=not is_complete)
    return is_complete
