"""What telephone systems say: keys, numbers to call, codes and cards."""

import re

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import is_count
from melserve.models.text.en.rules.spelling import say_characters, say_keys, spell
from melserve.models.text.en.rules.units import UNIT
from melserve.models.text.rule import END, Match, Reading, after, before, clause_after, rule

_PRESSING = re.compile(
    r"\b(?:press\w*|dial\w*|tap|hit|enter|key in|text|followed by|then|call)\b[^.?!\n]*\Z", re.I
)
_CALLING = re.compile(
    r"\b(?:call(?:ing|ed)?|dial\w*|ring|(?:tele)?phone|tel|fax|text|sms|mobile|cell|hotline|"
    r"helpline|lifeline|whatsapp|(?:reach|contact|call|text|ring) \w+(?: \w+)? (?:at|on)|"
    r"(?:text|reply|send) [A-Z]+ to|(?:phone|emergency|mobile|fax|contact|callback|my) number)"
    r"(?: (?:is|on|at|us))?[.:]? (?:\d{3} or )?\Z",
    re.IGNORECASE,
)
_SECRETS = (
    r"(?:pass|post|zip|bar)?code|pin|otp|password|passkey|cvv|cvc|zip|ssn|isbn(?:-1[03])?|id|sku|"
    r"ending(?: in| with)?|ends (?:in|with)|digits|ext\.?|extension|pnr|vin|locator|port"
)
# After these, a number may as well be an amount.
_RECORDS = (
    r"account|acct\.?|order|ticket|ref\.?|reference|invoice|serial|tracking|confirmation|booking|"
    r"routing|policy|claim|member(?:ship)?|box|token|plate|(?:case|card)(?= n| #)"
)
_CODE_BEFORE = re.compile(
    rf"\b(?:{_SECRETS}|(?P<record>{_RECORDS}))(?P<numbered> number| no\.| #)?"
    r"(?: for [\w ]{1,20})?(?P<verb> is| are| was)?:? ?[#*`\"]{0,2}(?:[A-Z]{1,4}-)?\Z",
    re.IGNORECASE,
)
_UNIT_AFTER = re.compile(rf" ?(?:{UNIT}(?<!in)\b|[€£$])")
_TYPING = re.compile(r"\b(?:enter|type|input|key in|reply(?: with)?|use) [*`\"]{0,2}\Z", re.I)
_CODE_AFTER = re.compile(
    r"[*`\"]{0,2} (?:(?:is|as) (?:your|the) (?:[\w-]+ ){0,4}(?:(?:pass)?code|pin|otp|password)"
    r"|to (?:sign|log|verify|confirm|unlock|reset|activate))\b",
    re.IGNORECASE,
)


def _is_code(match: Match) -> bool:
    """Whether the words around it say that it names something, and does not count."""
    left = before(match, 50)
    if cue := _CODE_BEFORE.search(left):
        is_amount = is_count(match) or _UNIT_AFTER.match(after(match, 8))
        is_short = cue["verb"] and len(match[0]) < 5 and match[0].isdecimal()
        return bool(cue["numbered"] or not cue["record"] or not (is_amount or is_short))
    is_typed = len(match[0]) > 3 and _TYPING.search(left) and not match[0].endswith("000")
    return bool(_CODE_AFTER.match(clause_after(match)) or (is_typed and not is_count(match)))


@rule(r"[*#\d]", r"(?:(?<![\w*#])|(?<=\*\*)(?=#))(?=\d{0,12}+[*#])[*#\d]{1,24}+(?![^\W_])")
def keys(match: Match) -> Reading:
    written, following = match[0].removesuffix("**"), after(match, 8)  # it may be in bold type
    if re.fullmatch(r"(\*+)\d+\1|\d*|\d+\*+\d*|#\d{3,}|\*\*.*", written):
        return None
    is_named = re.match(r" (?:key|button|sign)\b", following)
    is_service_code = written[0] == "*" and written[-1] == "#" and len(written) > 2
    is_pressed = _PRESSING.search(before(match, 60))
    if written == "*" and (before(match, 1).strip() or re.match(r" ?\d|[^\s.,;?!)]", following)):
        return None
    if written[-1].isdecimal() and not re.search(
        r"(?i)(?:press|dial|call|enter|or)\w* \Z", before(match, 10)
    ):
        return None
    return say_keys(written) if is_named or is_service_code or is_pressed else None


