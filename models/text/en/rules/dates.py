"""Dates. One in figures alone is read month first unless that cannot be."""

import re
from itertools import accumulate

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import DOT, cues, is_count
from melserve.models.text.rule import (
    DASH,
    END,
    SPACE,
    Match,
    Reading,
    after,
    any_of,
    before,
    rule,
    word_before,
)
from melserve.models.text.tables import word_set

_MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
)  # fmt: skip
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_NAMES = {name[:3].lower(): name for name in (*_MONTHS, *_WEEKDAYS)}
_SHORT_MONTH = any_of(["Sept", *(name[:3] for name in _MONTHS if name != "May")])
_MONTH = rf"(?P<month>(?ai:{any_of(_MONTHS)}(?![a-z])|{_SHORT_MONTH}(?![a-z]){DOT}))"
_DAY_NUMBER = r"(?:3[01]|[12]\d|0?[1-9])"
_SUFFIX = rf"(?ai:st|nd|rd|th)?{END}(?![:.,]\d|%)"
_UNTIL = rf"{SPACE}?{DASH}{SPACE}?(?P<until>{_DAY_NUMBER}){_SUFFIX}(?!{SPACE}?[ap]\.?m\b)"
_DAY = rf"(?P<day>{_DAY_NUMBER}){_SUFFIX}(?:{_UNTIL})?"
_YEAR = rf"(?:(?:,?{SPACE}|-)(?P<year>[12]\d{{3}}){END})?"
_SHORT_WEEKDAY = "(?:Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun)"
_AFTER_WEEKDAY = re.compile(rf",? (?:\d|{_SHORT_MONTH}|May)| ?[-–/&,] ?{_SHORT_WEEKDAY}\b")
_BEFORE_WEEKDAY = re.compile(rf"\b{_SHORT_WEEKDAY}\.? ?[-–/&,] ?\Z")
_DATE_CUES = word_set("by due ends expires from on since starts through until")
_EXPIRY = re.compile(
    r"(?i)\b(?:exp\w*\.?|valid (?:thru|through|until|to))(?: date)?(?: is| of| in)?:? \Z"
)
_OFFER = cues("offer|coupon|sale|deal|trial|link|promo")


def _year(written: str | None) -> str:
    if not written:
        return ""
    return numbers.two_digits(int(written)) if len(written) == 2 else numbers.in_pairs(int(written))


def _day_first(match: Match, day: str, month: str, year: str | None) -> str:
    article = "" if word_before(match).lower() == "the" else "the"
    return f"{article} {day} of {month} {_year(year)}"


def say_in_order(text: str, order: str) -> str | None:
    """A date in figures whose fields come in a known order, such as "dmy"; None if they do not."""
    layout = re.findall(r"d+|m+|y+", order.lower())
    order, values = "".join(part[0] for part in layout), re.split(r"[-/. ]", text)
    if len(values) == 1 < len(order):  # 20261231
        widths = [4 if part[0] == "y" and len(text) > 2 * len(order) else 2 for part in layout]
        values = [
            text[end - width : end] for width, end in zip(widths, accumulate(widths), strict=True)
        ]
        if sum(widths) != len(text):
            return None
    if len(values) != len(order) or not all(re.fullmatch(r"\d{1,4}", value) for value in values):
        return None
    fields = dict(zip(order, values, strict=True))
    month, day = int(fields.get("m", 1)), int(fields.get("d", 1))
    if len(fields.keys() & set("dmy")) < len(order) or not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    month_name = _MONTHS[month - 1] if "m" in fields else ""
    return f"{month_name} {numbers.ordinal(day) if 'd' in fields else ''} {_year(fields.get('y'))}"


def _days(match: Match, joint: str) -> str:
    return joint.join(numbers.ordinal(int(day)) for day in match.group("day", "until") if day)


def _month(match: Match) -> str | None:
    """None for the verbs "may" and "march"."""
    is_verb = match["month"] in ("may", "march", "mar") and not match["year"]
    return (
        None
        if is_verb and not re.search(r"\d[snrt]", match[0])
        else _NAMES[match["month"][:3].lower()]
    )


@rule("(?ai:[adfjmnos])", rf"{_MONTH}(?:{SPACE}|-|(?<=\.)){_DAY}{_YEAR}")
def month_and_day(match: Match) -> Reading:
    month = _month(match)
    if month and match["year"] and "," in match[0]:
        return f"{month} {_days(match, ' to ')}, {_year(match['year'])}"
    return month and f"{month} {_days(match, ' to ')} {_year(match['year'])}"


