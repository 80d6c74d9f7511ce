"""Parts of a file. A browser's player needs them to seek, and Safari's to play at all."""

import re
from collections.abc import AsyncIterator

from melserve.service.api.speech_response import Render, Reply
from melserve.service.engine.synthesis import Synthesis

_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")


async def _part(blocks: AsyncIterator[bytes], start: int, stop: int) -> AsyncIterator[bytes]:
    place = 0
    async for block in blocks:
        yield block[max(0, start - place) : max(0, stop - place)]
        place += len(block)


def in_ranges(render: Render, header: str) -> Render:
    """The speech is made again for each. A range that it cannot serve gets the whole file."""

    async def render_range(synthesis: Synthesis) -> Reply:
        reply = await render(synthesis)
        headers = {**reply.headers, "Accept-Ranges": "bytes"}
        size, start, stop = int(headers["Content-Length"]), 0, 0
        if found := _RANGE.fullmatch(header):
            first, last = found.groups()
            start = int(first) if first else max(0, size - int(last or 0))
            stop = min(size, int(last) + 1) if first and last else size
        if start >= stop:
            return reply._replace(headers=headers)
        headers["Content-Length"] = str(stop - start)
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        return Reply(reply.media_type, headers, _part(reply.blocks, start, stop), 206)

    return render_range
