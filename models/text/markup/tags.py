"""Tags: those of SSML, of HTML, and those in which a language model wraps its reasoning."""

import re
from html import unescape
from html.parser import HTMLParser

from melserve.models.text.markup import elements
from melserve.models.text.markup.elements import Elements
from melserve.models.text.markup.form import Change, Form, form
from melserve.models.text.notices import left_out
from melserve.models.text.rule import Match
from melserve.models.text.tables import word_set
from melserve.models.text.words import ASIDE, LINE_PAUSE, PARAGRAPH_PAUSE, WALL, Gap

_HTML_GAPS = {
    name: gap
    for names, gap in {
        "article blockquote body footer h1 h2 h3 h4 h5 h6 header hr html main section title": Gap(
            pause=PARAGRAPH_PAUSE
        ),
        "aside br caption dd details div dl dt figcaption figure li nav ol pre summary table tr "
        "ul": Gap(pause=LINE_PAUSE),
        "td th": ASIDE,
    }.items()
    for name in names.split()
}
_SILENT = word_set("""
    a abbr answer b big button center cite code em final final_answer font head i img ins kbd label
    link mark meta output q response result samp small span strong sub sup tbody tfoot thead time tt
    u var wbr
""")
_REASONING = word_set("""
    analysis function_call function_calls inner_monologue reasoning reflection scratchpad think
    thinking thought thoughts tool_call tool_use
""")
_STRUCK = word_set("del s strike")
_NOT_SHOWN = word_set("script style")
_NEEDS_ATTRIBUTES = word_set("mark sub")  # without any, they are HTML's
_SUPERSCRIPTS = str.maketrans("0123456789+-−n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻ⁿ")

_NAME = r"[A-Za-z][\w:.-]{0,40}+"
# The first attribute needs a value, or "a<b and c>d" would hold a tag.
_ATTRIBUTES = rf"""\s++{_NAME}\s*+=(?:"[^"<]*+"|'[^'<]*+'|/(?!>)|[^<>"'/])*+"""
_OPENS = r"(?<!`)<"  # a tag that is quoted as code is read
_HOLDS_TEXT = (
    rf"{_OPENS}(?P<name>sub|sup|phoneme|say-as|w)(?:{_ATTRIBUTES})?\s*>(?P<text>[^<]{{0,1000}}+)"
)
_COMMENT = r"<!--(?:[^-]|-(?!-))*+"


class _Attributes(HTMLParser):
    def __init__(self, tag: str) -> None:
        super().__init__()
        self.values: dict[str, str] = {}
        self.feed(tag)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.values = {name: value or "" for name, value in attrs}


def _attributes(tag: str) -> dict[str, str]:
    return _Attributes(tag).values if "=" in tag else {}


@form(
    "<",
    rf"{_COMMENT}-->|<\?xml[^<>]*+>|<!(?i:doctype)[^<>]*+>",
    rf"<(?:!-?|\?\w{{0,3}}|!\w{{1,7}})?|{_COMMENT}(?:--)?|<(?:\?xml|!(?i:doctype))[^<>]*+",
)
def comment(match: Match) -> Change:
    return Change()


@form("<", r"<!\[CDATA\[(.*?)\]\]>", "(?!)")
def character_data(match: Match) -> Change:
    return Change(match[1], span=match.span(1), is_literal=True)


@form("<", r"<[|｜][\w▁]{1,40}[|｜]>", r"<[|｜][\w▁]{0,40}[|｜]?")
def special_token(match: Match) -> Change:
    return Change(WALL, [left_out(match[0], "the tag")])


class Tags:
    """The forms of one text's tags, which share the elements that are open."""

    def __init__(self, open_elements: Elements) -> None:
        self._elements = open_elements
        self._is_in_head = False  # between an HTML page's start and its body
        self.forms: tuple[Form, ...] = (
            comment,
            special_token,
            form("<", rf"{_HOLDS_TEXT}</(?P=name)\s*>", rf"{_HOLDS_TEXT}(?:<[^<>]{{0,20}})?")(
                self._with_text
            ),
            form(
                "<",
                rf"{_OPENS}(?P<closes>/)?(?P<name>{_NAME})(?:{_ATTRIBUTES})?\s*+(?P<empty>/)?>",
                rf"""</?(?:{_NAME}(?:\s*+/?|\s++{_NAME}\s*+|{_ATTRIBUTES}(?:"[^"<]*|'[^'<]*)?))?""",
            )(self._tag),
        )

    def _with_text(self, match: Match) -> Change | None:
        name, text = match["name"], unescape(match["text"])
        attributes = _attributes(match.string[match.start() : match.start("text")])
        if name == "sup":
            return Change(_raised(text), span=match.span("text"))
        if name == "sub" and not attributes and not self._elements.is_document:
            return None
        return self._elements.replace(name, attributes, text, match.span("text"))

    def _tag(self, match: Match) -> Change | None:
        name, attributes = match["name"].lower(), _attributes(match[0])
        if match["closes"] and self._elements.is_open(name):
            return self._elements.end(name)
        opens = not (match["closes"] or match["empty"])
        if not self._elements.is_document:
            if name in ("html", "head", "body"):
                self._is_in_head = opens and name != "body"
            if opens and name == "title" and self._is_in_head:
                return Change(cues=[left_out("<title>", "the page's title in")], hides=name)
            ahead = match.string[max(0, match.start() - 20) : match.start()]
            if opens and (hidden := _hidden(name, ahead)):
                return hidden
            if name not in elements.NAMES and ":" not in name[:-1]:
                return _html(name, attributes, match[0])
            if name in _NEEDS_ATTRIBUTES and not attributes:
                return Change()
        if match["closes"]:
            return Change()
        return self._elements.start(name, attributes, match.start(), is_empty=not opens)


def _hidden(name: str, ahead: str) -> Change | None:
    """In the middle of a sentence, <think> is being spoken of, and <s> starts no sentence."""
    is_in_sentence = bool(re.search(r"[\w,:] ?\Z", ahead))
    if name in _NOT_SHOWN and not is_in_sentence:
        what = "the code in"
    elif name in _REASONING and not is_in_sentence:
        what = "the reasoning in"
    elif name in _STRUCK and (name != "s" or is_in_sentence):
        what = "the struck-out text in"
    else:
        return None
    return Change(cues=[left_out(f"<{name}>", what)], hides=name)


def _html(name: str, attributes: dict[str, str], tag: str) -> Change | None:
    """None for a word in angle brackets, which is read."""
    if name in _HTML_GAPS:
        return Change(WALL, [_HTML_GAPS[name]])
    if name in _SILENT:
        return Change(f" {attributes['alt']} " if "alt" in attributes else "")
    return Change(" ", [left_out(tag, "the tag")]) if attributes or tag[1] == "/" else None


def _raised(text: str) -> str:
    raised = text.translate(_SUPERSCRIPTS)
    if re.fullmatch(r"st|nd|rd|th|\W.*(?<![\d+-])", text):  # an ordinal, a citation or a sign
        return text
    return raised if set(raised).isdisjoint(text) else f"^{text}"
