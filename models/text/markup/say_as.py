"""The vendors' names for the readings that SSML's `say-as` asks for."""

from melserve.models.text.language import Language
from melserve.models.text.markup.form import Cue
from melserve.models.text.markup.values import UnsupportedError
from melserve.models.text.notices import quote
from melserve.models.text.tables import word_set
from melserve.models.text.words import Word

_READ_AS_TEXT = word_set("address currency email interjection measure name net unit url")
_SYNONYMS = (
    "characters alphanumeric letters spell-out verbatim", "digits number_digit", "telephone phone",
    "number cardinal", "ordinal", "fraction", "date", "time", "duration", "expletive bleep",
)  # fmt: skip
_KINDS = {name: names.split()[0] for names in _SYNONYMS for name in names.split()}


def read(
    language: Language, name: str, layout: str, text: str, cues: list[Cue]
) -> list[Word] | str | None:
    """None where the text is to be read as any other."""
    name = name.removeprefix("vxml:")
    if name in _READ_AS_TEXT:
        return None
    if name not in _KINDS:
        raise UnsupportedError(f"interpret-as {quote(name)} is not supported")
    words = language.say_as(_KINDS[name], layout, text)
    if _KINDS[name] == "expletive" and isinstance(words, list):
        cues.append(f"Said {words[0].text!r} in place of a word that SSML marks as an expletive.")
    return words or None
