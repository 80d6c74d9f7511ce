"""Markdown, and text as it is pasted: its layout gives pauses and its markup is silent."""

import re

from melserve.models.text import markdown
from melserve.models.text.en import numbers
from melserve.models.text.en.derivation import derive
from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.rule import LeftOut, Match, Reading, after, before, rule
from melserve.models.text.tables import word_set

_ENDS_NO_LINE = word_set("""
    a an and are as at be because but by for from has have if in into is its may must not of on or
    shall than that the their to was were which will with your
""")
_INDEXED = word_set("""
    args argv array arr buffer bytes cells chars column data dict index input item items keys line
    lines list matrix names numbers output parts result results row rows stack string table text
    tokens values vector words
""")


@rule(
    "[A-Za-z]",
    r"([A-Za-z][a-z]{0,24}+)(?:[-‐\u00ad] ?\r?\n[ \t]{0,40}+|\u200b)"
    r"([a-z]{2,24}+)(?![^\W_]|['’](?!s))",
)
def broken_word(match: Match) -> Reading:
    """One that a hyphen carried over to the next line, or that a space without width cuts."""
    whole, parts = match[1] + match[2], (match[1].lower(), match[2])
    is_pair = all(len(part) > 2 and part in dictionary() for part in parts)
    is_one = whole.lower() in dictionary() or (not is_pair and derive(whole.lower()))
    return f"{match[1]} {match[2]}" if is_pair and not is_one else whole


@rule(
    r"[\[【†‡]",
    r"\[\^\w{1,20}\]:?|【[^【】\s]{1,40}】|\[(?:citation needed|edit)\]|(?<=\S)[†‡]"
    r"|(?P<numbers>(?:\[[1-9]\d{0,2}(?:(?:, ?|[-–])\d{1,3}){0,9}\]){1,9}+)(?!\(| ?=)",
)
def citation(match: Match) -> Reading:
    if match["numbers"]:
        left = before(match, 30)
        word = re.search(r"(?<![\w.`])([A-Za-z]+|\d+%?|\d*°[CF])( ?)\Z", left)
        if word and word[2]:
            is_list = re.search("[,]", match[0]) and word[1] in ("is", "list", "array", "returns")
            is_cited = re.match(r"[.,;]", after(match, 1)) and word[1] not in _ENDS_NO_LINE
            if is_list or word[1].lower() == "see" or not is_cited:
                return None
        elif word:
            is_name = word[1].istitle() or word[1].isupper() or not word[1].isalpha()
            is_prose = "°" in word[1] or (len(word[1]) > 2 and (is_name or derive(word[1].lower())))
            if word[1] in _INDEXED or not is_prose:
                return None
        elif not re.search(r"""[.,;:?!)"”’'*] ?\Z""", left) or left.endswith(": "):
            return None
    return LeftOut("the citation mark")


RULES = (
    markdown.line_break(_ENDS_NO_LINE),
    broken_word,
    markdown.block_marker("done", "not done"),
    markdown.item_number(numbers.cardinal),
    markdown.fence,
    markdown.table_rule,
    markdown.link_target,
    citation,
    markdown.escape,
)
