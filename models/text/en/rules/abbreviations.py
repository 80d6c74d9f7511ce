"""Abbreviations, from the table in `data/`."""

import re
from collections import defaultdict

from melserve.models.text.en.rules.context import DOT, NAME_DOT
from melserve.models.text.en.tables import read_table
from melserve.models.text.rule import SPACE, Match, Reading, Rule, any_of, rule, word_before
from melserve.models.text.tables import word_set
from melserve.models.text.words import GIVEN

# What must follow each kind of abbreviation.
_ENDINGS = {
    "title": rf"(?:\.{SPACE}?|{SPACE})(?=[*_\s]{{0,3}}[A-ZÀ-Þ{GIVEN}])",
    "number": rf"\.?(?={SPACE}?#?\d)",
    "name": NAME_DOT,
    "dotted": rf"(?=\.){DOT}",
    "lead": r"\.?",
    "any": DOT,
    "word": "",
}
_BEFORE_NOUN = word_set("an her his my the their user your")
_VERBS = "be|call|check|come|do|get|go|have|let|like|love|make|need|rather|say|see|send|take|try"
_BEFORE_ANSWER = word_set("answered or replied said say saying says vote voted")


def _rule(spoken: dict[str, str], ending: str) -> Rule:
    pattern = rf"(?<![^\W\d]|/)({any_of(spoken)})(?:(?<=[./])|(?![^\W\d]|['’](?!s\b)\w)){ending}"
    return rule(any_of(form[0] for form in spoken), pattern)(lambda match: spoken[match[1]])


def _rules() -> list[Rule]:
    by_kind: dict[str, dict[str, str]] = defaultdict(dict)
    for forms, spoken, kind in read_table("abbreviations"):
        by_kind[kind].update(dict.fromkeys(forms.split(), spoken))
    return [_rule(by_kind[kind], ending) for kind, ending in _ENDINGS.items()]


@rule("[Nn]", r"(?<!\w)[Nn]o(?=\. \d[\d,]{0,12}(?: ([a-z]{1,20}))?)")
def plain_no(match: Match) -> Reading:
    """In "I said no. 5 people left", it is no number."""
    is_answer = word_before(match).rstrip(",:") in _BEFORE_ANSWER or word_before(match)[-1:] == "?"
    is_counted = (
        match[1]
        and match[1] not in ("is", "was", "has")
        and match[0] == "no"
        and re.fullmatch(r"people|of|more|\w+[^s]s", match[1])
    )
    return match[0] if is_answer or is_counted else None


@rule("a", rf"(?<=\bet )al(?=\.){NAME_DOT}")
def and_others(match: Match) -> Reading:
    return "al"


@rule("[IiWwCc]", rf"(?<![\w'’])(?:[Ii](d|ll)(?= (?:{_VERBS})\b)|([Ww]on|[Cc]an)t\b(?! to\b))")
def lost_apostrophe(match: Match) -> Reading:
    """Where the bare form is a word too."""
    if word_before(match).lower() in _BEFORE_NOUN:
        return None
    return f"I'{match[1]}" if match[1] else f"{match[2]}'t"


RULES = [lost_apostrophe, and_others, plain_no, *_rules()]
