"""Wyoming, the protocol of Home Assistant's voice services. A connection has one turn at a time."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from wyoming import audio, info, tts
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.ping import Ping, Pong

from melserve.models.errors import InputError, MelserveError
from melserve.service import VERSION, limits
from melserve.service.api.agents import turn as turns
from melserve.service.api.agents.throttle import CANCELLED_SECONDS, Throttle
from melserve.service.api.connection import keep_little_unsent
from melserve.service.api.connection_pool import ConnectionPool
from melserve.service.api.errors import classify
from melserve.service.api.speech_response import started
from melserve.service.api.vendor_clients import Lenient, VendorOptions, choose_voice
from melserve.service.engine.engine import Engine
from melserve.service.errors import CancelledError, TooLargeError
from melserve.service.request import validated

ROUTE = "wyoming"


class VoiceChoice(Lenient):
    name: str | None = None
    language: str | None = None
    speaker: str | None = None


class Data(Lenient):
    """Of any event that asks for speech. The library's own classes check no types."""

    text: str = ""
    voice: VoiceChoice = VoiceChoice()


class _BoundedReader(asyncio.StreamReader):
    """The library reads as many bytes as an event declares."""

    async def readexactly(self, n: int) -> bytes:
        if n > limits.MESSAGE_BYTES:
            raise TooLargeError(f"the event is over the limit of {limits.MESSAGE_BYTES:,} bytes")
        return await super().readexactly(n)


def _describe(engine: Engine) -> info.Info:
    maker = info.Attribution(name="melserve", url="")
    voices = []
    for name, voice in engine.voices.items():
        speakers = [info.TtsVoiceSpeaker(speaker) for speaker in voice.config.speakers]
        languages = [voice.config.text.language]
        several = speakers if len(speakers) > 1 else None
        voices.append(info.TtsVoice(name, maker, True, name, None, languages, several))
    program = info.TtsProgram("melserve", maker, True, "melserve", VERSION, voices, True)
    return info.Info(tts=[program])


