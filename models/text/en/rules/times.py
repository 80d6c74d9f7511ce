"""Times of day and durations."""

import re

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import NAME_DOT, word_after
from melserve.models.text.en.rules.spelling import spell
from melserve.models.text.rule import END, SPACE, Match, Reading, before, rule, word_before

_HALF = rf"{SPACE}?(?P<half>(?ai:[ap]\.?m)){END}"
_ZONE = (
    rf"(?:\.?{SPACE}?(?P<zone>(?ai:[ecmp]\.?[sd]\.?t|utc|gmt|bst)(?! ?[-−–+] ?\d)|CES?T|[ECMP]T"
    rf"|Z){END})?"
)
_OFFSET = r"(?P<sign>[-−–+])(?P<hours>1[0-4]|0?\d)(?::?(?P<minutes>00|30|45))?(?![\d:]| ?[ap]\.?m)"
_ENDING = rf"{_ZONE}(?:(?<=\.[A-Za-z]){NAME_DOT})?"
_BEFORE_TIME = re.compile(r"(?:\d[-/.]\d{2,4}[T ]|\d{4},? |\b(?:at|until|since) )\Z")


def length(*amounts: str | None) -> str:
    """Hours, minutes and seconds."""
    parts = []
    for amount, unit in zip(amounts, ("hour", "minute", "second"), strict=True):
        if amount:
            spoken = numbers.decimal(re.sub(r"^0(?=\d)", "", amount))
            parts.append(f"{spoken} {unit}{'' if spoken == 'one' else 's'}")
    return " and ".join(filter(None, [" ".join(parts[:-1]), *parts[-1:]]))


def _zone(match: Match) -> str:
    return spell("UTC" if match["zone"] == "Z" else match["zone"] or "")


@rule(
    r"\d",
    rf"(?P<hour>2[0-4]|[01]?\d)(?::(?P<minute>[0-5]\d)(?!:?\d)|(?:\.(?P<dotted>[0-5]\d))?"
    rf"(?={SPACE}?(?ai:[ap]\.?m){END}))(?:{_HALF})?{_ENDING}",
)
def clock(match: Match) -> Reading:
    return _time_of_day(match, int(match["hour"]), int(match["minute"] or match["dotted"] or 0))


def _time_of_day(match: Match, hour: int, minute: int, second: str = "") -> str:
    if minute:
        rest = numbers.two_digits(minute)
    elif match["half"] or word_after(match) == "o":
        rest = ""
    else:
        rest = "o'clock" if 1 <= hour <= 12 else "hundred"
    return f"{numbers.cardinal(hour)} {rest} {second} {spell(match['half'] or '')} {_zone(match)}"


def _offset(match: Match) -> str:
    minutes = numbers.cardinal(int(match["minutes"])) if int(match["minutes"] or 0) else ""
    sign = "plus" if match["sign"] == "+" else "minus"
    return f"{sign} {numbers.cardinal(int(match['hours']))} {minutes}"


@rule("[UG]", rf"(UTC|GMT) ?{_OFFSET}")
def zone_offset(match: Match) -> Reading:
    return f"{spell(match[1])} {_offset(match)}"


@rule(
    "[-−+]",
    rf"(?:(?<=:\d\d:\d\d)|(?<=T\d\d:\d\d)|(?<=:\d\d\.\d{{3}})|(?<=:\d\d:\d\d )|(?<=:\d\d)(?=\+))"
    rf"(?=.\d\d:?\d\d){_OFFSET}",
)
def stamp_offset(match: Match) -> Reading:
    return f"{spell('UTC')} {_offset(match)}"


@rule(r"\d", rf"(\d\d?):([0-5]\d):([0-5]\d(?:\.\d{{1,9}})?)(?!:?\d)(?:{_HALF})?{_ENDING}")
def with_seconds(match: Match) -> Reading:
    if _BEFORE_TIME.search(before(match, 12)) and int(match[1]) < 24:
        seconds = f"and {length(None, None, match[3])}" if float(match[3]) else ""
        return _time_of_day(match, int(match[1]), int(match[2]), seconds)
    return f"{length(*match.group(1, 2, 3))} {spell(match['half'] or '')} {_zone(match)}"


@rule(
    r"\d",
    rf"(?=\d{{1,3}}[hm] ?\d\d?[ms])(?:(\d{{1,3}})h ?)?(?:(\d\d?)m(?:in)?)?(?: ?(\d\d?)s)?{END}",
)
def duration(match: Match) -> Reading:
    return length(*match.groups()) if match[2] and (match[1] or match[3]) else None


@rule(r"\d", rf"(?<![\w.])(2[0-3]|[01]?\d)h([0-5]\d){END}")
def continental_clock(match: Match) -> Reading:
    if word_before(match) not in ("at", "from", "until", "by", "to"):
        return length(*match.groups(), None)
    minute = int(match[2])
    return (
        f"{numbers.cardinal(int(match[1]))} {numbers.two_digits(minute) if minute else 'hundred'}"
    )


@rule("q", rf"(?<!\w)q(\d\d?)(?:-(\d\d?))?h{END}")
def dosing_interval(match: Match) -> Reading:
    return f"every {' to '.join(numbers.decimal(hours) for hours in match.groups() if hours)} hours"


@rule(r"\d", r"(\d\d?):([0-5]\d\.\d{1,3})(?!\d)")
def race_time(match: Match) -> Reading:
    return length(None, *match.groups())


@rule(r"\d", r"(\d{1,3}):(\d{1,3})(?!:?\d)")
def lap_time(match: Match) -> Reading:
    first, second = numbers.cardinal(int(match[1])), int(match[2])
    is_lap = 24 < int(match[1]) < 60 and len(match[2]) == 2 and 0 < second < 60
    return f"{first} {numbers.two_digits(second)}" if is_lap and second % 5 else None
