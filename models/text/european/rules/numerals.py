"""Numbers that count nothing: codes, ordinals, Roman numerals, fractions and scores."""

import re
import unicodedata

from melserve.models.text.european.grammar import CAPITAL, ORDINAL, Grammar
from melserve.models.text.european.rules.dates import ALONE
from melserve.models.text.european.rules.patterns import (
    LETTER,
    NO_WORD,
    abbreviated,
    key_of,
    word_after,
)
from melserve.models.text.roman import NUMERAL, value_of
from melserve.models.text.rule import Match, Reading, Rule, any_of, before, rule, word_before

_SHORTEST_TELEPHONE = 6  # digits
_NAME = re.compile(rf"{CAPITAL}[a-zà-ÿ]{{2,}}")


def say_telephone(grammar: Grammar, written: str) -> str:
    groups = ", ".join(map(grammar.telephone, re.findall(r"\d+", written)))
    return f"{grammar.facts.signs['+']} {groups}" if "+" in written else groups


def codes(grammar: Grammar) -> list[Rule]:
    cue = re.compile(rf"(?i)\b(?:{grammar.terms.code_cues})\b[.:]*(?: [^\W\d]+:?){{0,2}} \Z")
    counts = re.compile(rf" ?{abbreviated([*grammar.currencies, *grammar.units], '')}")

    @rule(
        "[A-Z]", r"(?<!\w)[A-Z]{2}\d\d(?: ?(?=[A-Z]{0,4} ?\d)[A-Z\d]{4}){3,7}(?: ?\d{1,3})?(?!\w)"
    )
    def bank_account(match: Match) -> Reading:
        return ", ".join(map(grammar.characters, re.findall(r"\w{1,4}", match[0])))

    @rule(
        r"[+(0]",
        r"(?<![\w.,])(?:\+\d{1,3}|\(0?\d{2,5}\)|0\d{1,4})(?: ?\(0\))?"
        r"(?:(?: ?[/-] ?|[ .])?\d{1,10}+){1,6}",
    )
    def telephone(match: Match) -> Reading:
        digits, is_amount = re.sub(r"\D", "", match[0]), counts.match(match.string, match.end())
        is_signed = re.fullmatch(r"\+\d+(?:\.\d{3})*", match[0]) and len(digits) < 10
        if len(digits) < _SHORTEST_TELEPHONE or is_amount or is_signed:
            return None
        return say_telephone(grammar, match[0])

    @rule(r"\d", rf"{ALONE}\d{{3,30}}+(?:[ -]\d{{2,10}}+){{0,5}}(?![.,]\d)")
    def code(match: Match) -> Reading:
        """After a word that announces one, or too long to be a count that nobody grouped."""
        is_long = match[0].isdecimal() and len(match[0].rstrip("0")) > 6
        if counts.match(match.string, match.end()) or not (
            is_long or cue.search(before(match, 60))
        ):
            return None
        return say_telephone(grammar, match[0])

    return [bank_account, telephone, code]


def _ordinals(grammar: Grammar) -> list[Rule]:
    terms = grammar.terms
    suffix = rf"(?P<suffix>{any_of([ORDINAL, *terms.ordinals])}){NO_WORD}"

    def with_suffix(number: int, match: Match) -> str:
        if rule_set := terms.ordinals.get(match["suffix"]):
            return grammar.spell_out(number, rule_set)
        return grammar.ordinal(number, word_after(match), before(match, 60))

    @rule(r"\d", rf"{ALONE}(\d{{1,9}}){suffix}")
    def ordinal(match: Match) -> Reading:
        noun = word_after(match)
        is_degrees = match["suffix"] == "°" and (len(noun) < 3 or noun in grammar.function_words)
        return None if is_degrees else with_suffix(int(match[1]), match)

    @rule("[IVX]", rf"(?<![\w'’-])({NUMERAL})(?<=[IVX])(?:{suffix}|{NO_WORD}(?!-))")
    def roman(match: Match) -> Reading:
        number, previous = value_of(match[1]), word_before(match)
        if match["suffix"]:
            is_word = (
                len(match[1]) == 1 and match[0] != "Ier" and word_after(match) != terms.century
            )
            return None if is_word else with_suffix(number, match)
        if terms.century and word_after(match) == terms.century:
            return grammar.ordinal(number)
        if previous.lower() in grammar.labels:
            return grammar.cardinal(number)
        is_name = _NAME.fullmatch(previous) and previous.lower() not in grammar.function_words
        if is_name and (len(match[1]) > 1 or (match[1] != "X" and not word_after(match).istitle())):
            return grammar.regnal(number, previous, before(match, 60))
        return None

    return [ordinal, roman]


def _fractions(grammar: Grammar) -> list[Rule]:
    unit = rf"(?: ?(?P<unit>{abbreviated(grammar.units, grammar.dot)}))?"
    units = {key_of(form): noun for form, noun in grammar.units.items()}

    def say(match: Match, numerator: int, denominator: int) -> str:
        name = units[key_of(match["unit"])][bool(match["whole"])] if match["unit"] else ""
        said = grammar.fraction(
            numerator, denominator, match["whole"] or "", name or word_after(match)
        )
        return f"{said} {name}"

    @rule(
        r"\d",
        rf"{ALONE}(?:(?P<whole>\d{{1,3}}) )?([1-9]\d?)[/⁄]([2-9]|1[026]|1000?)(?![/.,]?\d){unit}",
    )
    def with_slash(match: Match) -> Reading:
        return say(match, int(match[2]), int(match[3])) if int(match[2]) < int(match[3]) else None

    @rule(r"[\d¼-¾⅐-⅞]", rf"{ALONE}(?:(?P<whole>\d{{1,6}}) ?)?([¼-¾⅐-⅞]){unit}")
    def as_one_sign(match: Match) -> Reading:
        return say(match, *map(int, unicodedata.normalize("NFKC", match[2]).split("⁄")))

    return [with_slash, as_one_sign]


def rules(grammar: Grammar) -> list[Rule]:
    @rule(
        r"\d", rf"{ALONE}(\d{{1,3}}) ?: ?(\d{{1,6}})(?![.,:]?\d)(?<!: \d)(?<!: \d\d)(?<!: \d{{3}})"
    )
    def score(match: Match) -> Reading:
        return f"{grammar.number(match[1])} {grammar.terms.against} {grammar.number(match[2])}"

    @rule(r"\d", rf"{ALONE}(\d{{1,4}}) ?[x×](?! ?\d|{LETTER})")
    def times(match: Match) -> Reading:
        return f"{grammar.count(int(match[1]), grammar.terms.times)} {grammar.terms.times}"

    @rule(r"\d", rf"{ALONE}((?:19|20)\d\d)/((?:19|20)?\d\d)(?![/.,]?\d)")
    def two_years(match: Match) -> Reading:
        return " ".join(grammar.year(int(own)) for own in match.groups())

    return [*_ordinals(grammar), *_fractions(grammar), score, times, two_years]
