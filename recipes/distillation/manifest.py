"""The phonemised prompts that the teacher reads, stored as JSON lines."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

MAX_TOKENS = 168
MIN_SPEAKERS = 2  # with one speaker, a network has no speaker embedding


class Prompt(NamedTuple):
    speaker: str
    text: str
    teacher_tokens: list[int]
    tokens: list[int]  # the student's
    word_tokens: list[tuple[int, int]]  # each word's range in `tokens`
    has_rise: bool  # a yes-or-no question, whose final pitch is raised after synthesis


def write_manifest(path: Path, prompts: Iterable[Prompt]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(prompt, separators=(",", ":")) + "\n" for prompt in prompts)


def read_manifest(path: Path) -> list[Prompt]:
    with path.open(encoding="utf-8") as file:
        return [Prompt(*json.loads(line)) for line in file]
