"""The rules for Markdown that all languages share: its layout gives pauses, and is silent."""

import re
from collections.abc import Callable, Container

from melserve.models.text.rule import Markup, Match, Reading, Rule, after, before, rule
from melserve.models.text.words import LINE_PAUSE, PARAGRAPH_PAUSE, Gap

_BULLET = r"[-*+•◦▪‣●·]"
_BLOCK_START = re.compile(rf"{_BULLET}\s|#{{1,6}}\s|\d{{1,3}}[.)]\s|[|]|```|~~~|---|===")
_LINE_START = re.compile(r"(?:\A\ufeff?|[\n\r])[ \t>#*]*\Z")
_WRAPPED_LINE = 60  # a shorter line was ended on purpose


def starts_line(match: Match) -> bool:
    return bool(_LINE_START.search(before(match)))


def line_break(ends_no_line: Container[str]) -> Rule:
    """Tells a line that was wrapped from one that was ended."""

    @rule(r"[\n\r]", r"(?:\r\n?+|\n)(?:[ \t]|>(?![=\d]))*+(?=\S)")
    def read(match: Match) -> Reading:
        line = before(match, 200).rpartition("\n")[2]
        following, ending = after(match, 6), line.rstrip()[-1:]
        if line.startswith("#") or following.startswith("#"):
            return Markup(Gap(pause=PARAGRAPH_PAUSE))
        if not _BLOCK_START.match(following):
            is_open = ending.isalnum() or ending == ","
            is_long = len(line) >= _WRAPPED_LINE
            is_unfinished = line.rstrip().rpartition(" ")[2] in ends_no_line
            if (
                is_unfinished
                or (is_open and following[0].islower())
                or (is_long and ending not in "|;{}")
            ):
                return Markup()
        return Markup(Gap(pause=LINE_PAUSE))

    return read


def block_marker(done: str, not_done: str) -> Rule:
    @rule(rf"{_BULLET}|[#>]", rf"(?:{_BULLET}(?: \[([ xX])\])?|#++|>++)(?=\s)|[-•](?=[A-Z][a-z])")
    def read(match: Match) -> Reading:
        if not starts_line(match) or (match[0] == "#" and after(match, 4) == " of "):
            return None
        if not match[1]:
            return Markup()
        return f"{not_done}," if match[1] == " " else f"{done},"

    return read


def item_number(say: Callable[[int], str]) -> Rule:
    @rule(r"\d", r"(\d{1,3})[.)](?=\*{0,2}[ \t]+\S)")
    def read(match: Match) -> Reading:
        return f"{say(int(match[1]))}," if starts_line(match) else None

    return read


@rule("[`~]", r"(?:`{3,}+|~{3,}+)[\w+#-]{0,20}+(?=[ \t\r]*+(?:\n|\Z))")
def fence(match: Match) -> Reading:
    return Markup(Gap(pause=PARAGRAPH_PAUSE)) if starts_line(match) else None


@rule(r"\|", r"\|(?: ?:?-++:? ?\|)++")
def table_rule(match: Match) -> Reading:
    return Markup()


@rule(
    r"[\]!]",
    r"!(?=\[)|(?<=[a-z])\]\[[a-z][\w-]{2,30}\]|\]\((?:[^\s()]|\([^\s()]{0,80}+\)){0,2000}+"
    r"(?: \"[^\"\n]{0,200}+\")?\)",
)
def link_target(match: Match) -> Reading:
    is_call = re.fullmatch(r"\]\(\w+\)", match[0])  # handlers[0](event)
    return None if is_call else Markup()


@rule(r"\\", r"\\(?=[*_`#$.!()\[\]{}|<>~%&-])")
def escape(match: Match) -> Reading:
    return Markup()
