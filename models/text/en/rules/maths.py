"""Algebra: signs between variables, powers, subscripts and functions."""

import re
import unicodedata

from melserve.models.text.en import numbers
from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.en.rules.context import BOLD_LETTERS, SUPERSCRIPTS, VARIABLE, is_maths
from melserve.models.text.en.rules.spelling import say_characters, spell
from melserve.models.text.rule import (
    END,
    LeftOut,
    Markup,
    Match,
    Reading,
    after,
    before,
    rule,
    word_before,
)
from melserve.models.text.tables import word_set

_MINUS = "[-–−]"
_FUNCTIONS = {
    "sqrt": "the square root", "sin": "sine", "cos": "cosine", "tan": "tangent", "log": "log",
    "ln": "natural log", "abs": "the absolute value", "exp": "the exponential",
}  # fmt: skip
_FUNCTION = "|".join(_FUNCTIONS)
_TERM = rf"(?:{VARIABLE}{END}|(?:{_FUNCTION})\b|[√∞(])"
_ENDS_IN_VARIABLE = re.compile(
    rf"(?:(?<![^\W\d])(?<!['’.])(?<![A-Za-z]{{2}}-){VARIABLE}|[{SUPERSCRIPTS}₀-₉π])\Z"
)
_INSIDE_BARS = r"[^\s|](?:[^|\n.?!>]{0,14}[^\s|])?"
_UNKNOWNS = frozenset("bcijkmnpqrstuvwxyz")
_BEFORE_VALUE = word_set("and at be becomes by equals from gives is of or than times to was with")
_BEFORE_FACTORIAL = re.compile(r" ?[=/×*]| (?:is|equals|means|ways|grows|possible)\b")


def _is_variable(text: str) -> bool:
    """Whether the text ends in a letter that is no word or label."""
    found = _ENDS_IN_VARIABLE.search(text)
    return bool(found and (found[0] in _UNKNOWNS or not found[0].isascii()))


@rule(f"[{BOLD_LETTERS}]", rf"(?<![^\W\d])[{BOLD_LETTERS}](?![^\W\d])")
def variable(match: Match) -> Reading:
    return spell(unicodedata.normalize("NFKC", match[0]))


@rule(_MINUS, rf"(?:(?<=\S )(?P<spaced>){_MINUS}(?= \S)|(?<=\S){_MINUS}(?=\S))")
def subtraction(match: Match) -> Reading:
    left, right = before(match, 12).rstrip(" "), after(match, 12).lstrip(" ")
    if not re.match(rf"\.?\d(?!\d*[a-z]\d)|{_TERM}|[a-z]{{2}}[²³^]", right):
        return None
    is_spaced, is_unknown = match["spaced"] is not None, right[0] in _UNKNOWNS
    if left[-1:] + right[0] in ("az", "AZ", "af", "AF") and not is_spaced:
        return "to" if _ENDS_IN_VARIABLE.search(left) else None
    if not (left[-1].isdecimal() or left[-1] in ")!" or _ENDS_IN_VARIABLE.search(left)):
        is_product = re.search(r"(?<![\w-])\d*[a-z]{2,5}\Z", left) and is_spaced and is_maths(match)
        is_last = re.search(r"\b(?:len|length|size|count)\Z", left) and re.match(
            r"1(?![\w.]\w)", right
        )
        return "minus" if is_product or is_last else None
    if is_maths(match):
        is_label = not is_spaced and re.search(r"(?<![\w.])[A-MO-Z]\Z", left) and right[0].isdigit()
        return None if is_label else "minus"
    if re.match(r"\w[- ](?:axis|plane|coord|graph|plot|ray)", right):
        return None
    if _is_variable(left) or (left[-1] == "N" and re.match(rf"[12k]{END}", right)):
        is_label = not is_spaced and re.match(r"\d\d", right) and left[-1] not in "nxy"
        return None if is_label else "minus"
    is_small = is_spaced or left[-1] == "1"
    return "minus" if is_unknown and (is_small or left[-1] in "a)") else None


