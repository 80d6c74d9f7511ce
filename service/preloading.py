"""Loads what libraries would read from disk during a request, where a failure would be a 500."""

import encodings
import pkgutil
from contextlib import suppress
from importlib import import_module

from anyascii import anyascii

ANYASCII_BLOCK_SIZE = 256  # code points in each of its data files
LETTER_PLANES_END = 0x40000


def preload_libraries() -> None:
    anyascii("".join(map(chr, range(0xFF, LETTER_PLANES_END, ANYASCII_BLOCK_SIZE))))
    for module in pkgutil.iter_modules(encodings.__path__):  # a text body may name any charset
        with suppress(ImportError):  # mbcs and oem exist only on Windows
            import_module(f"encodings.{module.name}")
