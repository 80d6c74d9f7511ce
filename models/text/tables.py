"""Small tables, written in the source or in a file beside it."""

from pathlib import Path


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def read_rows(path: Path) -> list[list[str]]:
    """Of a file whose columns are separated by tabs, without comments and blank lines."""
    lines = path.read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if line and not line.startswith("#")]
