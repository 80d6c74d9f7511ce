"""Counts, ordinals, fractions, ranges and arithmetic."""

import re
import unicodedata

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import NUMBER, cues, is_count, is_maths, word_after
from melserve.models.text.en.rules.units import MEASURE, TO, UNIT, unit_name
from melserve.models.text.rule import (
    DASH,
    END,
    SPACE,
    Match,
    Reading,
    after,
    before,
    rule,
    word_before,
)
from melserve.models.text.tables import word_set

_VULGAR = "[¼-¾⅐-⅞]"
_AFTER_RANGE_START = re.compile(rf"{TO}{NUMBER}{MEASURE}")
_BEFORE_TIMES = re.compile(rf"\d ?(?:{UNIT}\.?|['\"′″])? ?\Z")
_YEAR_CUES = word_set("""
    after around before between by circa copyright during early fall from in late of since spring
    summer the through till to until winter year ©
""")
_NUMBERED_THINGS = word_set("apt apt. error flight highway http room route status ste ste. suite")
_DURATION_CUES = word_set("after ago delay every interval later timeout took wait within")
_EYES = cues("vision|eyes?|eyesight|acuity")
_FRACTION_PARTS = {2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 20, 32, 64, 100, 1000}
_DIVISION_IDIOMS = {"24/7", "9/11", "50/50", "20/20", "60/40", "70/30", "80/20"}


@rule(
    rf"\d|{_VULGAR}",
    rf"(?<![/\d])(?:(?P<whole>\d{{1,4}})(?:[ -]|(?={_VULGAR})))?"
    rf"(?P<part>{_VULGAR}|\d{{1,4}}[/⁄]\d{{1,4}}+)(?![/.,]\d)(?ai:st|nd|rd|ths?)?(?:{MEASURE})?",
)
def fraction(match: Match) -> Reading:
    written = unicodedata.normalize("NFKC", match["part"]).replace("⁄", "/")
    top, bottom = map(int, written.split("/"))
    if written in _DIVISION_IDIOMS or written[0] == "0" or "/0" in written or bottom < 2:
        return None
    whole = match["whole"]
    if top >= bottom and not (whole and bottom <= 4):
        return None
    if top > 1 and bottom not in _FRACTION_PARTS:
        return None
    spoken = numbers.fraction(top, bottom, whole)
    if not match["unit"]:
        return spoken
    name = unit_name(match, is_single=not whole)
    return f"{spoken} {name or match['unit']}"


@rule(r"\d", rf"(?<![/\d])({NUMBER})[/⁄](\d{{1,4}}+)(?![/.]\d)(?:{MEASURE}|{END})")
def ratio(match: Match) -> Reading:
    """A score, a page count or a blood pressure."""
    top, bottom = numbers.decimal(match[1]), numbers.decimal(match[2])
    if match["unit"]:
        name = unit_name(match, is_single=False)
        return f"{top} over {bottom} {name or match['unit']}"
    if match[0] in _DIVISION_IDIOMS or (match[1] == "20" and _EYES(match)):
        return f"{top} {bottom}"
    is_share = (
        float(re.sub(r"[^\d.]", "", match[1])) <= int(match[2])
        and not is_maths(match)
        and "/" in match[0]
    )
    return f"{top} {'out of' if is_share else 'over'} {bottom}"


@rule(r"\d", rf"(\d{{1,3}}(?:,\d{{3}}){{1,4}}|\d{{1,15}}+)((?ai:st|nd|rd|th))(s?){END}")
def ordinal(match: Match) -> Reading:
    number = int(match[1].replace(",", ""))
    spoken = numbers.ordinal(number)
    return spoken + match[3] if spoken.endswith(match[2].lower()) else None


@rule(r"[\d'’‘]", rf"(?:['’‘](?=\d0))?(\d{{0,3}}0|(?<![\d.])[1-9](?=['’]))['’]?s{END}")
def decade(match: Match) -> Reading:
    is_duration = not _DURATION_CUES.isdisjoint((word_before(match).lower(), word_after(match)))
    if len(match[1]) < 4 and match[0][0].isdecimal() and is_duration:
        return None
    spoken = "two thousand" if match[1] == "00" else numbers.in_pairs(int(match[1]))
    return numbers.plural(re.sub("^one (?=hundred|thousand)", "", spoken))


@rule(r"\d", rf"(?:(?<=[A-Z]-)|(?<=[A-Z])|(?<=[a-z] )(?=7\d7)|(?<=\dx))(\d{{1,3}})s{END}")
def plural_model(match: Match) -> Reading:
    """F-16s, 747s."""
    return numbers.plural(numbers.in_pairs(int(match[1])))


@rule(r"\d", rf"(?<![\w.])(\d\d)ers{END}")
def team(match: Match) -> Reading:
    """49ers"""
    return f"{numbers.cardinal(int(match[1])).removesuffix('e')}ers"


