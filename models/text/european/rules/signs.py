"""Signs and punctuation, and whatever no other rule reads."""

from unicodedata import normalize

from melserve.models.text import punctuation
from melserve.models.text.european.grammar import Grammar
from melserve.models.text.european.rules.patterns import LETTER
from melserve.models.text.rule import LeftOut, Markup, Match, Reading, Rule, any_of, rule
from melserve.models.text.words import ASIDE, GIVEN


@rule("[*_]", r"(?<![\d)])[*_]{1,80}+(?! \d)|[*_]{2,80}+|(?<=\S)[*_](?![\d(])")
def _emphasis(match: Match) -> Reading:
    return Markup()


@rule(r"[-‐‑‒–|•·=~]", r"([-=~])\1{2,}+|-{2}(?!>)|[-‐‑‒–](?!>)|[|•·]")
def _separator(match: Match) -> Reading:
    return Markup(ASIDE)


@rule(
    r"[\[【]", r"\[\^\w{1,20}\]:?|【[^【】\s]{1,40}】|(?<=[^\s\]])(?:\[[1-9]\d{0,2}\]){1,9}+(?!\()"
)
def _citation(match: Match) -> Reading:
    return LeftOut("the citation mark")


@rule("[:;]", r"(?<!\S)[:;]-?[()DP](?![^\s.,!])")
def _emoticon(match: Match) -> Reading:
    return LeftOut("the emoticon")


@rule(r"[\s\S]", rf"[\s\S](?:(?!{LETTER}|[\d…—–„“”‘’«»€£¥§°{GIVEN}])[^\x00-\x7f\s])*+")
def _anything_else(match: Match) -> Reading:
    """It gets no words, so the scanner names it in a warning."""
    return ""


def rules(grammar: Grammar) -> list[Rule]:
    terms, nouns = grammar.terms, grammar.currencies | grammar.units
    names = {sign: noun[1] for sign, noun in nouns.items() if len(sign) == 1 and not sign.isalpha()}
    names |= {sign: name for sign, name in grammar.facts.signs.items() if sign not in ".,:;?!-()"}

    def said(first: str, pattern: str, reading: str) -> Rule:
        return rule(first, pattern)(lambda _: reading)

    # Between two times, dates or amounts; the rule for amounts reads "3-5" itself.
    ends = (r"[%€°]", r"\d[h.]", r"\d h", r"[:.h]\d\d", r"[./]\d{4}")
    after_end = "|".join(f"(?<={end})|(?<={end} )" for end in ends)
    return [
        said("[-‐‑‒–]", rf"(?:{after_end})[-‐‑‒–](?:(?<! .)|(?= ))(?= ?\d)", terms.to),
        rule("[₀-₉]", "[₀-₉]{1,9}")(lambda match: grammar.number(normalize("NFKC", match[0]))),
        said("[-−–]", r"(?<![\w).])[-−–](?=[€$£]?\d)|−", terms.minus),
        said(r"\.", r"(?<=\w\w)\.(?=[a-z])", grammar.facts.signs["."]),
        punctuation.line_end,
        _citation,
        _emoticon,
        punctuation.stop,
        punctuation.clause_mark,
        punctuation.aside,
        punctuation.hyphen,
        _emphasis,
        _separator,
        said(r"\*", r"\*(?= ?[\d(])", grammar.facts.signs["×"]),
        punctuation.unsaid,
        rule(any_of(sign[0] for sign in names), any_of(names))(lambda match: names[match[0]]),
        _anything_else,
    ]