@rule(_MINUS, rf"(?<![\w%)\]'’-]){_MINUS}(?={_TERM})")
def negation(match: Match) -> Reading:
    """And not a command's option."""
    previous = before(match, 12).rstrip()
    is_value = previous[-1:] in tuple("=(,+×*/^<>≤≥") or word_before(match) in _BEFORE_VALUE
    is_term = re.match(
        r"[^\x00-\x7f]|.(?:[/^²³]| ?[+=±]| is (?:pos|neg|not|the|less|gre))", after(match, 12)
    )
    return "minus" if is_value or is_term else None


@rule(r"\(", r"(?<=[\w)²³'′])\((?=[^\s)])")
def bracket_after_term(match: Match) -> Reading:
    left, right = before(match, 8), after(match, 24)
    is_argument = re.match(rf"-?(?:\d|{VARIABLE}{END}|(?:{_FUNCTION})\b)", right)
    if left[-1] == ")":
        is_factor = re.search(r"\w ?[-−+] ?\w{1,3}\)\Z", left) or is_maths(match)
        return "times" if is_argument and is_factor else None
    if left[-1].isdecimal():
        is_sum = re.match(r"-?\w{1,3}\^?\d? ?[-−+] ?\w", right)
        return "times" if is_sum and (is_maths(match) or not right[0].isdecimal()) else None
    letter = _ENDS_IN_VARIABLE.search(left.rstrip("'′"))
    if not letter or right.startswith("s)"):
        return None
    is_function = unicodedata.normalize("NFKC", letter[0]) in "fghFGEOPTΘΩpquv"
    return "of" if is_function else "times" if is_argument else None


@rule("[sctlae]", rf"(?<![\w.])({_FUNCTION})(?:(?=\([^\s)])|(?<=sin|cos|tan)(?= ?[xθα]{END}))")
def function(match: Match) -> Reading:
    return f"{_FUNCTIONS[match[1]]} of"


@rule("[/⁄]", r"(?<=[\w)²³!])[/⁄](?=[\w(√])|(?<=[\w)!] )/(?= [\w(√])")
def division(match: Match) -> Reading:
    left, right = before(match, 8).rstrip(), after(match, 8).lstrip()
    is_left = left[-1].isdecimal() or left[-1] in ")!" or _ENDS_IN_VARIABLE.search(left)
    is_right = re.match(rf"\d|{_TERM}", right)
    if re.search(r"\bd[a-z]\Z", left) and re.match(rf"d[a-z]{END}", right):
        return "by"
    if not (is_left and is_right) or left[-1:] + right[0] in ("yn", "mf", "nc", "wo"):
        return None
    if left[-1].isdecimal() and right[0].isdecimal():
        return "divided by" if is_maths(match) else None
    is_term = _is_variable(left.rstrip(")")) or _is_variable(right[0])
    return "over" if is_term or is_maths(match) else None


@rule(r"\*", r"(?<=[\w)])\*(?=[\w(])")
def product(match: Match) -> Reading:
    left, right = before(match, 3), after(match, 3)
    is_short = _ENDS_IN_VARIABLE.search(left) and re.match(rf"\d|{_TERM}", right)
    return "times" if is_short or left[-1] in "0123456789)" or is_maths(match) else None


@rule("!", r"(?<=[\w)])!(?![!?]|=(?<!\d!=))")
def factorial(match: Match) -> Reading:
    left = before(match, 12)
    if _is_variable(left):
        return "factorial" if left[-1] in "mnr" or is_maths(match) else None
    if left[-1] not in "0123456789)":
        return None
    is_in_formula = is_maths(match) and (left[-1] == ")" or after(match, 1) in tuple(".,)?"))
    return "factorial" if is_in_formula or _BEFORE_FACTORIAL.match(after(match, 12)) else None


def _power(match: Match, exponent: str) -> str:
    if exponent in ("2", "3"):
        return "squared" if exponent == "2" else "cubed"
    if len(exponent) == 1 and exponent in "456789" and not before(match, 1).isdecimal():
        return f"to the {numbers.ordinal(int(exponent))}"
    return f"to the power of {_say_script(exponent)}"


