"""Random access to a text of any length, which is held in a temporary file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile

BLOCK_CHARACTERS = 2**13
ENCODING = "utf-32-le"  # fixed width, so a character index gives a byte offset
BYTES_PER_CHARACTER = 4


class SpooledText:
    """Threads may read it concurrently."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.length = os.fstat(descriptor).st_size // BYTES_PER_CHARACTER

    def read(self, start: int, stop: int) -> str:
        """Return the characters [start, stop)."""
        byte_count = max(0, stop - start) * BYTES_PER_CHARACTER
        data = os.pread(self._descriptor, byte_count, start * BYTES_PER_CHARACTER)
        return data.decode(ENCODING, "surrogatepass")

    def iter_blocks(self) -> Iterator[str]:
        for start in range(0, self.length, BLOCK_CHARACTERS):
            yield self.read(start, start + BLOCK_CHARACTERS)


@contextmanager
def spool_text(blocks: Iterable[str]) -> Iterator[SpooledText]:
    with TemporaryFile() as file:
        file.writelines(block.encode(ENCODING, "surrogatepass") for block in blocks)
        file.flush()
        yield SpooledText(file.fileno())