@rule(r"\d", rf"(\d(?:\.\d{{1,20}})?)(?:[eE]| ?[x×] ?10\^)([-+−]?)(\d{{1,3}}){END}")
def scientific(match: Match) -> Reading:
    sign = "minus" if match[2] in ("-", "−") else ""
    exponent = numbers.cardinal(int(match[3]))
    return f"{numbers.decimal(match[1])} times ten to the power of {sign} {exponent}"


@rule(r"\d", rf"({NUMBER})(k|K|M|bn|B){END}")
def abbreviated_count(match: Match) -> Reading:
    if match[2] in "kKB" and not is_count(match):
        return None  # 4K, seat 12B
    scale = {"k": "thousand", "m": "million", "b": "billion"}[match[2][0].lower()]
    return f"{numbers.decimal(match[1])} {scale}"


@rule(r"\d", rf"(?<![\d,.])(\d{{1,3}}(?:\.\d{{3}}){{0,4}}),(\d\d?)(?![\d,])(?:{MEASURE})")
def decimal_comma(match: Match) -> Reading:
    name = unit_name(match, is_single=False)
    return name and f"{numbers.decimal(match[1].replace('.', '') + '.' + match[2])} {name}"


@rule(r"[\d.]", rf"(?!(?<=[\w.)\]])\.){NUMBER}")
def number(match: Match) -> Reading:
    written = match[0]
    if not written.isdecimal():
        return numbers.decimal(written)
    if before(match, 1).isalpha() and before(match, 1) != "x":
        return numbers.label(written)
    if int(written[0]) == 0 or written == "911":
        return numbers.digits(written)
    if len(written) in (3, 4) and (_is_year(match) or _names_a_thing(match)):
        return numbers.in_pairs(int(written))
    is_counted = is_count(match) or written.endswith("000")
    return numbers.decimal(written) if len(written) < 7 or is_counted else numbers.digits(written)


def _is_year(match: Match) -> bool:
    if word_after(match) in ("BC", "AD", "BCE", "CE"):
        return True
    if not 1000 < int(match[0]) < 2100 or _AFTER_RANGE_START.match(match.string, match.end()):
        return False
    if re.match(r" ?[x×] ?\d", after(match, 4)) or re.search(r"\d ?[x×] ?\Z", before(match, 4)):
        return False
    return word_before(match).lower() in _YEAR_CUES or not is_count(match)


def _names_a_thing(match: Match) -> bool:
    previous = word_before(match)
    is_model = previous.isupper() and previous.isalpha() and len(previous) > 1
    is_format = re.match(
        rf"[pi]{END}|\(k\)| (?:error|status|page|response|Not)\b", after(match, 10)
    )
    return bool(previous.lower() in _NUMBERED_THINGS or is_model or is_format)


_RANGE_START = re.compile(
    rf"(?:\d(?:{SPACE}?(?ai:[ap]\.?m\.?)|{UNIT}|[kKMB]|bn| [mb]illion|st|nd|rd|th)?){SPACE}?\Z"
)
_EQUATION = re.compile(r"[\d\s.+*/x×()−-]{1,30}=")


@rule(DASH, rf"(?:(?<!\s){DASH}|(?<=\s){DASH}{SPACE})(?=[$€£]?\.?\d)")
def range_dash(match: Match) -> Reading:
    if not _RANGE_START.search(before(match, 12)):
        return None
    is_sum = _EQUATION.match(after(match))
    return "minus" if "−" in match[0] or is_sum else "to"


@rule(DASH, rf"(?<![\w%)\]'’-]){DASH}(?=[$€£¥₹]?\.?\d|[¼-¾])")
def minus(match: Match) -> Reading:
    return "minus"


@rule(r"[x×*]", rf"(?:(?<=[\d'\"′″])|(?<=[\w).'\"′″]{SPACE}))(?:[x×](?= ?\d)|\*(?= \S|(?<=\d.)\d))")
def times(match: Match) -> Reading:
    if match[0] == "*":
        if before(match, 2).strip()[-1:] in tuple("'\"."):
            return None  # it closes italics
        if re.match(r" (?:hotel|resort|rating|review)", after(match, 8)):
            return "star"
        return (
            None
            if word_before(match).upper() in ("SELECT", "IMPORT", "THE", "A", "AN", "USE")
            else "times"
        )
    if not _BEFORE_TIMES.search(before(match, 8)):
        return None
    is_product = (
        _EQUATION.match(after(match))
        or (before(match, 1) == " " and is_maths(match))
        or re.match(r" ?10[\^⁰¹²³⁴-⁻]", after(match, 4))
    )
    return "times" if is_product else "by"


@rule("[x×]", rf"(?<=\d)[x×]{END}(?! ?[-+=−^²³\d])")
def multiple(match: Match) -> Reading:
    """3x faster"""
    is_in_text = word_after(match) or " " in before(match, 12) or after(match, 1) == "/"
    return "times" if match[0] == "×" or (is_in_text and not is_maths(match)) else None


@rule(":", r"(?<=\d):(?=\d)")
def proportion(match: Match) -> Reading:
    return "to"
