"""An agent's turn: fragments of text in, and sound with its times out, whatever the protocol."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Literal, NamedTuple

from melserve.models.errors import InputError
from melserve.service import limits
from melserve.service.api.agents.sentences import Sentences
from melserve.service.api.agents.tags import CartesiaTags
from melserve.service.api.agents.written_words import Timed, WrittenWords
from melserve.service.api.middleware.log import log_fault, log_request
from melserve.service.api.reply_encoder import ReplyEncoder, stream_bytes
from melserve.service.api.speech_response import WRITE_BYTES, interruptible
from melserve.service.api.vendor_clients import VendorOptions
from melserve.service.engine import checks
from melserve.service.engine.chunk import Chunk
from melserve.service.engine.engine import Engine
from melserve.service.errors import outcome_of

DELAY_SECONDS = 3.0  # that text waits for more, by default
ENDED_DELAY_SECONDS = 0.2  # where it seems to end a sentence
BYTES_A_CHARACTER, BYTES_A_SEGMENT = 40, 2000  # of text that waits to be spoken


class Times(NamedTuple):
    kind: Literal["written", "spoken", "phonemes"]
    entries: list[Timed]


TurnEvent = bytes | Times | Literal["flushed", "done"]


class _Segment(NamedTuple):
    """Text that has gone to the engine, with a flush marker after it."""

    words: WrittenWords
    size: int  # in memory
    is_flush: bool  # that the caller asked for


class Turn:
    """All its methods are for the event loop. It counts as a request until `speak` ends."""

    def __init__(
        self, engine: Engine, options: VendorOptions, route: str, delay: float = DELAY_SECONDS
    ) -> None:
        self.synthesis = synthesis = engine.start(options, route, stream=True)
        self.is_closed = self.is_sending = False
        self._route, self._delay = route, delay
        self._sentences = Sentences(synthesis.voice.front_end)
        self._tags = CartesiaTags(synthesis.voice.config.text)
        self._segments: deque[_Segment] = deque()
        self._pushed = self._segment_bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._guarded(lambda: synthesis.push(""))  # from now on it is no work until text comes
        self._note_waiting()
        self._set_idle_timer()

    # Text in.

    def add(self, fragment: str, flush: bool = False, close: bool = False) -> None:
        """A fault ends the turn, and `speak` raises it."""
        self.is_closed = close
        self._stop_timer()
        self._guarded(lambda: self._add(fragment, flush))

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            if not self.synthesis.error:
                action()
        except Exception as error:
            self.synthesis.abort(error)

    def _add(self, fragment: str, flush: bool) -> None:
        synthesis, sentences = self.synthesis, self._sentences
        checks.check_size(synthesis.options, len(sentences) + len(fragment))
        sentences.add(fragment)
        is_finished = flush or self.is_closed or not self._delay
        self._release(sentences.take_all() if is_finished else sentences.take_ended(), flush)
        if self.is_closed:
            synthesis.close()
        self._note_waiting()
        if len(sentences):
            delay = (
                min(self._delay, ENDED_DELAY_SECONDS) if sentences.seems_ended() else self._delay
            )
            self._set_timer(delay, self._stop_waiting)
        else:
            self._set_idle_timer()

    def _release(self, text: str, is_flush: bool = False) -> None:
        if text.strip() or is_flush:
            if len(self._segments) >= limits.WAITING_FLUSHES:
                raise InputError(f"over {limits.WAITING_FLUSHES:,} messages wait to be spoken")
            if not self._pushed:  # the wait for a first sentence is no latency of ours
                self.synthesis.began_at = time.monotonic()
            translation = self._tags.translate(text)
            read = translation.text
            size = BYTES_A_SEGMENT + BYTES_A_CHARACTER * len(read)
            size += checks.parsed_bytes(read, self.synthesis.options)
            self._segments.append(
                _Segment(WrittenWords(text, translation, self._pushed), size, is_flush)
            )
            self._pushed, self._segment_bytes = self._pushed + len(read), self._segment_bytes + size
            self._hold()
            self.synthesis.push(read)
            self.synthesis.flush(acknowledge=True)
        else:
            self._hold()

    def _hold(self) -> None:
        held = self._segment_bytes + 4 * len(self._sentences)
        self.synthesis.hold(stream_bytes(self.synthesis) + held)

    def _stop_waiting(self) -> None:
        self._release(self._sentences.take_all())
        self._note_waiting()
        self._set_idle_timer()

    def _set_idle_timer(self) -> None:
        """Pipecat leaves a turn open if it has given up on it."""
        if not self.is_closed:
            self._set_timer(limits.IDLE_TURN_SECONDS, lambda: self.add("", close=True))

    def _set_timer(self, seconds: float, action: Callable[[], None]) -> None:
        self._timer = asyncio.get_running_loop().call_later(seconds, self._guarded, action)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def cancel(self) -> None:
        self._stop_timer()
        self.synthesis.cancel()

    @property
    def is_idle(self) -> bool:
        """Whether it has spoken all, and waits for text."""
        return not (self._segments or self.is_closed)

    def _note_waiting(self) -> None:
        """A turn without text stalls like one without a reader."""
        if not self.is_sending:
            since = self.synthesis.blocked_since or time.monotonic()
            self.synthesis.blocked_since = since if self.is_idle else None

    # Sound out.

    def _note_sending(self, is_sending: bool) -> None:
        self.is_sending = is_sending
        self.synthesis.note_sending(is_sending)

    def _times(self, chunk: Chunk) -> Iterator[TurnEvent]:
        yield Times("spoken", [Timed(word.text, word.start, word.end) for word in chunk.words])
        sounds = (own for own in chunk.phonemes if own.word is not None)
        yield Times("phonemes", [Timed(own.symbol, own.start, own.end) for own in sounds])
        if chunk.words:
            yield Times("written", list(self._segments[0].words.advance(chunk.words)))
        if chunk.ends_flush:
            part = self._segments.popleft()
            self._segment_bytes -= part.size
            self._hold()
            now = self.synthesis.frames / self.synthesis.voice.config.mel.frame_rate
            yield Times("written", list(part.words.finish(now)))
            if part.is_flush:
                yield "flushed"

    async def _events(self) -> AsyncIterator[TurnEvent]:
        encoder = ReplyEncoder(self.synthesis)
        async for chunk in self.synthesis:
            for event in self._times(chunk):
                yield event
            if chunk.frames:
                yield await encoder.write(chunk.data)
            self._note_waiting()
        yield b"".join(await encoder.finish())
        yield "done"

    async def speak(self, send: Callable[[TurnEvent], Awaitable[None]], request_id: str) -> None:
        """Sends no event that is empty. After an error, `is_sending` says that one is unsent."""
        synthesis, failure = self.synthesis, None
        try:
            with synthesis:
                async with interruptible(synthesis):
                    async for event in self._events():
                        for part in _in_parts(event):
                            self._note_sending(True)
                            await send(part)
                            self._note_sending(False)
        except BaseException as error:
            failure = synthesis.error
            if isinstance(error, Exception):
                log_fault(request_id, error)
            raise
        finally:
            self._stop_timer()
            log_request(request_id, self._route, None, outcome_of(failure), synthesis.began_at)


def _in_parts(event: TurnEvent) -> Iterator[TurnEvent]:
    """Clients bound the size of a message. Every part holds whole samples."""
    if isinstance(event, bytes):
        yield from (event[at : at + WRITE_BYTES] for at in range(0, len(event), WRITE_BYTES))
    elif isinstance(event, Times):
        for at in range(0, len(event.entries), 500):
            yield Times(event.kind, event.entries[at : at + 500])
    else:
        yield event