@rule(
    r"[\d(]",
    rf"(?<![\w.,])(?:\(\d{{2,5}}\) ?)?\d{{2,12}}+(?:[-. ]\d{{2,8}}+){{0,5}}{END}(?![.,:/]\d|%)",
)
def number_to_call(match: Match) -> Reading:
    written = match[0]
    is_national = re.match(r"\(0\d+\) ?\d{3}|0\d(?:[ .]\d\d){4}", written)
    is_called = len(written) > 2 and _CALLING.search(before(match, 50)) and not is_count(match)
    is_called = is_called and not _UNIT_AFTER.match(after(match, 8))
    is_hours = re.fullmatch(r"\d\d[-.]\d\d", written)
    return say_keys(written) if is_national or (is_called and not is_hours) else None


@rule(r"\d", rf"(?<![\w.,])\d{{1,20}}+(?:[- ]\d{{1,8}}+){{0,7}}{END}(?![.,:/]\d|%)")
def code(match: Match) -> Reading:
    if len(match[0]) < 3 or not _is_code(match):
        return None
    return ", ".join(map(numbers.digits, re.split("[- ]", match[0])))


@rule(r"[A-Z\d]", rf"(?<![\w-])(?=[A-Z]{{0,9}}\d)(?=\d{{0,19}}[A-Z])[A-Z\d]{{5,32}}+{END}")
def mixed_code(match: Match) -> Reading:
    changes = len(re.findall(r"(?=\d[A-Z]|[A-Z]\d)", match[0]))
    is_word = re.match(r"[A-Z]{4,}\d+\Z", match[0])  # SAVE20
    is_long = changes > 2 and not re.fullmatch(r"(?:[CHNOS]\d{0,2})+|\d+X\d+|S\d+E\d+", match[0])
    if not is_word and _is_code(match):
        return say_characters(match[0])
    runs = re.findall(r"\d+|\D+", match[0])
    return " ".join(spell(run) or numbers.label(run) for run in runs) if is_long else None


@rule("[A-Z]", rf"[A-Z]{{2}}\d\d(?: ?[A-Z\d]{{4}}){{3,7}}(?: ?[A-Z\d]{{1,3}})?{END}")
def bank_account(match: Match) -> Reading:
    is_iban = sum(map(str.isdecimal, match[0])) > 9
    return ", ".join(map(say_characters, match[0].split())) if is_iban else None


@rule("[*•●xX]", r"(?<![\w*])(?:(?:[*•●]{2,16}+|[xX]{2,16}+)[- ]?){1,4}(\d{2,4})(?![\w*]|[.,]\d)")
def masked_number(match: Match) -> Reading:
    if re.match(r"\*{2,3}\d", match[0]) and not re.search(
        r"(?i)(?:card|account|ending(?: in)?|visa|number):? \Z", before(match, 12)
    ):
        return None  # bold type
    is_said = re.search(r"\bend(?:ing|s)(?: in| with)? \Z", before(match, 14))
    return f"{'' if is_said else 'ending in'} {numbers.digits(match[1])}"


@rule("x", rf"(?:(?<=[-. ]\d{{4}} )|(?<=[-. ]\d{{4}}, )|(?<=-\d{{4}}))x(\d{{1,5}}){END}")
def extension(match: Match) -> Reading:
    is_telephone = re.search(r"\d{3}[-. ]\d{4},? ?\Z", before(match, 12))
    return is_telephone and f"extension {numbers.digits(match[1])}"
