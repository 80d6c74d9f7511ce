"""What English rules ask of the words around a match, and the patterns that they share."""

import re
from collections.abc import Callable

from melserve.models.text.rule import CLOSERS, Match, before, clause_after, word_before
from melserve.models.text.tables import word_set


def clause_around(match: Match) -> str:
    return f"{_EARLIER_SENTENCES.sub('', before(match, 60))} {clause_after(match)}"


def cues(words: str) -> Callable[[Match], bool]:
    """A test for any of these words in the same sentence."""
    pattern = re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    return lambda match: bool(pattern.search(clause_around(match)))


def is_maths(match: Match) -> bool:
    return bool(_MATHS.search(clause_around(match)))


def is_count(match: Match) -> bool:
    """Whether a plural follows."""
    return bool(_COUNTED.fullmatch(word_after(match)))


def word_after(match: Match) -> str:
    found = _NEXT_WORD.match(match.string, match.end())
    return found[1] if found else ""


_GROUPED = (
    r"\d{1,3}(?:,\d{3}){1,6}|\d\d?(?:,\d\d){1,4},\d{3}|\d{1,3}(?:['’]\d{3}){1,6}"
    r"|(?<![\w.:/-])(?<!\d )(?<![Pp]age |[Rr]oom |[Gg]ate )"
    r"(?!(?:[1-9]\d\d ){2}[1-9]\d\d(?! ?[a-z€])|(?:[1-9]\d0 ){2}[1-9]\d0)"  # a list
    r"[1-9]\d{0,2}(?: \d{3}){1,5}+(?![ :/-]\d"
    r"(?<!\d{3}-\d))"
)
NUMBER = rf"(?:(?:(?:{_GROUPED})(?!\d)|\d{{1,30}}+)(?:\.\d{{1,30}}+)?|\.\d{{1,30}}+)"
BOLD_LETTERS = "\U0001d400-\U0001d433"  # what the variables of a LaTeX formula become
VARIABLE = f"[A-Za-zα-ωΘΩ{BOLD_LETTERS}]"
SUPERSCRIPTS = "⁰¹²³⁴-⁾ⁿⁱˣʸᵏᵐᵗᵀ"

_EARLIER_SENTENCES = re.compile(r"\A.*(?:[a-z][.?!] (?=[A-Z])|\n)", re.DOTALL)
_MATHS = re.compile(
    rf"[=≠≈≤≥^√∑∫{BOLD_LETTERS}]|[\w)] ?[+×÷<>] ?[a-z(]\b|\b[a-z] ?[+×÷<>] ?\d|\b\d*[a-z][²³]"
    r"(?<!m.)|\b(?i:equals|solve|simplify|expand|equation|evaluate|compute|calculate)\b|(?i:what"
    r"(?: is|'s)) \(?\d"
)
_COUNTED = re.compile(
    r"(?!(?:was|has|does|its|unless|perhaps|always|expires)\Z)[a-z]{2,}[^isu']s|people|men|women|children|feet|million|percent"
)
_NEXT_WORD = re.compile(r"\s{1,3}([A-Za-z]{1,24})")
_DETERMINERS = word_set("a an her his its my our the their your")
_NOT_A_NOUN = re.compile(
    r"..?|and|are|back|but|for|from|had|has|left|paid|per|she|spent|that|they|was|were|which|will|"
    r"with|would|you|.*[^e]ed"
)
_OPENING_WORDS = (
    "A|After|All|Also|An|And|Are|As|At|Be|Because|Before|But|Call|Can|Did|Do|Does|Each|For|From|"
    "He|Her|Here|His|How|However|I|If|In|Is|It|Its|Let|Many|Meanwhile|Most|My|No|Now|On|Once|Our|"
    "Please|See|She|Since|So|Some|Thank|Thanks|That|The|Their|Then|There|These|They|This|Those|"
    "To|Was|We|What|When|Where|Which|While|Who|Why|With|Yes|Yet|You|Your"
)


def is_attribute(match: Match) -> bool:
    """As in "a 5 kg bag" or "the $20 bill", where the unit stays singular."""
    following = word_after(match)
    is_noun = following.islower() and not _NOT_A_NOUN.fullmatch(following)
    return is_noun and word_before(match).lower() in _DETERMINERS


def _dot_unless(next_sentence: str) -> str:
    ends = rf"[ \t\r]{{0,9}}(?:\Z|\n\W|\n\Z)|\s{{1,9}}[\"“(*]{{0,3}}(?:{next_sentence})"
    return rf"(?:\.(?!\.|{CLOSERS}(?:{ends})))?"


# An abbreviation's dot, left unread where it also ends the sentence. A capital shows that
# after "kg."; after "U.S." only a word that is no name does.
DOT = _dot_unless("(?-i:[A-Z])")
NAME_DOT = _dot_unless(rf"(?:{_OPENING_WORDS})\b(?!\.)")
