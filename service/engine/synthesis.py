"""One caller's text in and chunks out, with its limits, its cancellation and its metrics."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Self

import numpy as np

from melserve.models.errors import InputError, NothingToSpeakError
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.words import Piece
from melserve.service.encoding import bytes_a_second, output_rate
from melserve.service.engine import checks
from melserve.service.engine.admission import Admission
from melserve.service.engine.chunk import Chunk
from melserve.service.engine.mels import pieces_of_mel
from melserve.service.engine.phonemes import pieces_of_phonemes
from melserve.service.engine.piece import ActivePiece
from melserve.service.engine.runners.base import Array, Call
from melserve.service.engine.text_queue import TextQueue
from melserve.service.engine.voice import ServedVoice
from melserve.service.engine.worker import Workers
from melserve.service.errors import CancelledError, outcome_of
from melserve.service.metrics import Metrics
from melserve.service.request import Content, Phoneme, SpeechOptions

Progress = tuple[ActivePiece, list[Chunk], Call | None]  # what a piece has made, and needs next


class Synthesis:
    """`Engine.start` makes one. Use it as a context manager: it counts until that block ends.

    Text may come from one thread while another reads the chunks, with `for` or `async for`.
    """

    def __init__(
        self,
        voice: ServedVoice,
        options: SpeechOptions,
        stream: bool,
        route: str,
        characters: int,
        engine: tuple[Workers, Admission, Metrics],
    ) -> None:
        self.voice, self.options, self.is_stream, self._route = voice, options, stream, route
        self._workers, self._admission, self.metrics = engine
        self.controls, notes = checks.controls_for(options, voice)
        mel = voice.config.mel
        self.sample_rate = output_rate(options.format, options.sample_rate, mel.sample_rate)
        self.byte_rate = bytes_a_second(options.format, self.sample_rate, mel)
        self.text_queue = TextQueue(notes, characters, options.allows_silence, 1 / mel.frame_rate)
        self.expected_seconds = checks.rough_seconds(characters, self.controls)
        self.frames = 0  # that have been read
        self.on_abort: Callable[[], object] = lambda: None  # called on any thread
        self.error: Exception | None = None  # why it ended early
        self.is_abandoned = False
        self.has_length_limits = True  # on pushed text, and on a non-streaming request's audio
        self.began_at = self.moved_at = time.monotonic()
        self.blocked_since: float | None = None  # while its handler waits for the caller
        self._first_byte_at: float | None = None

        # What the scheduler goes by.
        self.pieces: deque[ActivePiece] = deque()
        used = (*voice.stages.network, *[voice.stages.vocode] * self.controls.audio)
        self.frame_cost = sum(voice.frame_costs[stage] for stage in used)
        self.has_begun = self.is_reading = False
        self.unspoken_characters = characters
        self.silent_at: float | None = None  # when a listener runs out of what has been made

        self._own_front_end: FrontEnd | None = None
        self._whole_text = ""
        self._unread_frames = self._text_bytes = 0
        self._is_read = self._is_delivered = False
        self._text_error: Exception | None = None
        self._wake_reader: Callable[[], None] | None = None

    # Text in.

    def _front_end(self) -> FrontEnd:
        """A lexicon may take seconds, or be faulty, so the first to add text makes this."""
        if self._own_front_end is None:
            front_end = self.voice.front_end.with_lexicon(self.options.lexicon)
            find_speaker = partial(self.voice.find_speaker, self.controls.speaker)
            self._own_front_end = front_end.with_speakers(find_speaker)
        return self._own_front_end

    def push(self, fragment: str) -> None:
        if self.text_queue.is_closed:
            raise InputError("the text has already been closed")
        if self.has_length_limits:
            checks.check_size(self.options, self.text_queue.unscanned_characters + len(fragment))
        self._add_text(lambda: self.text_queue.push(fragment))

    def flush(self, acknowledge: bool = False) -> None:
        """Speaks all that has come, as if a sentence ended here. With `acknowledge`, a chunk that
        `ends_flush` follows that speech."""
        self._add_text(lambda: self.text_queue.flush(acknowledge))

    def close(self) -> None:
        self._add_text(self.text_queue.close)

    def is_quick_to_submit(self, content: Content) -> bool:
        """Whether `submit` costs less than the trip to a thread."""
        is_plain = isinstance(content, str) and not checks.needs_reading(
            content, self.controls, self.is_stream
        )
        return (is_plain or self.unspoken_characters <= 300) and not self.options.lexicon

    def submit(self, content: Content) -> None:
        """Pushes and closes all that it is to speak, once that has been checked."""
        if isinstance(content, str | list):
            self._check_texts(content)
            self._whole_text = content if isinstance(content, str) else ""
            add = partial(
                self.text_queue.push_whole, [content] if isinstance(content, str) else content
            )
        else:
            add = partial(self.text_queue.push_pieces, self._pieces_of(content))
        if not self.is_stream:
            checks.check_length(checks.LEAST_SHARE * self.expected_seconds)
        self._add_text(add)

    def early_warnings(self) -> list[str]:
        """For a protocol that must send them ahead of the sound, before the text has been read."""
        warnings = [*self.text_queue.texts[0].warnings]
        if self._whole_text:
            front_end = self._front_end()
            checks.foresee_warnings(
                self._whole_text, front_end, self.voice, self.controls, warnings
            )
        return warnings

    def _pieces_of(self, content: tuple[Phoneme, ...] | Array) -> Sequence[Piece]:
        config, warnings = self.voice.config, self.text_queue.texts[0].warnings
        if isinstance(content, np.ndarray):
            self.expected_seconds = len(content) / config.mel.frame_rate
            return pieces_of_mel(content, self.voice.stages, self.controls)
        pieces = pieces_of_phonemes(content, config, self.controls, warnings)
        given = sum(own.pause + own.frames.clip(0).sum() / config.mel.frame_rate for own in pieces)
        self.expected_seconds = max(self.expected_seconds, float(given))
        return pieces

    def _check_texts(self, text: str | list[str]) -> None:
        self._text_bytes = checks.parsed_bytes(text, self.options)
        self.hold(0)
        if checks.needs_reading(text, self.controls, self.is_stream):
            allowed = [NothingToSpeakError] * self.options.allows_silence
            with self.metrics.stage("text"), suppress(*allowed):
                self.expected_seconds = checks.read_through(
                    text,
                    self._front_end(),
                    self.voice,
                    self.controls,
                    self.is_stream,
                    self._check_ended,
                )

    def _add_text(self, add: Callable[[], None]) -> None:
        self._front_end()
        with self._workers.lock:
            add()
            self.has_begun, self.moved_at = True, time.monotonic()
            self._reschedule(wake=True)

    # The workers' side.

    @property
    def has_text(self) -> bool:
        return self.has_begun and not (self._is_read or self.error or self.text_queue.is_starved)

    @property
    def is_made(self) -> bool:
        return bool(self.error) or (self._is_read and not any(one.call for one in self.pieces))

    def read_text(self, wanted: int) -> list[Progress]:
        found: list[Progress] = []
        try:
            for index, piece in islice(self.text_queue.read(self._front_end()), wanted):
                warnings = self.text_queue.texts[index].warnings
                checks.drop_fixed_factors(piece, self.voice, self.controls, warnings)
                sizes = self._workers.scheduler.chunk_frames(self)
                active = ActivePiece(piece, self.voice.stages, self.controls, sizes, index)
                found.append((active, *active.advance(None)))
        except Exception as error:
            self._text_error = error
        return found

    def receive(self, progress: Sequence[Progress], are_new: bool = False) -> None:
        """With the workers' lock held."""
        now = time.monotonic()
        for piece, chunks, call in progress:
            if self.error:
                piece.discard()
                continue
            piece.call = call
            piece.chunks += chunks
            if are_new:
                self.pieces.append(piece)
            if frames := sum(chunk.frames for chunk in chunks):
                self._count_unread(frames)
                seconds = frames / self.voice.config.mel.frame_rate
                self.silent_at = max(self.silent_at or now, now) + seconds
        if are_new:
            self._is_read = self.text_queue.is_read or self._text_error is not None
        self._reschedule(wake=False)
        if self._wake_reader and (
            not self.pieces or self.pieces[0].chunks or not self.pieces[0].call
        ):
            self._wake_reader()
            self._wake_reader = None

    def _count_unread(self, frames: int) -> None:
        if not self.is_stream:
            self._unread_frames += frames
            self._workers.scheduler.unread_frames += frames

    def _reschedule(self, wake: bool) -> None:
        started = sum(len(piece.text.tokens) for piece in self.pieces if piece.call)
        self.unspoken_characters = self.text_queue.unscanned_characters + started
        if self._workers.scheduler.update(self, time.monotonic()) and wake:
            self._workers.work_came.notify()

    # Chunks out.

    def _check_ended(self) -> None:
        if self.error:
            raise self.error

    def _take(self, wake: Callable[[], None]) -> Chunk | bool:
        """The next chunk, or else whether more will come. If so, `wake` says when to ask again."""
        with self._workers.lock:
            self._check_ended()
            while self.pieces and not (self.pieces[0].chunks or self.pieces[0].call):
                if error := (done := self.pieces.popleft()).error:
                    raise error
                self.text_queue.texts[done.text_index].begin_piece()
            chunk = (
                self.pieces[0].chunks.popleft() if self.pieces and self.pieces[0].chunks else None
            )
            self._count_unread(-chunk.frames if chunk else 0)
            self._reschedule(wake=True)
            if chunk:
                return self._count(chunk, self.pieces[0].text)
            if self.pieces or not self._is_read:
                self._wake_reader = wake
                return True
            if self._text_error:
                raise self._text_error
            self._is_delivered = True
            return False

    def _count(self, chunk: Chunk, piece: Piece) -> Chunk:
        self.moved_at, rate = time.monotonic(), self.voice.config.mel.frame_rate
        self.text_queue.texts[chunk.text_index].count(chunk, piece, rate)
        self.frames += chunk.frames
        self.metrics.audio_seconds.labels(self.voice.name).inc(chunk.frames / rate)
        if chunk.stop_reason:
            self.metrics.stop_reasons.labels(self.voice.name, chunk.stop_reason).inc()
        if self.has_length_limits and not self.is_stream:
            checks.check_length(self.frames / rate)
        return chunk

    def __iter__(self) -> Iterator[Chunk]:
        came = threading.Event()
        while taken := self._take(came.set):
            if isinstance(taken, Chunk):
                yield taken
            else:
                came.wait()
                came.clear()

    async def __aiter__(self) -> AsyncIterator[Chunk]:
        loop, came = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
                loop.call_soon_threadsafe(came.set)

        while taken := self._take(wake):
            if isinstance(taken, Chunk):
                yield taken
                await asyncio.sleep(0)  # chunks that are ready must not hold the loop
            else:
                await came.wait()
                came.clear()

    # Its limits and its end.

    def hold(self, size: int) -> None:
        """Its handler holds this many bytes for it from now on."""
        with self._workers.lock:
            self._check_ended()
            self._admission.hold(self, self._text_bytes + size)

    def note_sending(self, is_sending: bool) -> None:
        """Its handler says so before and after each write that may have to wait for the caller."""
        self.moved_at = now = time.monotonic()
        self.blocked_since = now if is_sending else None
        self._first_byte_at = self._first_byte_at or now

    def cancel(self) -> None:
        """Its work stops after the step that is running."""
        self.abort(CancelledError("the synthesis was cancelled"))

    def abandon(self) -> None:
        """It will be cancelled shortly. This takes no lock, so a finalizer may call it."""
        self.is_abandoned = True

    def abort(self, error: Exception) -> None:
        """Ends it from outside. Its reader gets the error."""
        if self._end(error):
            self.on_abort()

    def _end(self, error: Exception | None) -> bool:
        with self._workers.lock:
            if self not in self._admission.admitted:
                return False
            self.error = error or CancelledError("the synthesis has ended")
            self._count_unread(-self._unread_frames)
            for piece in self.pieces:
                if not piece.is_running:
                    piece.discard()
            self.pieces.clear()
            self._reschedule(wake=False)
            self._workers.work_came.notify()  # others may have waited for its unread frames
            self._admission.admitted.remove(self)
            self._admission.release(self)
            if wake := self._wake_reader:
                wake()
        now = time.monotonic()
        times = ((self._first_byte_at or now) - self.began_at, now - self.began_at)
        self.metrics.count_request(self._route, outcome_of(error), None if error else times)
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, Exception):
            is_whole = self._is_delivered and error is None
            error = None if is_whole else CancelledError("the synthesis was cancelled")
        self._end(error)
        self.on_abort, self._wake_reader = lambda: None, None
