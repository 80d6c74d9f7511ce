"""The rules for punctuation and line ends, which all languages share."""

import re

from melserve.models.text.rule import CLOSERS, DASH, Markup, Match, Reading, after, rule
from melserve.models.text.words import ASIDE, PARAGRAPH_PAUSE, SENTENCE_PAUSE, Gap

QUOTES = "\"'`´ʼ‘’‚“”„«»‹›「」『』"
INVISIBLE = "\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe0e\ufe0f\ufeff"
_PUNCTUATION = re.compile(
    rf"[\s.,;:?!…。！？，、；：‼⁉‽¿¡()\[\]{{}}（）—―®™{QUOTES}{INVISIBLE}\u0300-\u036f]"
    r"|(?<=[\w.)])[-‐‑‒–/⁄](?=\s*[\w(])"  # these only join the parts of a form
)
_WIDE_MARKS = str.maketrans("。！？，、；：‼⁉‽", ".!?,,;:!??")
STOPS = "[.?!…。！？‼⁉‽]"
_GOES_ON = re.compile(r"\s{0,3}[a-z]")


def without_punctuation(written: str) -> str:
    return _PUNCTUATION.sub("", written)


@rule(STOPS, rf"(?!!=)({STOPS}++(?: \.(?!\w))*+)({CLOSERS})")
def stop(match: Match) -> Reading:
    """A run such as "?!?!" gives one mark."""
    run = match[1].translate(_WIDE_MARKS)
    mark = "?" if "?" in run else "!" if "!" in run else "."
    if _GOES_ON.match(after(match, 4)):
        if mark == "." and run != ".":  # an ellipsis
            return Markup(Gap(","))
        if match[2].strip("*_`"):  # "Why?" she asked.
            return Markup(Gap("," if mark == "." else mark))
    return Markup(Gap(mark, SENTENCE_PAUSE))


@rule("[,;:，、；：]", r"::(?=\w)|.")
def clause_mark(match: Match) -> Reading:
    return "" if match[0] == "::" else Gap(match[0].translate(_WIDE_MARKS))


@rule("[(){}（）—―]", r"(.)\1*+")
def aside(match: Match) -> Reading:
    return ASIDE


@rule(r"[\n\r\u2029\f]", r"\s*?(?:\n[ \t\r]*+\n|\r\r|[\u2029\f])\s*+|\s++")
def line_end(match: Match) -> Reading:
    is_paragraph = max(map(match[0].count, "\n\r")) > 1 or match[0][0] in "\u2029\f"
    return Gap(pause=PARAGRAPH_PAUSE) if is_paragraph else ""


@rule(
    DASH,
    r"(?<=[^\s(\[=])[-‐‑‒–](?=[^\s>-])|(?<=[A-Za-z]{2})-(?![>-])|(?<=\w)-(?=,| (?:and|or|to) )",
)
def hyphen(match: Match) -> Reading:
    return Markup()


_UNSAID = rf"[\[\]¿¡®™{QUOTES}{INVISIBLE}]"


@rule(_UNSAID, rf"({_UNSAID})\1*+")
def unsaid(match: Match) -> Reading:
    return ""
