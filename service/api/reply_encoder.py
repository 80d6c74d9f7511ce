"""A synthesis's encoder, as a handler on the event loop uses it."""

import asyncio
from collections.abc import Callable

from melserve.service.encoding import AudioEncoder
from melserve.service.engine.chunk import Floats
from melserve.service.engine.synthesis import Synthesis

WORKING_BYTES = 2**20  # a synthesis's pieces, chunks and encoder
STREAM_SECONDS = 9  # a stream holds about three copies of its largest chunk


def stream_bytes(synthesis: Synthesis) -> int:
    return WORKING_BYTES + int(STREAM_SECONDS * synthesis.byte_rate)


class ReplyEncoder:
    def __init__(self, synthesis: Synthesis) -> None:
        format, mel = synthesis.options.format, synthesis.voice.config.mel
        self._encoder = AudioEncoder(format, mel, synthesis.sample_rate, synthesis.is_stream)
        self._metrics = synthesis.metrics

    @property
    def size(self) -> int:
        return self._encoder.size

    async def _run[Result](self, work: Callable[[], Result]) -> Result:
        with self._metrics.stage("encoding"):
            return work() if self._encoder.is_quick else await asyncio.to_thread(work)

    async def write(self, data: Floats) -> bytes:
        return await self._run(lambda: self._encoder.write(data))

    async def finish(self) -> list[bytearray]:
        return await self._run(self._encoder.finish)
