"""Street addresses in the United States' style."""

import re

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import NAME_DOT, word_after
from melserve.models.text.en.rules.spelling import spell
from melserve.models.text.en.tables import read_table
from melserve.models.text.rule import END, Match, Reading, after, any_of, before, rule, word_before
from melserve.models.text.tables import word_set

_STREETS = {
    "St": "Street", "Ave": "Avenue", "Rd": "Road", "Blvd": "Boulevard", "Dr": "Drive",
    "Ln": "Lane", "Ct": "Court", "Pl": "Place", "Sq": "Square", "Hwy": "Highway",
    "Pkwy": "Parkway", "Expy": "Expressway", "Cir": "Circle", "Ter": "Terrace",
    "Fwy": "Freeway", "Tpke": "Turnpike", "Trl": "Trail", "Cres": "Crescent", "Jct": "Junction",
}  # fmt: skip
_DIRECTIONS = {
    "N": "North", "S": "South", "E": "East", "W": "West", "NE": "Northeast", "NW": "Northwest",
    "SE": "Southeast", "SW": "Southwest",
}  # fmt: skip
_STATES = {row[0]: row[1] for row in read_table("states")}
# These are also words or common initialisms, so a town's name ahead of them proves nothing.
_DOUBTFUL_STATES = word_set("AR CT DE HI ID IN LA MD ME MS OH OK OR PA VA")
_NAME = r"(?:[A-Z][a-z]{1,20}+|\d{1,3}(?:st|nd|rd|th))"
_STREET = any_of([*_STREETS, *_STREETS.values(), "Way", "Broadway", "st", "ave"])
_DIRECTION = any_of(_DIRECTIONS)
_NUMBERED_STREET = re.compile(rf"\d (?:{_DIRECTION}\.? )?(?:{_NAME} ){{1,3}}\Z")
_ON_STREET = re.compile(
    rf"\b(?:on|onto|along|down|up|off|at|to|of|via|and|near|crossed) (?:{_DIRECTION}\.? )?"
    rf"(?!(?:Mount|Port|Fort|Lake|East|West|North|South|Old|Bury|Sault|\w+day) (?:\Z))"
    rf"(?:{_NAME} ){{1,2}}\Z"
)
_HEADING = re.compile(
    r"(?i)\b(?:head(?:ing|ed)?|go|drive|continue|travel\w*|moving|bear|facing|winds?:?|(?:winds?"
    r"|breeze) \w+(?: \w+)? the|\d ?(?:miles|mi|km)) \Z"
)
_NAMED_STREET = re.compile(rf"\b{_NAME} \Z")


@rule(r"\d", rf"(\d{{1,5}})([A-D]?)(?: ({_DIRECTION})\.?)?(?= (?:{_NAME} ){{1,3}}{_STREET}{END})")
def house_number(match: Match) -> Reading:
    written = match[1]
    spoken = numbers.in_pairs(int(written)) if len(written) < 5 else numbers.digits(written)
    return f"{spoken} {spell(match[2])} {_DIRECTIONS.get(match[3], '')}"


@rule("[SD]", r"(St|Dr)(?=\. [A-Z][a-z])")
def street_ends_sentence(match: Match) -> Reading:
    """In "on Elm St. John lives there", John is no saint."""
    return _STREETS[match[1]] if _ON_STREET.search(before(match, 50)) else None


@rule(
    "[NSEW]",
    rf"(?<![\w'’°-])({_DIRECTION})\.?(?= (?:(?:{_NAME} ){{1,2}}{_STREET}|Broadway|Main){END})",
)
def direction_of_street(match: Match) -> Reading:
    return None if word_before(match) in ("John", "George") else _DIRECTIONS[match[1]]


@rule(
    "[A-Z]",
    rf"(?<![\w-])(I-|US[- ]|{any_of(_STATES)}-(?=\d+ ?[NSEW]B?\b)|SR[- ]|Route |Rte\.? |Highway "
    rf"|Hwy\.? )(\d{{1,3}})(?:(?: ?({_DIRECTION})| ?([NSEW])B){END}(?!\. ?[A-Z]\.))?(?![\w%]"
    rf"|[.,]\d)",
)
def highway(match: Match) -> Reading:
    if match[1] == "US " and not (match[3] or match[4]):
        return None
    name = {"Rt": "Route", "Ro": "Route", "Hw": "Highway", "Hi": "Highway"}.get(match[1][:2])
    direction = _DIRECTIONS.get(match[3] or match[4], "") + ("bound" if match[4] else "")
    return f"{name or spell(match[1])} {numbers.in_pairs(int(match[2]))} {direction}"


@rule("[NSEW]", rf"(?<![\w-])([NSEW]{{1,3}}){END}(?![-.&/'’]\w)")
def compass_point(match: Match) -> Reading:
    """Of a wind or a way."""
    is_cued = _HEADING.search(before(match, 30)) or word_after(match) in ("wind", "winds")
    if not is_cued or match[1] in ("NEW", "WE", "SEE", "NSW"):
        return None
    parts = [match[1][0], match[1][1:]] if len(match[1]) == 3 else [match[1]]
    return " ".join(_DIRECTIONS[part] for part in parts) if set(parts) <= {*_DIRECTIONS} else None


@rule(
    "[A-Zas]", rf"({any_of([*_STREETS, 'st', 'ave'])}){END}(?:\.? ({_DIRECTION}){END})?{NAME_DOT}"
)
def street(match: Match) -> Reading:
    kind, previous = match[1].title(), before(match, 70)
    if not _NUMBERED_STREET.search(previous):
        is_named = _NAMED_STREET.search(previous) and word_before(match) not in ("The", "A")
        is_title = kind in ("St", "Dr") and word_after(match).istitle()
        if is_title or not (is_named or kind in ("Blvd", "Hwy", "Pkwy", "Fwy", "Jct")):
            return None
    return f"{_STREETS[kind]} {_DIRECTIONS.get(match[2], '')}"


@rule("[A-Z]", rf"(?<=[a-z,] )({any_of(_STATES)}){END}(?: (\d{{5}})(?:-(\d{{4}}))?{END})?")
def state(match: Match) -> Reading:
    follows_town = re.search(r"\b[A-Z][a-z]+, \Z", before(match))
    if match[2]:
        if not (follows_town or word_before(match).istitle()):
            return None
        postcode = ", ".join(numbers.digits(part) for part in match.group(2, 3) if part)
        return f"{_STATES[match[1]]} {postcode}"
    is_state = (
        follows_town and match[1] not in _DOUBTFUL_STATES and after(match, 1) not in ("-", "/")
    )
    return _STATES[match[1]] if is_state else None
