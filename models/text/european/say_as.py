"""The readings that SSML's `say-as` asks for.

An ordinal or a date is given back as a text, so that the rules make it agree with its sentence.
"""

import re

from melserve.models.text.european.grammar import ORDINAL, Grammar
from melserve.models.text.european.rules.numerals import say_telephone
from melserve.models.text.roman import NUMERAL, value_of
from melserve.models.text.scanner import to_words
from melserve.models.text.words import Word


def read(grammar: Grammar, kind: str, layout: str, text: str) -> list[Word] | str:
    if kind == "number" and layout in ("digits", "telephone", "ordinal"):
        kind = layout
    if kind in ("number", "ordinal") and re.fullmatch(NUMERAL, text):
        text = str(value_of(text))
    if kind == "ordinal":
        return text.rstrip(".") + ORDINAL if re.fullmatch(r"\d{1,9}\.?", text) else ""
    if kind == "date":
        return _date(grammar, layout, text)
    return to_words(_reading(grammar, kind, layout, text), (0, 0))


def _reading(grammar: Grammar, kind: str, layout: str, text: str) -> str:
    if kind == "expletive":
        return grammar.facts.words.beep
    if kind == "telephone" and re.fullmatch(r"[\d ()+./-]+", text):
        return say_telephone(grammar, text)
    if kind in ("characters", "digits", "telephone"):
        return grammar.characters(text)
    if kind == "number" and re.fullmatch(r"\d{1,15}", text):
        return grammar.cardinal(int(text))
    if kind == "fraction" and (
        found := re.fullmatch(r"(?:(\d{1,9})[+ ])?(\d{1,9})/([1-9]\d{0,3})", text)
    ):
        return grammar.fraction(int(found[2]), int(found[3]), found[1] or "")
    if kind == "duration" or (kind == "time" and (layout == "ms" or ":" not in text)):
        return _duration(grammar, layout, text)
    return ""


def _duration(grammar: Grammar, layout: str, text: str) -> str:
    """Polly writes 1'21", and the others 1:21 with a format such as "ms" or "h:m"."""
    units = re.sub("[^hms]", "", layout) or "hms"
    fields = text.split(":") if re.fullmatch(r"\d{1,4}(?::\d\d?)+", text) else []
    if marked := re.fullmatch(r"""(?:(\d{1,3})')?(?:(\d\d?)")?""", text):
        units, fields = "ms", list(marked.groups("0"))
    parts = [
        grammar.amount(str(int(field)), "", grammar.units["min." if unit == "m" else unit])
        for unit, field in zip(units, fields, strict=False)
        if int(field)
    ]
    return " ".join(parts) if len(fields) <= len(units) else ""


def _date(grammar: Grammar, layout: str, text: str) -> str:
    order, fields = (
        [*dict.fromkeys(re.findall("[dmy]", layout))],
        re.split(r"[-./ ]+", text.rstrip(".")),
    )
    if len(fields) == 1 and len(layout) == len(text) and len(order) > 1:  # such as yyyymmdd
        fields = [text[layout.index(part) : layout.rindex(part) + 1] for part in order]
    if len(order) != len(fields) or not all(re.fullmatch(r"\d{1,4}", own) for own in fields):
        return ""
    day, month, year = map(dict(zip(order, fields, strict=True)).get, "dmy")
    if not (1 <= int(day or 1) <= 31 and 1 <= int(month or 1) <= 12):
        return ""
    if day and month and year:
        return f"{int(day):02}/{int(month):02}/{year}"
    if day and not month:
        return f"{day}{ORDINAL}" if not year else ""
    name = grammar.months[int(month) - 1] if month else ""
    return f"{day} {name}" if day else f"{name} {year or ''}".strip()
