"""Digits that name and do not count: telephone numbers, versions, serials."""

import re

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.spelling import say_characters, say_code, say_keys, spell
from melserve.models.text.rule import END, Markup, Match, Reading, before, rule, word_before
from melserve.models.text.tables import word_set

_VERSION_CUES = word_set("android ios java macos node python release ubuntu version")


def _in_groups(written: str) -> str:
    """Letters that stand for keys are said as the word that they spell."""
    number = re.match(r"[^A-Z]*", written)
    assert number is not None
    return ", ".join(filter(None, [say_keys(number[0]), say_code(written[number.end() :])]))


@rule(
    r"[\d+(]",
    r"(?<!\w)(?:(?:\+\d{1,3}[-. ]?|1[-. ])?(?:\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}(?:-\d{1,4})?"
    r"|\+\d{1,3}(?:[-. ]\(?\d{1,8}+\)?){2,6}|\+\d{8,15}"
    r"|0\d{2,4}(?: \d{3,6}+){1,2}"
    r"|1-8\d\d(?:-[A-Z\d]{1,8}+){1,3}"
    r"|\d{3}-\d\d-\d{4}|\d{4}(?:[- ]\d{4}){3}|\d{5}-\d{4})" + END,
)
def telephone(match: Match) -> Reading:
    is_list_of_years = all(re.fullmatch(r"(19|20)\d\d", group) for group in match[0].split())
    return None if is_list_of_years else _in_groups(match[0])


@rule(r"\d", rf"(?<![\w-])\d{{3}}-\d{{4}}{END}(?!-)")
def local_telephone(match: Match) -> Reading:
    is_range = match[0][2] == "0" == match[0][-1]
    return None if is_range else _in_groups(match[0])


@rule(r"\d", rf"\d{{1,3}}(?:\.\d{{1,3}}){{3}}{END}(?!\.\d)(?::\d{{2,5}}{END})?")
def network_address(match: Match) -> Reading:
    host, _, port = match[0].partition(":")
    spoken = " dot ".join(map(numbers.digits, host.split(".")))
    return f"{spoken} port {numbers.digits(port)}" if port else spoken


@rule(r"[\dvV]", r"(?:(?<!\w)([vV]))?(\d{1,6}+(?:\.(?:\d{1,6}+|x\b)){0,8})")
def version(match: Match) -> Reading:
    parts = match[2].split(".")
    is_cued = len(parts) == 2 and (word_before(match).lower() in _VERSION_CUES or parts[1] == "x")
    if not (match[1] or is_cued or len(parts) > 2):
        return None
    if not match[1] and len(parts[0]) <= 3 and all(part == "000" for part in parts[-1:]):
        return numbers.decimal("".join(parts))  # 1.000.000
    spoken = " point ".join("X." if part == "x" else numbers.decimal(part) for part in parts)
    if match[1] == "v":
        return f"version {spoken}"
    return f"V. {spoken}" if match[1] else spoken


@rule(r"\d", r"\d{1,12}+(?:-\d{1,12}+){2,8}")
def hyphenated_digits(match: Match) -> Reading:
    groups = match[0].split("-")
    if max(map(len, groups)) > 2:
        return _in_groups(match[0])
    return " ".join(map(numbers.decimal, groups))


@rule(r"[\da-fA-F#]", rf"(?<!\w)(?:#[\da-fA-F]{{6}}|0x[\da-fA-F]{{1,32}}|[\da-f]{{7,64}}+){END}")
def hexadecimal(match: Match) -> Reading:
    written = match[0].lstrip("#")
    changes = len(re.findall(r"\d[a-z]|[a-z]\d", written))
    if written.isdecimal() or (match[0][0] != "#" and written[1] != "x" and changes < 2):
        return None
    return say_characters(match[0])


@rule(r"[\da-fA-F]", r"(?<!\w)[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}")
def uuid(match: Match) -> Reading:
    return ", ".join(map(say_characters, match[0].split("-")))


@rule("S", rf"(?<!\w)S(\d\d?) ?E(\d\d?){END}")
def episode(match: Match) -> Reading:
    return f"season {numbers.cardinal(int(match[1]))} episode {numbers.cardinal(int(match[2]))}"


@rule(r"\d", rf"(?<![\w.])(\d\d?)W-([2-6]0){END}")
def oil_grade(match: Match) -> Reading:
    return f"{numbers.decimal(match[1])} W. {numbers.decimal(match[2])}"


@rule("-", r"(?<=[A-Za-z\d])-(?=[A-Za-z]?\d)")
def hyphen_in_serial(match: Match) -> Reading:
    """Keeps "AB12-34" from being read as a range."""
    return (
        Markup()
        if re.search(r"(?<![\w.])(?:[A-Za-z]{2,}\d+|\w+-[A-Za-z]+-\d+)\Z", before(match, 20))
        else None
    )


@rule("4", r"40[13] ?\(?([kKb])(?:\)|\b)")
def retirement_plan(match: Match) -> Reading:
    return f"{numbers.in_pairs(int(match[0][:3]))} {spell(match[1])}"
