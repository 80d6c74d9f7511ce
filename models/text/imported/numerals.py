"""Digits as Chinese or Japanese numerals, for the analysers that read none."""

import re
import unicodedata
from functools import cache

from unicode_rbnf import RbnfEngine

_NUMBER = re.compile(r"(\d+)(?:\.(\d+))?([%年]?)")
_LONGEST = 12  # digits; a longer number, like one that starts with 0, is read digit by digit
_PERCENT = {"zh": "百分之{}", "ja": "{}パーセント"}
_DIGITS = "零一二三四五六七八九"


@cache
def _engine(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(language)


def in_numerals(unit: str, language: str) -> str:
    """What is no number comes back as it is."""
    if not (found := _NUMBER.fullmatch(unicodedata.normalize("NFKC", unit).replace(",", ""))):
        return unit
    whole, fraction, suffix = found.groups()
    is_year = language == "zh" and suffix == "年" and len(whole) == 4 and not fraction
    if is_year or int(whole[0]) == 0 or len(whole) > _LONGEST:
        said = _one_by_one(whole)
    else:
        said = _engine(language).format_number(int(whole)).text
    said += f"点{_one_by_one(fraction)}" if fraction else ""
    return _PERCENT[language].format(said) if suffix == "%" else said + suffix


def _one_by_one(digits: str) -> str:
    return "".join(_DIGITS[int(digit)] for digit in digits)
