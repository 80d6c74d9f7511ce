"""The English readings that SSML's `say-as` asks for."""

import re
from collections.abc import Callable

from melserve.models.text.en import numbers
from melserve.models.text.en.meaning import unvoiced
from melserve.models.text.en.rules import dates, times
from melserve.models.text.en.rules.spelling import say_characters, say_keys
from melserve.models.text.roman import NUMERAL, value_of

_NUMBER = re.compile(r"([-−]?)(\d[\d,]{0,18})(\.\d{1,30})?(?:st|nd|rd|th)?")


def read(kind: str, layout: str, text: str) -> str | None:
    if kind == "expletive":
        return "beep"
    reading = _READERS[kind](text, layout)
    return None if reading is None or unvoiced(text, reading) else reading


def _characters(text: str, _: str) -> str:
    return say_characters(text)


def _digits(text: str, _: str) -> str:
    return ", ".join(map(say_characters, re.split(r"(?<=\d)[-, ](?=\d)", text)))


def _telephone(text: str, _: str) -> str:
    parts = re.split(r"(?i)(?<=[\d ])(?:x|ext\.?|extension) ?(?=\d)", text)
    return ", extension ".join(map(say_keys, parts))


def _number(text: str, layout: str) -> str | None:
    if layout in ("digits", "telephone"):
        return _READERS[layout](text, "")
    if re.fullmatch(NUMERAL, text):
        text = str(value_of(text))
    if not (number := _NUMBER.fullmatch(text)):
        return None
    whole = int(number[2].replace(",", ""))
    if layout == "ordinal" and not number[1] and not number[3]:
        return numbers.ordinal(whole)
    return ("minus " if number[1] else "") + numbers.decimal(f"{whole}{number[3] or ''}")


def _fraction(text: str, _: str) -> str | None:
    if not (found := re.fullmatch(r"(?:(\d{1,9})[+ ])?(\d{1,9})/([1-9]\d{0,8})", text)):
        return None
    return numbers.fraction(int(found[2]), int(found[3]), found[1])


def _duration(text: str, layout: str) -> str | None:
    """Polly writes 1'21", and the others 1:21 with a format such as "ms" or "h:m"."""
    if marked := re.fullmatch(r"""(?:(\d{1,3})')?(?:(\d\d?)")?""", text):
        return times.length(None, *marked.groups())
    fields, units = text.split(":"), re.sub("[^hms]", "", layout) or "hms"
    if len(fields) > len(units) or not re.fullmatch(r"\d{1,4}(?::\d\d?(?:\.\d{1,6})?)+", text):
        return None
    return times.length(*map(dict(zip(units, fields, strict=False)).get, "hms"))


def _time(text: str, layout: str) -> str | None:
    return None if ":" in text and layout != "ms" else _duration(text, layout)


_READERS: dict[str, Callable[[str, str], str | None]] = {
    "characters": _characters,
    "digits": _digits,
    "telephone": _telephone,
    "number": _number,
    "ordinal": lambda text, _: _number(text, "ordinal"),
    "fraction": _fraction,
    "date": dates.say_in_order,
    "time": _time,
    "duration": _duration,
}
