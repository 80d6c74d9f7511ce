"""Cartesia's WebSocket. Each of its contexts is a turn."""

import asyncio
import time
from base64 import b64encode
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, WebSocket
from pydantic import Field
from pydantic_core import to_json
from starlette.websockets import WebSocketDisconnect

from melserve.models.errors import InputError, MelserveError
from melserve.service import limits
from melserve.service.api.agents.cartesia import Generation
from melserve.service.api.agents.throttle import CANCELLED_SECONDS, Throttle
from melserve.service.api.agents.turn import DELAY_SECONDS, Times, Turn, TurnEvent
from melserve.service.api.bodies import json_object
from melserve.service.api.connection import drop_connection
from melserve.service.api.errors import classify
from melserve.service.api.speech_response import started
from melserve.service.api.vendor_clients import Lenient
from melserve.service.engine.engine import Engine
from melserve.service.errors import CancelledError, StalledError, UnavailableError
from melserve.service.request import validated

ROUTE = "/tts/websocket"
LONGEST_ID, MOST_FAULTS = 256, 20  # the faults are those of messages without a context, in a row

router = APIRouter()


class Message(Lenient):
    transcript: str = ""
    goes_on: bool = Field(False, alias="continue")
    flush: bool = False
    cancel: bool = False


class Opening(Generation):
    """Only a context's first message counts: the SDK closes one with default settings."""

    max_buffer_delay_ms: float = Field(1000 * DELAY_SECONDS, ge=0, le=5000)
    add_timestamps: bool = False
    add_phoneme_timestamps: bool = False
    use_normalized_timestamps: bool = False


class Context:
    def __init__(self, engine: Engine, opening: Opening) -> None:
        if opening.output_format.container != "raw":
            raise InputError("output_format.container: a socket takes raw", "output_format")
        include = ["phonemes"] * opening.add_phoneme_timestamps
        options = opening.options(engine.voices, include=include)
        self.turn = Turn(engine, options, ROUTE, opening.max_buffer_delay_ms / 1000)
        words = "spoken" if opening.use_normalized_timestamps else "written"
        self._words = words if opening.add_timestamps else None
        self._flush_id, self._last_chunk_at = 1, time.monotonic()

    def message_of(self, event: TurnEvent) -> dict[str, Any] | None:
        fields: dict[str, Any] = {"status_code": 206, "done": False, "flush_id": self._flush_id}
        if isinstance(event, bytes):
            last, self._last_chunk_at = self._last_chunk_at, time.monotonic()
            milliseconds = round(1000 * (self._last_chunk_at - last), 1)
            return fields | {"type": "chunk", "data": b64encode(event), "step_time": milliseconds}
        if isinstance(event, Times):
            texts, starts, ends = zip(*event.entries, strict=True)
            times = {"start": starts, "end": ends}
            if event.kind == "phonemes":
                name = "phoneme_timestamps"
                return fields | {"type": name, name: {"phonemes": texts} | times}
            words = {"type": "timestamps", "word_timestamps": {"words": texts} | times}
            return fields | words if event.kind == self._words else None
        if event == "flushed":
            self._flush_id += 1
            return fields | {"type": "flush_done", "flush_done": True}
        text = self.turn.synthesis.text_queue.texts[0]
        fields = {"type": "done", "status_code": 200, "done": True}
        return fields | {"warnings": text.warnings, "stop_reason": text.stop_reason}


