"""Speech as it is made, from text as it comes."""

import asyncio
import threading
import time
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO, Self

import numpy as np
import soxr

from melserve.models.errors import InputError, MelserveError
from melserve.service.encoding import AudioEncoder, limited
from melserve.service.engine.chunk import Chunk, StopReason
from melserve.service.engine.synthesis import Synthesis
from melserve.service.errors import CancelledError
from melserve.service.library.fork_guard import ForkGuard
from melserve.service.library.speech import SpeechChunk
from melserve.service.request import Content

TextSource = str | Iterable[str] | AsyncIterable[str] | None

# An iterable is read only this far ahead of the speech, so that it may be endless.
CHARACTERS_AHEAD, WAIT_SECONDS = 20_000, 0.02


def _push(synthesis: Synthesis, fragment: object) -> None:
    if not isinstance(fragment, str):
        raise InputError(f"a fragment of text must be a string, not {type(fragment).__name__}")
    synthesis.push(fragment)


def _should_pause_feeding(synthesis: Synthesis, readers: set[object]) -> bool:
    """Return True while no loop is reading the stream, or the engine has enough unread text."""
    if synthesis.error:
        return False
    queue = synthesis.text_queue
    # An SSML document is scanned only when it is complete, so a starved queue is never full.
    return not readers or (queue.unscanned_characters > CHARACTERS_AHEAD and not queue.is_starved)


def _feed(synthesis: Synthesis, fragments: Iterable[str], readers: set[object]) -> None:
    try:
        for fragment in fragments:
            _push(synthesis, fragment)
            while _should_pause_feeding(synthesis, readers):
                time.sleep(WAIT_SECONDS)
            if synthesis.error:
                return
        synthesis.close()
    except Exception as error:
        synthesis.abort(error)


async def _feed_async(
    synthesis: Synthesis, fragments: AsyncIterable[str], readers: set[object]
) -> None:
    try:
        async for fragment in fragments:
            _push(synthesis, fragment)
            while _should_pause_feeding(synthesis, readers):
                await asyncio.sleep(WAIT_SECONDS)
        synthesis.close()
    except asyncio.CancelledError:
        synthesis.abort(
            MelserveError("the event loop that was reading the stream's text has ended")
        )
        raise
    except Exception as error:
        synthesis.abort(error)


def _cancel_task(task: asyncio.Task[None]) -> None:
    """Cancel `task` from any thread."""
    with suppress(RuntimeError):  # its loop is closed
        task.get_loop().call_soon_threadsafe(task.cancel)


