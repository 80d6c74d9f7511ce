"""Measures: a number and its unit."""

import re

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import (
    DOT,
    NUMBER,
    cues,
    is_attribute,
    is_count,
    is_maths,
    word_after,
)
from melserve.models.text.en.tables import read_table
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

_UNITS = {
    form: (names[0], names[1] if names[1:] else names[0] + "s")
    for forms, *names in read_table("units")
    for form in forms.split()
}
UNIT = any_of(_UNITS)
_POWERS = {"2": "square", "²": "square", "sq": "square", "3": "cubic", "³": "cubic", "cu": "cubic"}
MEASURE = (
    rf"(?P<joint>{SPACE}|-)?(?:(?P<area>sq|cu)\.? ?)?(?P<unit>°{SPACE}[CFNSEW]{END}|fl\.? ?oz"
    rf"|[TtcC](?=\.? [a-z])|{UNIT})"
    rf"(?P<power>(?<=[mtni])[23²³])?(?:(?<=[%°])|{END}(?![-'’&][A-Za-z]{{1,2}}\b))(?:(?<=[a-z]){DOT})?"
)
TO = rf"(?:{SPACE}?{DASH}{SPACE}?| to | ?[x×] ?)"
_BEFORE_RANGE_END = re.compile(rf"\d{TO}\Z")
_IS_TIME = cues(
    r"timer|timeout|wait\w*|ago|remaining|took|takes|eta|uptime|lasts?|lasted|delay\w*|interval|"
    r"expires?|snooze|remind\w*|alarm|cook|bake|simmer|boil|rest|retry|every|arriv\w+|late|duration|"
    r"elapsed|back in|ready in|starts? in|break|meeting|nap|sleep|pause|steep|chill|cool"
    r"|hold|minutes?|hours?"
)
_COVERING = word_set("ran run swam swim the walk")
_IS_DISTANCE = cues(r"turn|ahead|away|tall|high|wide|deep|depth|height|distance|metres|meters|exit")
_OPEN_SINGLE = re.compile(r"(?<!\w)['‘](?!\d\d)(?:[^'’\n]|['’]\w)*\Z")
_OPEN_DOUBLE = re.compile(r"""(?:(?<![\w.,?!])"|“)[^"”\n]*\Z""")
_INGREDIENTS = word_set("""
    ale baking beer berries blueberries broth brown butter cherry chili chopped cider cinnamon cocoa
    cornstarch cream cumin dried flour fresh garlic ginger grated ground heavy honey ice juice lemon
    lime melted milk minced mustard oats oil olive paprika pepper rice salt sour soy stock
    strawberries sugar vanilla vinegar water whole yeast yogurt
""")
_ONLY_IN_SCIENCE = word_set("A J K N U")
_IS_SCIENCE = cues(
    r"draws?|current|fuse|breaker|circuit|volts?|\d+ ?V|force|thrust|weight|energy|work|heat\w*|"
    r"cool\w*|temperature|insulin|inject\w*|dose|heparin"
)
_PER = word_set("""
    acre adult annum barrel call child day dose gallon game head hour item liter litre message mile
    minute month night ounce person piece pound quarter request seat second serving session share
    token ton unit user visit week year
""")
_IN_RECIPES = {"T": "tbsp", "t": "tsp", "c": "cup", "C": "cup", "pt": "pint", "pts": "pint"}


def _is_minutes(match: Match) -> bool:
    if not re.match(r"\d\d?(?![\d,])", match[0]) or word_before(match).lower() in _COVERING:
        return False
    return (word_after(match) == "left" or _IS_TIME(match)) and not _IS_DISTANCE(match)


