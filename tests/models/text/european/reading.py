"""Short ways to ask a language what it would say."""

import re
from functools import cache
from pathlib import Path

from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config
from melserve.models.text.tables import read_rows
from tests.models.text.speaking import shown

CODES = ("de", "es", "fr", "it", "nl", "pt")


@cache
def front_end(language):
    config = new_text_config("phonemes", language)
    return FrontEnd(config.model_copy(update={"max_tokens": 400}))


def pieces(language, text, warnings=None, lexicon=None):
    reader = front_end(language).with_lexicon(lexicon)
    return list(reader.pieces(text, [] if warnings is None else warnings))


def said(language, text, **options):
    """The pieces, separated by " | ", less the last full stop."""
    return " | ".join(map(shown, pieces(language, text, **options))).removesuffix(".")


def phones(language, text, **options):
    words = [word for piece in pieces(language, text, **options) for word in piece.words]
    return " ".join("".join(word.phones) for word in words)


def _letters(text):
    return re.sub(r"[\W_]", "", text.lower())


def misread(language):
    """The number of cases, and those that are read wrongly."""
    cases = read_rows(Path(__file__).with_name("data") / f"{language}.tsv")
    readings = [(said(language, text), right) for text, *right in cases]
    return len(cases), [own for own, right in readings if _letters(own) not in map(_letters, right)]