@rule(r"\d", rf"(?<![\w.]){_DAY}(?:{SPACE}(?:of )?|-){_MONTH}{_YEAR}(?!{SPACE}\d\d?{END}(?!:))")
def day_and_month(match: Match) -> Reading:
    month = _month(match)
    return month and _day_first(match, _days(match, " to the "), month, match["year"])


@rule("[ADFJMNOS]", rf"({_SHORT_MONTH}){END}{DOT}")
def short_month(match: Match) -> Reading:
    is_name = match[1] in ("Jan", "Mar", "Jun", "Sep")
    if is_name and not re.match(rf" (?:\d{{4}}|'\d\d)|{DASH}[A-Z]", after(match, 5)):
        return None
    return _NAMES[match[1][:3].lower()]


@rule("[MTWFS]", rf"{_SHORT_WEEKDAY}{END}{DOT}")
def short_weekday(match: Match) -> Reading:
    if _AFTER_WEEKDAY.match(after(match)) or _BEFORE_WEEKDAY.search(before(match, 10)):
        return _NAMES[match[0][:3].lower()]
    return None


_PERIOD = f"(?:{any_of(_NAMES.values())}|{_SHORT_MONTH}|{_SHORT_WEEKDAY})"
_BEFORE_RANGE = re.compile(rf"\b{_PERIOD}\.?(?: \d\d?)? ?\Z")


@rule(DASH, rf"{DASH}(?={SPACE}?{_PERIOD}\b)")
def period_range(match: Match) -> Reading:
    return "to" if _BEFORE_RANGE.search(before(match, 16)) else None


@rule(r"\d", r"([12]\d{3})([-/.])(0?[1-9]|1[0-2])\2(3[01]|[12]\d|0?[1-9])(?:(T)(?=\d)|(?!\w|\2\d))")
def year_first(match: Match) -> Reading:
    spoken = f"{_MONTHS[int(match[3]) - 1]} {numbers.ordinal(int(match[4]))} {_year(match[1])}"
    return f"{spoken} at" if match[5] else spoken


_IN_FIGURES = rf"({_DAY_NUMBER})([-/.])({_DAY_NUMBER})\2([12]\d{{3}}|\d\d){END}(?!\2\d)"


def _in_figures(match: Match, is_day_first: bool) -> Reading:
    first, second, year = int(match[1]), int(match[3]), match[4]
    if min(first, second) > 12 or (match[2] != "/" and len(year) == 2 and len(match[0]) < 8):
        return None
    if first > 12 or (is_day_first and second <= 12):
        return _day_first(match, numbers.ordinal(first), _MONTHS[second - 1], year)
    return f"{_MONTHS[first - 1]} {numbers.ordinal(second)} {_year(year)}"


year_last = rule(r"\d", _IN_FIGURES)(lambda match: _in_figures(match, is_day_first=False))
day_first = rule(r"\d", _IN_FIGURES)(lambda match: _in_figures(match, is_day_first=True))


@rule(r"\d", rf"(?<![\d/])(0?[1-9]|1[0-2])/(20\d\d|\d\d){END}(?![/.]\d)")
def month_and_year(match: Match) -> Reading:
    """As on a card."""
    is_card = _EXPIRY.search(before(match)) and (
        int(match[2]) > 31 or (int(match[2]) > 20 and not _OFFER(match))
    )
    if not (
        is_card or (len(match[2]) == 4 and (match[1] != "1" or word_before(match) in _DATE_CUES))
    ):
        return None
    return f"{_MONTHS[int(match[1]) - 1]} {_year('20' + match[2][-2:])}"


@rule(r"\d", rf"(0?[1-9]|1[0-2])/({_DAY_NUMBER}){END}(?![/.]\d| of\b)")
def without_year(match: Match) -> Reading:
    previous = word_before(match).rstrip(",:.")
    is_cued = previous.lower() in _DATE_CUES and not is_count(match)
    is_weekday = previous in _WEEKDAYS or re.fullmatch(_SHORT_WEEKDAY, previous)
    is_date = is_cued or is_weekday or match[0][0] == "0" or re.match(r" at \d", after(match, 5))
    if not is_date or match[0] in ("9/11", "1/2", "1/3", "2/3", "1/4", "3/4"):
        return None
    return f"{_MONTHS[int(match[1]) - 1]} {numbers.ordinal(int(match[2]))}"


@rule(r"\d", rf"((?:19|20)\d\d)/((?:19|20)?\d\d){END}(?!/)")
def two_years(match: Match) -> Reading:
    return f"{_year(match[1])} to {_year(match[2])}"
