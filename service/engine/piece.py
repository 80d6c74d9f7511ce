"""A piece in the engine: from its runner's mel to chunks, one call of a stage at a time."""

import math
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence

import numpy as np

from melserve.models.text.words import Piece
from melserve.service.engine.chunk import Chunk, TimedMark
from melserve.service.engine.controls import Controls
from melserve.service.engine.mels import MelPiece, silence_level
from melserve.service.engine.runners.base import Array, Call, Calls, Runner, VoiceStages
from melserve.service.engine.runners.fastspeech2 import FastSpeech2Runner
from melserve.service.engine.runners.mel import MelRunner
from melserve.service.engine.runners.tacotron2 import Tacotron2Runner
from melserve.service.engine.text_queue import FlushMarker
from melserve.service.engine.timing import Timing
from melserve.service.engine.vocoding import at_one_pitch, gains, vocoded
from melserve.service.engine.windows import next_window

RUNNERS: dict[str, type[Runner]] = {"fastspeech2": FastSpeech2Runner, "tacotron2": Tacotron2Runner}
CHUNK_GROWTH = 4


class ActivePiece:
    """All its state is its own, so that neighbours cannot touch it. Times count from its start."""

    def __init__(
        self,
        text: Piece,
        stages: VoiceStages,
        controls: Controls,
        chunk_frames: tuple[int, int],
        text_index: int = 0,
    ) -> None:
        """Its chunks grow from the first size to the second."""
        self.text, self.text_index = text, text_index
        self.call: Call | None = None  # what it waits for; None once it has ended
        self.chunks: deque[Chunk] = deque()  # made, and not yet read
        self.error: Exception | None = None
        self.is_running = False
        self.queued_at: float | None = time.monotonic()  # until its first step
        smallest, self.largest_chunk = chunk_frames
        self._work = self._speak(stages, controls, smallest)

    def discard(self) -> None:
        """Its state refers back to it, and would otherwise wait for the garbage collector."""
        self._work.close()

    def advance(self, outputs: Sequence[Array] | None) -> tuple[list[Chunk], Call | None]:
        """Takes its call's outputs (none at the start), and gives what is new and the next call."""
        chunks: list[Chunk] = []
        try:
            item = self._work.send(outputs)  # type: ignore[arg-type]
            while isinstance(item, Chunk):
                item.text_index = self.text_index
                chunks.append(item)
                item = next(self._work)
        except StopIteration:
            return chunks, None
        except Exception as error:
            self.error = error
            return chunks, None
        return chunks, item

    def _speak(
        self, stages: VoiceStages, controls: Controls, smallest: int
    ) -> Generator[Call | Chunk, Sequence[Array], None]:
        mel, context = stages.config.mel, stages.vocode.vocoder.context if controls.audio else 0
        grows = smallest < self.largest_chunk
        yield from _silence(stages, self.text.pause, controls, self.largest_chunk)
        if isinstance(self.text, FlushMarker):
            yield Chunk(np.zeros(0, np.float32), 0, [], ends_flush=True)
        if not (self.text.tokens or isinstance(self.text, MelPiece)):
            if self.text.bookmarks:
                end = round(self.text.pause * mel.frame_rate) / mel.frame_rate
                marks = [TimedMark(name, end) for name, _ in self.text.bookmarks]
                nothing = np.zeros(0 if controls.audio else (0, mel.bands), np.float32)
                yield Chunk(nothing, 0, [], marks=marks)
            return
        kind = RUNNERS[stages.config.network.kind] if self.text.tokens else MelRunner
        runner = kind(stages, self.text, controls)
        yield from runner.encode()
        timing, sent, phase, stop_reason = Timing(runner), 0, 0.0, None
        while not stop_reason:
            size = self.largest_chunk
            size = min(size, max(smallest, CHUNK_GROWTH * sent)) if grows else size
            yield from _mel_for(runner, sent, size, context)
            window = next_window(sent, len(runner.mel), bool(runner.stop_reason), context, size)
            if controls.audio and runner.changes is not None:
                window = at_one_pitch(runner, window)
            gain, sample_gain = gains(runner, window)
            frames, sent = runner.mel.between(window.first, window.last), window.stop
            # As a gain, the energy is exact, and holds far outside what a network was trained on.
            if controls.audio:
                samples, phases = yield from vocoded(runner, frames, window, phase)
                phase = float(phases[min(sent, window.last - 1) - window.first])
                data = samples[: (sent - window.start) * mel.hop] * sample_gain
            else:
                data = frames + gain
            if not np.isfinite(data).all():
                raise FloatingPointError("the network's output is not finite")
            stop_reason = runner.stop_reason if sent == len(runner.mel) else None
            chunk = Chunk(data, sent - window.start, [], stop_reason=stop_reason)
            if controls.with_mel:
                chunk.mel = frames[window.kept()] + gain
            if controls.trace:
                chunk.alignments, chunk.stop_logits = runner.take_trace(window.start, sent)
            timing.fill(chunk, sent)
            yield chunk


def _mel_for(runner: Runner, sent: int, size: int, context: int | None) -> Calls:
    """Enough for the next chunk. A vocoder without a bounded context needs all of it."""
    needed = math.inf if context is None else sent + size + context
    while not runner.stop_reason and len(runner.mel) < needed:
        yield from runner.extend_mel(int(min(needed, len(runner.mel) + size + (context or 0))))


def _silence(stages: VoiceStages, seconds: float, controls: Controls, most: int) -> Iterator[Chunk]:
    """However long it is, it takes no memory."""
    mel = stages.config.mel
    for left in range(round(seconds * mel.frame_rate), 0, -most):
        frames = min(left, most)
        quiet = np.broadcast_to(silence_level(mel), (frames, mel.bands))
        data = np.broadcast_to(np.float32(0), frames * mel.hop) if controls.audio else quiet
        yield Chunk(data, frames, [], mel=quiet if controls.with_mel else None)
