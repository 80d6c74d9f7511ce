"""Tells an SSML document from other text, and checks that it is well formed."""

import re
from xml.parsers import expat

from melserve.models.errors import InputError

_LONGEST_PROLOG = 4000
_PROLOG = r"(?:[\s\ufeff]|<!--.*?-->)*+"
_START = re.compile(rf"{_PROLOG}(?=<(?:speak[\s/>]|\?xml\s|!DOCTYPE\sspeak))", re.DOTALL)
_XHTML_START = re.compile(
    rf"{_PROLOG}(?:<\?xml[^<>]*+>{_PROLOG})++<(?:!DOCTYPE\s++)?html[\s>]", re.DOTALL | re.IGNORECASE
)
_UNDECIDED = re.compile(rf"{_PROLOG}(?:<!--.*|<[^>]{{0,14}})?\Z", re.DOTALL)
# People write "AT&T", "&nbsp;" and "a < b" in SSML, and mean what they would in HTML.
_FORGIVEN = re.compile(r"&|<(?![A-Za-z_/!?])")


def is_ssml(text: str) -> bool:
    prolog = text[:_LONGEST_PROLOG]
    return bool(_START.match(prolog)) and not _XHTML_START.match(prolog)


def may_become_ssml(text: str) -> bool:
    return is_ssml(text) or (len(text) < _LONGEST_PROLOG and bool(_UNDECIDED.match(text)))


def check_document(text: str) -> None:
    def refuse_doctype(*_: object) -> None:
        raise InputError("SSML may have no DOCTYPE; remove it.")

    parser = expat.ParserCreate("utf-8")
    parser.StartDoctypeDeclHandler = refuse_doctype
    start = _START.match(text)
    document = _FORGIVEN.sub(" ", text[start.end() if start else 0 :])
    try:
        parser.Parse(document.encode(errors="surrogatepass"), True)
    except expat.ExpatError as error:
        advice = "Close every tag, and write < as &lt;"
        raise InputError(f"The SSML is malformed: {error}. {advice}.") from None