class WyomingSession:
    def __init__(
        self,
        engine: Engine,
        pool: ConnectionPool,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._engine, self._reader, self._writer = engine, reader, writer
        self._pool = pool
        self._throttle = Throttle()
        self._turn: turns.Turn | None = None
        self._speaking: asyncio.Task[None] | None = None
        self._idleness: asyncio.Timeout | None = None  # of the wait for an event

    async def _send(self, event: Eventable) -> None:
        if self._writer.is_closing():
            raise CancelledError("the caller hung up")
        try:
            await async_write_event(event.event(), self._writer)
        except OSError:
            raise CancelledError("the caller hung up") from None

    async def _end_with(self, error: Exception) -> None:
        """Home Assistant passes over an error, and would wait if the connection stayed."""
        failure = classify(error)
        with suppress(CancelledError, TimeoutError):
            async with asyncio.timeout(1):
                await self._send(Error(failure.message, failure.code))
        self._writer.transport.abort()

    async def _speak(self, turn: turns.Turn, is_streamed: bool) -> None:
        layout, has_started = (turn.synthesis.sample_rate, 2, 1), False

        async def send(event: turns.TurnEvent) -> None:
            nonlocal has_started
            if not has_started:
                has_started = True
                await self._send(audio.AudioStart(*layout))
            if isinstance(event, bytes):
                await self._send(audio.AudioChunk(*layout, event))
            elif event == "done":
                await self._send(audio.AudioStop())
                if is_streamed:
                    await self._send(tts.SynthesizeStopped())

        try:
            await turn.speak(send, uuid.uuid4().hex)
        except Exception as error:
            await self._end_with(error)

    def _begin(self, choice: VoiceChoice, is_streamed: bool) -> turns.Turn:
        self._cancel()
        fields = choose_voice(self._engine.voices, choice.name, choice.language)
        fields |= {"speaker": choice.speaker} if choice.speaker else {}
        self._turn = turn = turns.Turn(self._engine, validated(VendorOptions, fields), ROUTE)
        self._speaking = asyncio.create_task(self._speak(turn, is_streamed))
        self._speaking.add_done_callback(self._note_idleness)
        return turn

    def _cancel(self) -> None:
        if self._turn and self._speaking and not self._speaking.done():
            self._throttle.charge(CANCELLED_SECONDS)
            self._turn.cancel()
            self._speaking.cancel()

    def _take(self, event: Event) -> Eventable | None:
        """Returns the answer, for an event that has one at once."""
        if info.Describe.is_type(event.type):
            return _describe(self._engine)
        if Ping.is_type(event.type):
            text = validated(Data, event.data).text
            return Pong(text.encode(errors="replace").decode() or None)  # JSON allows surrogates
        turn = self._turn if self._turn and not self._turn.is_closed else None
        if tts.SynthesizeStart.is_type(event.type):
            self._begin(validated(Data, event.data).voice, is_streamed=True)
        elif tts.Synthesize.is_type(event.type) and not turn:  # a stream's repeats its whole text
            data = validated(Data, event.data)
            self._begin(data.voice, is_streamed=False).add(data.text, close=True)
        elif tts.SynthesizeChunk.is_type(event.type) or tts.SynthesizeStop.is_type(event.type):
            if not turn:
                raise InputError(f"{event.type} must come after a synthesize-start")
            turn.add(validated(Data, event.data).text, close=tts.SynthesizeStop.is_type(event.type))
        return None

    def _is_speaking(self) -> bool:
        return self._speaking is not None and not self._speaking.done()

    def _note_idleness(self, *_: object) -> None:
        if self._idleness and not self._is_speaking():
            now = asyncio.get_running_loop().time()
            self._idleness.reschedule(now + limits.IDLE_SOCKET_SECONDS)

    async def _receive(self) -> Event | None:
        """None once the connection has closed or is out of use, or brings what is no event."""
        try:
            async with asyncio.timeout(None) as self._idleness:
                self._note_idleness()
                event = await async_read_event(self._reader)
        except (OSError, EOFError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        finally:
            self._idleness = None
        return event if event and isinstance(event.data, dict) else None

    async def _finish_turn(self) -> None:
        """Speak the remaining text after EOF. If the client has fully closed, a write fails."""
        if self._turn and self._speaking:
            if not self._turn.is_closed:
                self._turn.add("", close=True)
            await self._speaking

    async def run(self) -> None:
        transport = cast(asyncio.Transport, self._writer.transport)
        self._pool.add_connection(transport, self._is_speaking)
        try:
            with self._engine.admission.socket():
                await started(self._engine)
                while event := await self._receive():
                    self._pool.mark_active(transport)
                    is_request = event.type in ("synthesize", "synthesize-start")
                    if is_request and self._speaking and self._turn and self._turn.is_closed:
                        await self._speaking  # requests in a row are answered in a row
                    async with self._throttle.message():
                        answer = self._take(event)
                    if answer:
                        async with asyncio.timeout(limits.IDLE_TURN_SECONDS):
                            await self._send(answer)
                if self._reader.at_eof() and not self._writer.is_closing():
                    await self._finish_turn()
        except MelserveError as error:
            await self._end_with(error)
        except (TimeoutError, asyncio.CancelledError):
            pass  # nobody reads, or the server ends
        finally:
            self._cancel()
            self._pool.remove_connection(transport)
            transport.abort()


def create_wyoming_factory(engine: Engine, pool: ConnectionPool) -> Callable[[], asyncio.Protocol]:
    """Return the asyncio protocol factory for Wyoming connections."""

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        keep_little_unsent(writer.transport)
        await WyomingSession(engine, pool, reader, writer).run()

    def protocol() -> asyncio.StreamReaderProtocol:
        return asyncio.StreamReaderProtocol(_BoundedReader(limits.MESSAGE_BYTES), connected)

    engine.metrics.add_route(ROUTE)
    return protocol