def unit_name(match: Match, is_single: bool) -> str | None:
    """None where a short form is more likely a word, a plural or a label."""
    written, joint = re.sub(rf"{SPACE}|\.", "", match["unit"]), match["joint"]
    power = _POWERS.get(match["area"] or match["power"], "")
    if written in _IN_RECIPES:
        food = re.match(r" (?:of )?([a-z]+)", after(match, 20))
        if food and food[1] in _INGREDIENTS:
            written = _IN_RECIPES[written]
        elif written not in _UNITS:
            return None
    if written in _ONLY_IN_SCIENCE and not (joint == " " and _IS_SCIENCE(match)):
        return None
    if written == "m" and not power and _is_minutes(match):
        written = "min"
    is_in_sum = len(written) == 1 and not joint and re.match(r" ?[-+=−] ?\w", after(match, 4))
    if is_in_sum and written.isalpha() and is_maths(match):
        return None  # a variable
    if written == "in" and joint and not power:
        is_inch = match[0][-1] == "." or re.match(
            r" ?[x×)]| (?:long|wide|tall|thick)", after(match)
        )
        if not is_inch:
            return None
    if joint == "-" and len(written) == 1:
        return None
    return f"{power} {_UNITS[written][not (is_single or joint == '-')]}"


@rule(r"[\d.]", rf"(?<![A-Za-wyz^])(?P<number>{NUMBER}){MEASURE}")
def measure(match: Match) -> Reading:
    number = match["number"]
    if match["unit"] == "m" and not match["joint"] and is_count(match):
        return f"{numbers.decimal(number)} million"
    is_single = number == "1" and not _BEFORE_RANGE_END.search(before(match, 5))
    name = unit_name(match, is_single or is_attribute(match))
    return name and f"{numbers.decimal(number)} {name}"


@rule(r"\d", r"""(?<!°)(?<!° )(\d)['′’] ?(\d{1,2})(?:["″”]|''|(?<=['′’]\d)\b|(?<=['′’]1[01])\b)""")
def height(match: Match) -> Reading:
    return f"{numbers.decimal(match[1])} foot {numbers.decimal(match[2])}"


@rule(r"\d", rf"""({NUMBER})(?:(['′’])(?!['’]|[^\W\dNSEWx])|″|''|["”])""")
def prime_marks(match: Match) -> Reading:
    earlier = before(match, 200)
    if re.search(r"\d° ?(?:\d\d?['′’] ?)?\Z", earlier):  # of an angle
        unit = "min" if match[2] else "sec"
    elif after(match, 1) == "+":  # of a match
        unit = "min"
    elif match[0][-1] not in "′″" and (_OPEN_SINGLE if match[2] else _OPEN_DOUBLE).search(earlier):
        return None
    else:
        unit = "ft" if match[2] else "in"
    is_single = match[1] == "1" or is_attribute(match)
    return f"{numbers.decimal(match[1])} {_UNITS[unit][not is_single]}"


@rule("[NSEW]", rf"""(?:(?<=\d['′’"″”])|(?<=\d['′’"″”] ))[NSEW]{END}""")
def hemisphere(match: Match) -> Reading:
    return _UNITS[f"°{match[0]}"][0].split()[1] if "°" in before(match, 16) else None


@rule(
    "[A-Za-zµμΩ]",
    rf"(?:(?<=[⁰¹²³⁴-⁹] )|(?<=\^\d )|(?<=\^.\d )|(?<=\^-\d\d ))({UNIT}){END}(?![-'’])",
)
def unit_after_power(match: Match) -> Reading:
    is_number = re.search(r"\b10(?:\^[-−]?\d+|[⁻⁰¹²³⁴-⁹]+) \Z", before(match, 10))
    return _UNITS[match[1]][1] if is_number and match[1] not in ("in", "A") else None


@rule("/", rf"/{SPACE}?(?:({UNIT})([23²³])?|({any_of(_PER)})){END}(?![/.]\w){DOT}")
def per(match: Match) -> Reading:
    left, unit = before(match, 14), match[1] or ""
    if not re.search(r"\d[ A-Za-zµ²³⁴-⁹€%]{0,12}\Z", left) or unit in {"in", *_ONLY_IN_SCIENCE}:
        return None
    if len(unit) == 1 and is_maths(match) and not re.search(rf"\d ?{UNIT}\Z", left):
        return None  # a variable
    name = match[3] or _UNITS[match[1]][0]
    if name == "second" and match[2]:
        return "per second squared"
    return f"per {_POWERS.get(match[2], '')} {name}"
