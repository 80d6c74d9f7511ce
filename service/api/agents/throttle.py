"""One socket's share of the event loop, however fast its messages come."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SHARE, BURST_SECONDS = 0.05, 0.1  # of the loop's processor time
MESSAGE_SECONDS = 5e-5  # what a message has cost before it gets here
CANCELLED_SECONDS = 2e-3  # what a turn that is cancelled at once has cost elsewhere


class Throttle:
    def __init__(self) -> None:
        self._paid_at = 0.0

    def charge(self, seconds: float) -> None:
        self._paid_at = max(self._paid_at, time.monotonic()) + seconds / SHARE

    @asynccontextmanager
    async def message(self) -> AsyncIterator[None]:
        """Around the handling of one, which awaits nothing. Past its share, the socket rests."""
        began = time.thread_time()
        try:
            yield
        finally:
            self.charge(time.thread_time() - began + MESSAGE_SECONDS)
            await asyncio.sleep(max(0, self._paid_at - time.monotonic() - BURST_SECONDS / SHARE))
