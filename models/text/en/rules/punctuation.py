"""Dots that end no sentence, emoticons, and whatever no other rule reads."""

import re
import unicodedata

from melserve.models.text.en import numbers
from melserve.models.text.en.derivation import derive
from melserve.models.text.en.rules.spelling import LETTER, SIGNS
from melserve.models.text.punctuation import STOPS
from melserve.models.text.rule import LeftOut, Match, Reading, after, before, rule
from melserve.models.text.words import GIVEN


@rule(r"\.", r"""(?<=\w\w)\.(?=[a-z_])|(?:(?<=\b[a-z])|(?<![^\s`"(*/]))\.(?=[a-z_]{2}|NET\b)""")
def dot_in_name(match: Match) -> Reading:
    return "dot"


@rule(r"\.", r"(?<![^\s(*_][A-Za-z])(?<=[A-Za-z])\.(?= [a-z])")
def dot_of_letter(match: Match) -> Reading:
    """E. coli"""
    return ""


@rule(r"\.", r"(?<=[A-Za-z]{2})\.(?=,| [a-z])")
def dot_of_abbreviation(match: Match) -> Reading:
    """Of one that the table lacks."""
    word = re.split("[^A-Za-z]", before(match, 12))[-1].lower()
    return "" if after(match, 1) == "," or (len(word) < 6 and not derive(word)) else None


@rule(
    "[:;<^]",
    r"(?<!\S)(?:[:;]['-]?[()DPp/]|\^_*\^|(?:(?<=\bI )|(?<=[Ww]e )|(?<=you )|(?<=! ))<3)"
    r"(?![^\s.,!])",
)
def emoticon(match: Match) -> Reading:
    return LeftOut("the emoticon")


@rule(r"\(", r"(?<=\w)\(\)")
def empty_call(match: Match) -> Reading:
    return ""


@rule(
    "[Α-Ωα-ωϑϕϵ]",
    r"(?<![\u0370-\u03ff])[Α-ΡΣ-Ωα-ωϑϕϵ](?![\u0370-\u03ff])|[αβγδθλμπσωΔ](?=[αβγδθλμπσω]\b)|(?<=\b[αβγδθλμπσωΔ])[αβγδθλμπσω]\b",
)
def greek_letter(match: Match) -> Reading:
    name = unicodedata.name(unicodedata.normalize("NFKC", match[0]))
    return name.split()[-1].lower().replace("lamda", "lambda")


@rule("[①-⒛⓪❶-➓]", ".")
def enclosed_number(match: Match) -> Reading:
    return f"{numbers.cardinal(int(unicodedata.numeric(match[0])))},"


_READABLE = re.escape("".join(sign[0] for sign in SIGNS))


@rule(
    r"[\s\S]", rf"[\s\S](?:(?!{LETTER}|{STOPS}|[\d，、—–“”‘’{GIVEN}{_READABLE}])[^\x00-\x7f\s])*+"
)
def anything_else(match: Match) -> Reading:
    """It gets no words, so the scanner names it in a warning."""
    return ""
