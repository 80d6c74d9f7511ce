"""The English tables in `data/`."""

from pathlib import Path

from melserve.models.text.tables import read_rows

TABLES = Path(__file__).parent / "data"


def read_table(name: str) -> list[list[str]]:
    return read_rows(TABLES / f"{name}.tsv")
