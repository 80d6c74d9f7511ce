"""What text picks up on its way through web pages, terminals, JSON and editors."""

from html import unescape

from melserve.models.text.markup.form import Change, form
from melserve.models.text.notices import left_out
from melserve.models.text.rule import Match

# Look-alikes, which the rules read as the signs and never as a tag's brackets.
_ESCAPED_BRACKETS = str.maketrans("<>", "＜＞")
_CONTINUATION = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"  # UTF-8's, shown as Windows-1252
_STRUCK = r"(?<!~)~~(?![\s~])(?:[^~\n]|\n(?!\s)){0,1000}+"
_AT_START = r"(?<![^\ufeff])"
_SETTINGS = r"[\w-]{1,40}:(?:[^\n]|\n(?!---|\r?\n)){0,2000}+"


@form("&", r"&(?:amp;)?(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,30});", r"&(?:amp;)?#?\w{0,31}")
def entity(match: Match) -> Change | None:
    """It may have been escaped twice."""
    written = f"&{match[1]};"
    text = unescape(written)
    if len(text) > 1 and text[-1] == ";":  # no such entity
        return Change("&" + written[1:]) if match[0] != written else None
    return Change(text.translate(_ESCAPED_BRACKETS))


@form(
    "\x1b",
    r"\x1b(?:\[[0-?]{0,60}[@-~]|\([A-Z]|\][^\x07\x1b]{0,2000}+(?:\x07|\x1b\\))",
    r"\x1b(?:\[[0-?]{0,60}|\(|\][^\x07\x1b]{0,2000}+\x1b?)?",
)
def terminal_code(match: Match) -> Change:
    return Change()


@form(
    "\\",
    r"\\(?:u([0-3a-f][\da-fA-F]{3})|(?:r\\)?n(?=[A-Z\d\\-])|(?<=[.!?:n]\\)n(?= ))",
    r"\\(?:u[\da-fA-F]{0,3}|r\\?n?|n)?",
)
def json_escape(match: Match) -> Change:
    return Change(chr(int(match[1], 16)) if match[1] else "\n")


@form("ÂÃâ", rf"[ÂÃ]{_CONTINUATION}|â{_CONTINUATION}{{2}}", rf"[ÂÃ]|â{_CONTINUATION}?")
def wrong_encoding(match: Match) -> Change | None:
    encoded = b"".join(sign.encode("cp1252" if sign > "\xff" else "latin-1") for sign in match[0])
    text = encoded.decode()
    return Change(text) if text.isprintable() or text == "\u00a0" else None


@form("~", rf"{_STRUCK}(?<!\s)~~", rf"~|{_STRUCK}~?")
def struck_out(match: Match) -> Change:
    return Change(cues=[left_out(match[0], "the struck-out text")])


@form(
    "-",
    rf"{_AT_START}---[ \r]*+\n{_SETTINGS}\n---",
    rf"{_AT_START}(?:--?|---[ \r]*+(?:\n(?:[\w-]{{0,40}}|{_SETTINGS}))?)",
)
def front_matter(match: Match) -> Change:
    return Change(cues=[left_out(match[0].strip("-\r\n "), "the front matter")])


FORMS = (entity, terminal_code, json_escape, wrong_encoding, struck_out, front_matter)