class SpeechStream:
    """Read it with `for` or `async for`. A later loop resumes where the previous one stopped.

    Its work ends on `cancel`, at the end of a `with` block, or when it is garbage-collected.

    Where it was given no text, `push`, `flush` and `close` bring it, from any thread.
    """

    def __init__(
        self, synthesis: Synthesis, text: TextSource, whole: Content | None, owner: object
    ) -> None:
        """`whole` stands for `text` where all has come. `owner` closes the engine once nothing
        refers to it."""
        self._synthesis, self._text, self._whole, self._owner = synthesis, text, whole, owner
        self.sample_rate = synthesis.sample_rate
        own_rate = synthesis.voice.config.mel.sample_rate
        is_resampled = own_rate != self.sample_rate
        self._resampler = (
            soxr.ResampleStream(own_rate, self.sample_rate, 1) if is_resampled else None
        )
        self._fork_guard = ForkGuard()
        self._readers: set[object] = set()  # a token for each active loop
        self._feeder: asyncio.Task[None] | None = None
        self._is_interrupted = False
        weakref.finalize(self, synthesis.abandon)

    def push(self, fragment: str) -> None:
        self._fork_guard.check_process()
        _push(self._synthesis, fragment)

    def flush(self) -> None:
        """Speaks all that has come, as if a sentence ended here."""
        self._fork_guard.check_process()
        self._synthesis.flush()

    def close(self) -> None:
        """No more text will come."""
        self._fork_guard.check_process()
        self._synthesis.close()

    def cancel(self) -> None:
        """Stops the work, and ends the reader's loop."""
        if not self._fork_guard.is_forked:
            self._synthesis.cancel()

    @property
    def warnings(self) -> list[str]:
        return self._synthesis.text_queue.texts[0].warnings

    @property
    def stop_reason(self) -> StopReason:
        return self._synthesis.text_queue.texts[0].stop_reason

    @property
    def normalized_text(self) -> str:
        return self._synthesis.text_queue.texts[0].normalized_text

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def remove_length_limits(self) -> None:
        """Allow a text of any length, for a reader that retains no audio. Call it before reading.

        `normalized_text` stays empty, since it would grow with the text.
        """
        self._synthesis.has_length_limits = False
        self._synthesis.text_queue.texts[0].records_text = False

    def encoder(self, file: BinaryIO) -> AudioEncoder:
        """Return an encoder that writes `voice_chunks` to `file` in the requested format."""
        format = self._synthesis.options.format
        return AudioEncoder(format, self._synthesis.voice.config.mel, self.sample_rate, file=file)

    @contextmanager
    def _register_reader(self) -> Iterator[None]:
        """End the synthesis with the block, unless the reader only left its loop early."""
        self._fork_guard.check_process()
        if self._is_interrupted:
            raise MelserveError("the stream ended when its reader was interrupted or cancelled")
        token = object()
        self._readers.add(token)
        try:
            with suppress(CancelledError), ExitStack() as stack:
                stack.enter_context(self._synthesis)
                stack.callback(self._cancel_feeder)
                try:
                    yield
                except GeneratorExit:
                    stack.pop_all()
                    raise
                except (asyncio.CancelledError, KeyboardInterrupt):
                    self._is_interrupted = True
                    raise
                finally:
                    if self._fork_guard.is_forked:  # a child may have inherited a held lock
                        stack.pop_all()
        finally:
            self._readers.remove(token)

    def _cancel_feeder(self) -> None:
        if self._feeder:
            _cancel_task(self._feeder)

    def _start_feeding(self) -> None:
        """From a thread, so that sound goes on while the iterable waits for its next fragment."""
        text, whole, self._text, self._whole = self._text, self._whole, None, None
        if whole is not None:
            self._synthesis.submit(whole)
        elif isinstance(text, Iterable):
            threading.Thread(
                target=_feed, args=(self._synthesis, text, self._readers), daemon=True
            ).start()
        elif text is not None or self._feeder:
            raise InputError("read a stream of an async iterable with `async for`")

    def voice_chunks(self) -> Iterator[Chunk]:
        """As the engine makes them: at the voice's own rate, and ahead of the limiter."""
        with self._register_reader():
            self._start_feeding()
            for chunk in self._synthesis:
                yield chunk
                self._fork_guard.check_process()

    def _converted(self, chunk: Chunk | None) -> Iterator[SpeechChunk]:
        """None is the end, where the resampler still holds a few samples."""
        if not self._synthesis.controls.audio:
            raise InputError("a stream needs an audio format", "format")
        samples = np.array(chunk.data if chunk else [], np.float32)
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last=chunk is None)
        if chunk is None:
            self._resampler = None  # a flushed resampler raises if the stream is iterated again
        if chunk:
            yield SpeechChunk(
                limited(samples),
                self.sample_rate,
                chunk.words,
                chunk.phonemes,
                chunk.mel,
                chunk.marks,
            )
        elif len(samples):
            yield SpeechChunk(limited(samples), self.sample_rate, [])

    def __iter__(self) -> Iterator[SpeechChunk]:
        for chunk in self.voice_chunks():
            yield from self._converted(chunk)
        yield from self._converted(None)

    async def __aiter__(self) -> AsyncIterator[SpeechChunk]:
        synthesis = self._synthesis
        with self._register_reader():
            if isinstance(self._text, AsyncIterable):
                self._feeder = asyncio.create_task(
                    _feed_async(synthesis, self._text, self._readers)
                )
                self._text = None
                synthesis.on_abort = partial(_cancel_task, self._feeder)
            elif self._whole is not None and not synthesis.is_quick_to_submit(self._whole):
                await asyncio.to_thread(self._start_feeding)
            elif not self._feeder:
                self._start_feeding()
            async for chunk in synthesis:
                for converted in self._converted(chunk):
                    yield converted
        for converted in self._converted(None):
            yield converted
