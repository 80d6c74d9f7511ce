"""Decode users' text files, which must be UTF-8."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from melserve.models.errors import TextFileError

BLOCK_CHARACTERS = 2**14
# surrogateescape maps each invalid byte to a surrogate. NUL indicates UTF-16 or binary data.
_INVALID_CHARACTER = re.compile("[\0\udc80-\udcff]")


def iter_text_blocks(file: BinaryIO, origin: object) -> Iterator[str]:
    """Yield the text of `file` without a BOM and with "\\n" line endings, then close `file`.

    Raise a TextFileError that names `origin` and the line of the first invalid byte.
    """
    line_number = 1
    with io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as reader:
        while block := reader.read(BLOCK_CHARACTERS):
            if match := _INVALID_CHARACTER.search(block):
                line_number += block.count("\n", 0, match.start())
                raise TextFileError(
                    f"{origin}, line {line_number} is not UTF-8 text; save the file as UTF-8"
                )
            line_number += block.count("\n")
            yield block


def iter_text_file(path: Path) -> Iterator[str]:
    """Yield the text of the file at `path` in blocks. An OSError becomes a TextFileError."""
    try:
        yield from iter_text_blocks(path.open("rb"), path)
    except OSError as error:
        raise TextFileError(f"cannot read {path}: {error.strerror}") from error


def read_text_file(path: Path) -> str:
    return "".join(iter_text_file(path))
