"""Short ways to ask the front end what it would say."""

from functools import cache

from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import new_text_config


@cache
def front_end(kind="phonemes", **settings):
    return FrontEnd(new_text_config(kind).model_copy(update=settings))


def pieces(text, lexicon=None, kind="phonemes", **settings):
    return list(front_end(kind, **settings).with_lexicon(lexicon).pieces(text, []))


def words(text, lexicon=None, kind="phonemes"):
    return [word for piece in pieces(text, lexicon, kind) for word in piece.words]


def shown(piece):
    return " ".join(word.text + word.punctuation for word in piece.words)


def said(text, lexicon=None, kind="phonemes"):
    """The pieces apart by " | ", less the last full stop."""
    return " | ".join(map(shown, pieces(text, lexicon, kind, max_tokens=400))).removesuffix(".")


def phones(text, lexicon=None):
    return [" ".join(word.phones) for word in words(text, lexicon)]


def warnings_for(text):
    warnings = []
    list(front_end().pieces(text, warnings))
    return warnings
