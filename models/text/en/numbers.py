"""Numbers in words."""

import re

_ONES = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen",
    "nineteen",
)  # fmt: skip
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_IRREGULAR_ORDINALS = {
    "one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth",
    "nine": "ninth", "twelve": "twelfth",
}  # fmt: skip
_MAX_DIGITS = 15


def cardinal(number: int) -> str:
    """With "and" ahead of the last tens and ones: "two hundred and five"."""
    rest = number % 100
    if number > 100 and rest:
        return f"{_bare(number - rest)} and {_bare(rest)}"
    return _bare(number)


def _bare(number: int) -> str:
    if number < 20:
        return _ONES[number]
    if number < 100:
        head, rest = _TENS[number // 10 - 2], number % 10
    else:
        size = next(size for size in _SCALES if size <= number)
        head, rest = f"{_bare(number // size)} {_SCALES[size]}", number % size
    return f"{head} {_bare(rest)}" if rest else head


def ordinal(number: int) -> str:
    *head, last = _bare(number).split()
    regular = last[:-1] + "ieth" if last.endswith("y") else last + "th"
    return " ".join([*head, _IRREGULAR_ORDINALS.get(last, regular)])


def digits(written: str) -> str:
    """Each digit by itself; other characters are passed over."""
    return " ".join(_ONES[int(digit)] for digit in written if digit.isdecimal())


def two_digits(number: int) -> str:
    """The second half of a year or a time: "oh five", "fifteen"."""
    return f"oh {_ONES[number]}" if number < 10 else _bare(number)


def in_pairs(number: int) -> str:
    """Up to four digits as years and house numbers are said: "nineteen oh five"."""
    head, rest = divmod(number, 100)
    if not head or (head % 10 == 0 and rest < 10):
        return _bare(number)
    return f"{_bare(head)} {two_digits(rest) if rest else 'hundred'}"


def decimal(written: str) -> str:
    """Digits with optional separators and a point: "1,200.5", ".25"."""
    whole, _, fraction = re.sub("[, '’]", "", written).partition(".")
    is_code = not whole or len(whole) > _MAX_DIGITS or int(whole[0]) == 0
    head = digits(whole) if is_code else cardinal(int(whole))
    if not is_code and re.search(r",\d\d,\d{3}", written):
        head = _in_lakhs(int(whole))
    return f"{head} point {digits(fraction)}".strip() if fraction else head


def _in_lakhs(number: int) -> str:
    """As India groups its digits: 12,34,567."""
    crores, lakhs, rest = number // 10**7, number // 10**5 % 100, number % 10**5
    parts = ((crores, " crore"), (lakhs, " lakh"), (rest, ""))
    return " ".join(cardinal(count) + name for count, name in parts if count)


def label(written: str) -> str:
    """Digits that name and do not count, as in "B52" or "ab9453"."""
    is_round = len(written) <= 4 and int(written) % 10 == 0
    if int(written[0]) and (len(written) <= 2 or is_round):
        return in_pairs(int(written))
    return digits(written)


def fraction(numerator: int, denominator: int, whole: str | None = None) -> str:
    if whole:
        rest = re.sub("^one (?=[hq])", "a ", fraction(numerator, denominator))
        return f"{decimal(whole)} and {rest}"
    part = {2: "half", 4: "quarter"}.get(denominator) or ordinal(denominator)
    if denominator in _SCALES:
        part = part.removeprefix("one ")
    return f"{cardinal(numerator)} {part if numerator == 1 else plural(part)}"


def plural(spoken: str) -> str:
    """Of a number: "eighties", "sixes", "halves"."""
    for ending, replacement in (("y", "ies"), ("x", "xes"), ("lf", "lves")):
        if spoken.endswith(ending):
            return spoken.removesuffix(ending) + replacement
    return spoken + "s"
