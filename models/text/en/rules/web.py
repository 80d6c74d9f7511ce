"""The English reading of web and mail addresses, file names and paths."""

import re

from melserve.models.text import web
from melserve.models.text.en import numbers
from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.en.rules.spelling import SIGN_NAMES, say_word, spell
from melserve.models.text.tables import word_set

_SPELLED = word_set("edu usr etc abc ini")
_TWO_LETTER_WORDS = word_set("an at be by co do go in is me my no of on or to up we")
_PART = re.compile(r"[A-Za-z]{1,30}|\d{1,30}|.")


def _say(address: str) -> str:
    spoken = []
    for part in _PART.finditer(address.rstrip("/")):
        written, lower = part[0], part[0].lower()
        is_country = len(written) == 2 and address[part.start() - 1] == "." and lower != "co"
        if written.isdecimal():
            spoken.append(numbers.digits(written))
        elif not written.isalpha():
            spoken.append(SIGN_NAMES.get(written, ""))
        elif (
            is_country or lower in _SPELLED or (len(lower) == 2 and lower not in _TWO_LETTER_WORDS)
        ):
            spoken.append(spell(written))
        else:
            spoken.append(" ".join(map(say_word, _run_together(written))))
    return " ".join(spoken)


def _run_together(written: str) -> list[str]:
    """Finds the words of "ourdailynews"; the fewest win, and a name that has none stays whole."""
    if not written.islower() or written in dictionary():
        return [written]
    best: dict[int, list[str]] = {0: []}
    for end in range(2, len(written) + 1):
        ways = [
            [*words, part]
            for start, words in best.items()
            if (part := written[start:end]) in _TWO_LETTER_WORDS
            or (len(part) > 2 and part in dictionary())
        ]
        if ways:
            best[end] = min(ways, key=len)
    words = best.get(len(written), [written])
    return words if len(written) >= 3.5 * len(words) else [written]


address, path = web.address(_say), web.path(_say)