class CartesiaSession:
    def __init__(self, socket: WebSocket, engine: Engine) -> None:
        self._socket, self._engine, self._request_id = socket, engine, socket.scope["melserve.id"]
        self._contexts: dict[str, tuple[Context, asyncio.Task[None]]] = {}
        self._cancelled: deque[str] = deque(maxlen=limits.TURNS_A_SOCKET)
        self._throttle = Throttle()

    async def _send(self, name: str | None, fields: dict[str, Any]) -> None:
        try:
            await self._socket.send_text(to_json({"context_id": name} | fields).decode())
        except (WebSocketDisconnect, RuntimeError):  # the second, once it is known to be closed
            raise CancelledError("the caller hung up") from None

    async def _send_error(self, name: str | None, error: Exception) -> None:
        """LiveKit would take one with `done` for a normal end."""
        failure = classify(error)
        fields = {"type": "error", "done": False, "status_code": failure.status}
        fields |= {"title": HTTPStatus(failure.status).phrase, "message": failure.message}
        await self._send(
            name, fields | {"error_code": failure.code, "request_id": self._request_id}
        )

    async def _speak(self, name: str, context: Context) -> None:
        async def send(event: TurnEvent) -> None:
            if message := context.message_of(event):
                await self._send(name, message)

        try:
            await context.turn.speak(send, self._request_id)
        except Exception as error:
            if context.turn.is_sending:  # nobody reads, so no error can reach them
                await drop_connection(self._socket.scope)
            else:
                with suppress(CancelledError):
                    await self._send_error(name, error)
        finally:
            if name in self._contexts and self._contexts[name][0] is context:
                del self._contexts[name]

    def _cancel(self, name: str) -> None:
        if name in self._contexts:
            context, task = self._contexts.pop(name)
            context.turn.cancel()
            task.cancel()
            self._cancelled.append(name)
            self._throttle.charge(CANCELLED_SECONDS)

    def _make_room(self) -> None:
        """A context that has failed stays until its error has been sent."""
        turns = [own.turn for own, _ in self._contexts.values() if not own.turn.synthesis.error]
        is_full, idle = len(turns) >= limits.TURNS_A_SOCKET, [own for own in turns if own.is_idle]
        if (is_full and not idle) or len(self._contexts) >= 2 * limits.TURNS_A_SOCKET:
            cause = f"a socket has at most {limits.TURNS_A_SOCKET} open contexts"
            raise UnavailableError(cause, "too_many_contexts")
        if is_full:
            idle[0].synthesis.abort(
                StalledError("this idle context was closed to make room for a new one")
            )

    def _open(self, name: str, fields: dict[str, Any]) -> None:
        opening = validated(Opening, {"transcript": ""} | fields)
        self._make_room()
        context = Context(self._engine, opening)
        self._contexts[name] = context, asyncio.create_task(self._speak(name, context))

    def _take(self, name: str, fields: dict[str, Any]) -> None:
        message = validated(Message, fields)
        if message.cancel:
            self._cancel(name)
            return
        is_blank = not message.transcript.strip()
        is_new = name not in self._contexts
        if is_new and is_blank and name in self._cancelled:
            return  # the SDK would take a late `done` for that of another context
        if is_new or not is_blank:
            self._socket.app.state.keys.check(self._socket.scope)  # it may have been revoked
        if is_new:
            self._open(name, fields)
        turn = self._contexts[name][0].turn
        if not turn.is_closed:
            turn.add(message.transcript, message.flush, close=not message.goes_on)
        elif not is_blank:
            raise InputError("this context has been closed; use a new context_id", "context_id")

    async def _receive(self) -> str | bytes | None:
        """None once the socket has closed, or has long been out of use."""
        while True:
            try:
                async with asyncio.timeout(limits.IDLE_SOCKET_SECONDS):
                    message = await self._socket.receive()
            except TimeoutError:
                if not self._contexts:
                    return None
            else:
                content: str | bytes | None = message.get("text", message.get("bytes"))
                return content

    async def run(self) -> None:
        faults = 0
        try:
            while faults < MOST_FAULTS and (content := await self._receive()) is not None:
                name = None
                try:
                    async with self._throttle.message():
                        name = _context_id(fields := json_object(content))
                        self._take(name, fields)
                except MelserveError as error:
                    async with asyncio.timeout(limits.IDLE_TURN_SECONDS):
                        await self._send_error(name, error)
                faults = 0 if name else faults + 1
        finally:
            for name in list(self._contexts):
                self._cancel(name)


def _context_id(fields: dict[str, Any]) -> str:
    name = fields.get("context_id")
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_ID and name.isprintable()):
        raise InputError(f"context_id: send a string of 1 to {LONGEST_ID} characters", "context_id")
    return name


@router.websocket(ROUTE)
async def speak_on_socket(socket: WebSocket) -> None:
    engine = await started(socket.app.state.engine)
    with engine.admission.socket():
        await socket.accept()
        try:
            await CartesiaSession(socket, engine).run()
            async with asyncio.timeout(1):
                await socket.close()
        except (CancelledError, TimeoutError, WebSocketDisconnect, RuntimeError):
            await drop_connection(socket.scope)
