"""What the rules share."""

import re
from collections.abc import Iterable

from melserve.models.text.rule import Match

LETTER = r"[A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ]"
NO_WORD = r"(?![^\W_⁰¹⁴-⁹]|['’]\w)"  # follows; so the "l" of "3 l'ont vu" is no litre
RANGE_DASH = r"(?:[-‐‑‒–]| [-–] )"
_NEXT_WORD = re.compile(rf"\u200b?[ -]\*{{0,2}}({LETTER}{{1,40}}+)(?!['’])")


def word_after(match: Match) -> str:
    found = _NEXT_WORD.match(match.string, match.end())
    return found[1] if found else ""


def abbreviated(forms: Iterable[str], dot: str) -> str:
    """A pattern for the longest of these that fits, with `dot` for its last dot."""

    def pattern(form: str) -> str:
        body = re.sub(r"\\\.(?:\\ )?", r"\\. ?", re.escape(form.removesuffix(".")))
        return body + NO_WORD * form.rstrip(".")[-1].isalnum()

    longest_first = sorted(forms, key=len, reverse=True)
    with_dot, without = (
        "|".join(pattern(form) for form in longest_first if form.endswith(".") == has_dot) or "(?!)"
        for has_dot in (True, False)
    )
    return f"(?:(?:{with_dot}){dot}|{without})"


def key_of(written: str) -> str:
    """The same for each way to write an abbreviation."""
    return re.sub(r"[. ]", "", written)
