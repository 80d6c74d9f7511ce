"""Signs that are silent as layout, and have a name anywhere else."""

import re

from melserve.models.text.en.rules.context import cues, is_maths, word_after
from melserve.models.text.en.rules.spelling import SIGNS, spell
from melserve.models.text.rule import (
    END,
    SPACE,
    LeftOut,
    Markup,
    Match,
    Reading,
    after,
    any_of,
    before,
    clause_after,
    rule,
)
from melserve.models.text.words import ASIDE

_ALTERNATIVES = re.compile(
    r"(?i)\b(?:he/she|his/her|him/her|yes/no|y/n|sir/madam|true/false|on/off)\b"
)
_BLOOD = cues(r"blood|type|donors?|plasma|transfusions?|platelets|Rh|rhesus")


@rule(
    "[ABCDFO]",
    r"(?<![\w+-])(AAA|BBB|CCC|AA|BB|AB|[ABCDFO])([-−–+])(?![\w+=-]| (?:and|or|to) [A-Z]-\w| ?\d)",
)
def grade(match: Match) -> Reading:
    """Of a pupil, a bond or a blood group."""
    letters, is_plus = match[1], match[2] == "+"
    if letters in ("O", "AB") or (letters in "AB" and _BLOOD(match)):
        return f"{spell(letters)} {'positive' if is_plus else 'negative'}"
    times = {1: "", 2: "double", 3: "triple"}[len(letters)]
    return f"{times} {spell(letters[0])} {'plus' if is_plus else 'minus'}"


@rule("[-−]", r"(?:(?<=\b(?:Rh|Cl|OH|ER|PR))|(?<=\bHER2)|(?<=\bHIV))[-−](?![\w-])")
def negative(match: Match) -> Reading:
    return "minus" if before(match, 2) in ("Cl", "OH") else "negative"


@rule("-", r"(?<![^\s`\"'(\[])(--?)(?=[A-Za-z])")
def option(match: Match) -> Reading:
    """Of a command."""
    return "dash " * len(match[1])


@rule(r"[-‐‑‒–|•·]", r"-{2}(?![>-])|[-‐‑‒–](?![^\s\"”’),.?!])|(?<!\w)–|\|(?!\|)|[•·](?<!\w·)")
def separator(match: Match) -> Reading:
    if match[0] == "·" and is_maths(match):
        return None
    return Markup(ASIDE)


@rule("[*_]", r"\*{1,3}+(?!\*)|_{1,3}+(?!_)")
def emphasis(match: Match) -> Reading:
    left, right = before(match, 1), after(match, 2)
    if match[0][0] == "_":
        is_alone = not (left.strip() or right[:1].strip(" .,?"))
        return ("blank" if match[0][1:] else None) if is_alone else Markup()
    if left.isalpha() and right[:1].isalpha() and match[0] not in before(match, 200):
        return ""  # a word with letters held back
    is_wildcard = match[0] == "*" and re.match(r"[.,;:?!)`/]", right)
    if right[:1].strip() and not left.isalnum() and not is_wildcard:
        return Markup()
    if left.strip() and (match[0][1:] or "*" in before(match, 200)):
        return Markup()
    return LeftOut("the footnote mark") if left.strip("`\"'(/.") and left != " " else None


@rule("[<>＜＞/]", r"(?:[<>＜＞]|/>)(?![=<＜]|-[>\s])")
def angle_bracket(match: Match) -> Reading:
    left, right = before(match, 60), clause_after(match)
    if match[0] in "<＜":
        is_bracket = re.match(r"/?[A-Za-z][\w@.:/, \[\]<-]{0,50}(?<! )[>＞]", right)
        return Markup() if is_bracket and not re.match(r"\w (?:and|or) \w[>＞]", right) else None
    if re.search(r"[<＜]/?[A-Za-z][\w@.:/, \[\]>-]{0,58}(?<! )\Z", left):
        return None if re.search(r"\w[<＜]\w (?:and|or) \w\Z", left) else Markup()
    is_menu = word_after(match).istitle() and re.search(r"[A-Za-z]{2}\W{0,2} \Z", left)
    return Markup(ASIDE) if is_menu and len(word_after(match)) > 1 else None


@rule(r"[#~§¶№]", rf"(?:[#~§¶№]|§§)(?={SPACE}?[-−$€£]?\.?\d)|(?<=\d)~|#(?= of\b|:)")
def sign_before_number(match: Match) -> Reading:
    if match[0] == "~":
        return "to" if before(match, 1).isdecimal() else "about"
    return {"§": "section", "§§": "sections", "¶": "paragraph"}.get(match[0], "number")


@rule("#", r"(?<=\b[A-G])#|(?<!\S)#(?=[A-Za-z])")
def hash_sign(match: Match) -> Reading:
    return "sharp" if before(match, 1).isalpha() else "hashtag"


@rule(
    "[!%©/]",
    r"(?<![^\s(`])!(?=[A-Za-z(])|(?<=\w )%(?= \w)|(?i:(?<=copyright ))©|(?<=[A-Za-z])/(?=[A-Za-z])",
)
def sign_in_context(match: Match) -> Reading:
    if match[0] == "/":
        return "or" if _ALTERNATIVES.search(f"{before(match, 8)}/{after(match, 8)}") else None
    if match[0] == "%":
        return "modulo" if is_maths(match) else None
    return "not" if match[0] == "!" else Markup()


@rule(
    r"\$",
    rf"(?<!\w)\$(?=[A-Z]{{2,5}}{END}| (?:apt|brew|cd|curl|docker|git|ls|npm|pip|python|sudo)\b)",
)
def ticker_or_prompt(match: Match) -> Reading:
    return None if after(match, 4) in ("HOME", "PATH", "USER") else Markup()


@rule(r"[^A-Za-z\d\s]", r"([-=+#~^/\\<>@$%&*_])\1{2,}+(?<!\s===)(?!>)|//(?=\s)|(?:\* ){2,}\*")
def decoration(match: Match) -> Reading:
    is_in_line = re.search(r"[\w:] ?\Z", before(match, 2))
    if match[0][0] == "_" and is_in_line:
        return "blank"
    return Markup(ASIDE) if match[0][0] in "-=/" or (match[0][0] in "*_" and not is_in_line) else ""


@rule(any_of(sign[0] for sign in SIGNS), rf"({any_of(SIGNS)})")
def sign(match: Match) -> Reading:
    return SIGNS[match[1]]