def _say_script(text: str) -> str:
    names = {"−": "minus", "-": "minus", "+": "plus", "=": "equals", "(": "", ")": ""}
    return " ".join(
        numbers.decimal(part) if part[0].isdecimal() else names.get(part, say_characters(part))
        for part in re.findall(r"\d+(?:\.\d+)?|.", text)
    )


@rule(
    r"[\^*]",
    r"(?:(?<=[\w)\]])(?:\^|\*\*)|(?<=[\w)] )(?:\^|\*\*) )(?:(\d{1,9}(?:\.\d{1,9})?)|"
    r"(?=[-−+]?[\w({]))",
)
def caret(match: Match) -> Reading:
    if match[0][0] == "*" and ("**" in before(match, 200) or not (match[1] or is_maths(match))):
        return None  # bold type
    return _power(match, match[1]) if match[1] else "to the power of"


@rule(f"[{SUPERSCRIPTS}]", rf"[{SUPERSCRIPTS}]{{1,20}}+(?:,[¹²³⁴-⁹]{{1,3}}+){{0,9}}")
def superscript(match: Match) -> Reading:
    text, left = unicodedata.normalize("NFKC", match[0]), before(match, 24)
    word = re.search(r"[A-Za-z]*\Z", left)
    is_prose = word and len(word[0]) > 3 and word[0].lower() in dictionary()
    is_unit = word and re.fullmatch(
        r"(?:\w*met(?:er|re)|mile|inche|second|unit)s?|feet|radius", word[0]
    )
    if text[0].isdecimal() and (left[-1:] in tuple('.,;:?!"”') or (is_prose and not is_unit)):
        return LeftOut("the citation mark")
    if text[-1] in "+−" or not left[-1:].strip():  # a charge, or an isotope's mass
        return _say_script(text)
    return _power(match, text)


@rule("[₀-₎ₐ-ₜᵢ-ᵥⱼ]", r"[₀-₎ₐ-ₜᵢ-ᵥⱼ]{1,20}+")
def subscript(match: Match) -> Reading:
    text = unicodedata.normalize("NFKC", match[0])
    if before(match, 3) == "log":
        return f"base {_say_script(text)} of"
    return _say_script(text) if text.isdecimal() else f"sub {_say_script(text)}"


@rule("_", r"(?<=\b[A-Za-z])_(?=\{|[a-z]\b)")
def underscore_subscript(match: Match) -> Reading:
    return "sub"


@rule("['′’]", rf"(?<={VARIABLE})(?<![^\W\d].)(['′’]{{1,2}})(?=\(| ?[=+])")
def prime(match: Match) -> Reading:
    return "prime" if len(match[1]) == 1 else "double prime"


@rule("∈", "∈")
def membership(match: Match) -> Reading:
    found = re.search(
        r"(?i)\b(?:(let)|for|all|each|every|any|some|over) \S+(?: \S)? ?\Z|[∀∃]", before(match, 16)
    )
    return found and ("be in" if found[1] else "in")


@rule(r"\|", r"\|")
def bar(match: Match) -> Reading:
    left, right = before(match, 20), after(match, 18)
    if re.search(r"\b[PpE]\([^()|]{1,12}\Z", unicodedata.normalize("NFKC", left)):
        return "given"
    padding = " ?" if re.search(f"[{BOLD_LETTERS}]", left + right[:3]) else ""
    if re.search(rf"(?<![\w|])\|{padding}{_INSIDE_BARS}{padding}\Z", left) and (
        padding or left[-1] != " "
    ):
        return Markup() if left.count("|") % 2 and is_maths(match) else None
    inside = re.match(rf"{padding}({_INSIDE_BARS}){padding}\|(?![\w|])", right)
    is_term = inside and not re.search("[A-Za-z]{3}|--", inside[1]) and not left[-1:].isalnum()
    return "the absolute value of" if is_term else None
