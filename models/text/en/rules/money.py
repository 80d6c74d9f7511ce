"""Amounts of money."""

import re

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import NUMBER, is_attribute, is_maths
from melserve.models.text.en.tables import read_table
from melserve.models.text.rule import DASH, END, SPACE, Match, Reading, any_of, before, rule

_CURRENCIES = {sign: names for signs, *names in read_table("currencies") for sign in signs.split()}
_SCALES = {
    form: scale
    for scale, short in {
        "thousand": "k",
        "million": "m mm mn",
        "billion": "b bn",
        "trillion": "t tn",
        "lakh": "lakhs",
        "crore": "crores cr",
    }.items()
    for form in (scale, *short.split())
}
_SIGN = rf"(?P<sign>{any_of(_CURRENCIES)})"
_SCALE = rf"(?:[ \u00a0-]?(?P<scale>(?ai:{any_of(_SCALES)})){END}(?!-[a-z]{{2}}(?<!-to)))?"
_AMOUNT = rf"(?P<amount>\d{{1,3}}(?:[. ]\d{{3}}){{0,4}},\d\d(?!\d|,\d)|{NUMBER})"


def _say(match: Match, until: str | None = None) -> str:
    one, many, *hundredths = _CURRENCIES[match["sign"]]
    amount = match["amount"].replace(" ", "")
    if amount[-3:-2] == ",":  # a decimal comma
        amount = amount.replace(".", "").replace(",", ".")
    is_singular = is_attribute(match)
    name = one if is_singular else many
    whole, _, part = amount.partition(".")
    part = part.rstrip("0")
    if match["scale"] or until or len(part) > (2 if hundredths else 0):
        spoken = numbers.decimal(amount) + (f" to {numbers.decimal(until)}" if until else "")
        return f"{spoken} {_SCALES.get((match['scale'] or '').lower(), '')} {name}"
    whole = whole.lstrip("0")
    main = f"{numbers.decimal(whole or '0')} {one if whole == '1' else name}"
    if not part:
        return main
    cents = int(part.ljust(2, "0"))
    small = f"{numbers.cardinal(cents)} {hundredths[cents != 1 and not is_singular]}"
    return f"{main} {'and' if cents < 10 and len(whole) > 2 else ''} {small}" if whole else small


@rule(
    any_of(sign[0] for sign in _CURRENCIES),
    rf"(?<![A-Z]/){_SIGN}{SPACE}?(?P<minus>[-−–])?{_AMOUNT}(?:{DASH}"
    rf"(?P<until>{NUMBER}))?{_SCALE}(?: dollars{END})?",
)
def sign_first(match: Match) -> Reading:
    return f"{'minus' if match['minus'] else ''} {_say(match, match['until'])}"


@rule(r"\(", r"\((?=[$€£]\d[\d,.]{0,20}(?:[kKMB]| [mb]illion)?\))")
def loss_in_brackets(match: Match) -> Reading:
    """As accountants write it."""
    is_value = re.search(r"(?:\b(?:was|were|is|of|to)|[:|]) \Z", before(match, 8))
    return "minus" if is_value and not re.search(r"loss|deficit", before(match)) else None


@rule(r"\d", rf"{_AMOUNT}{_SCALE}{SPACE}?{_SIGN}{END}(?!{SPACE}?\.?\d)")
def sign_last(match: Match) -> Reading:
    return _say(match)


@rule("/", r"/(?=\d)")
def per_amount(match: Match) -> Reading:
    """$2/1M tokens"""
    return (
        "per" if re.search(r"[$€£][\d.,]+\Z|\d ?(?:mg|mcg|g|kcal)\Z", before(match, 16)) else None
    )


@rule(r"\d", rf"(?<![\w.:])(\d\d?)p{END}(?!\.?m)")
def pence(match: Match) -> Reading:
    return (
        None
        if is_maths(match)
        else f"{numbers.decimal(match[1])} {'penny' if match[1] == '1' else 'pence'}"
    )
