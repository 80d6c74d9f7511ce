"""Finds which of our words each part of another program's output came from."""

from collections.abc import Sequence
from difflib import SequenceMatcher


def owners(parts: Sequence[str], rewritten: str) -> list[int]:
    """For each character of `rewritten`, the index of the part that it stands for.

    `rewritten` is the parts, joined, with some changes. The indices never fall.
    """
    owner = [index for index, part in enumerate(parts) for _ in part] or [0]
    matcher = SequenceMatcher(None, "".join(parts), rewritten, autojunk=False)
    found = []
    for _, first, last, start, stop in matcher.get_opcodes():
        for step in range(stop - start):
            is_inserted = first == last  # then it goes with what is ahead of it
            place = first - 1 if is_inserted else first + step * (last - first) // (stop - start)
            found.append(owner[max(0, place)])
    return found
