"""Roman numerals, which only their neighbours tell from words and initialisms."""

import re
import unicodedata

from melserve.models.text.en import numbers
from melserve.models.text.en.rules.context import word_after
from melserve.models.text.roman import NUMERAL, value_of
from melserve.models.text.rule import END, Match, Reading, after, before, rule, word_before
from melserve.models.text.tables import word_set

_NUMBERED = word_set("""
    act annex appendix article book bowl canto category chapter class division episode figure grade
    level mark part phase psalm scene schedule section stage step table tier title type vol. volume
    war
""")
_RULERS = word_set("""
    Alexander Benedict Catherine Charles Clement Constantine Edward Elizabeth Ferdinand Francis
    Frederick George Gregory Henry Innocent Ivan James John Leo Louis Mary Napoleon Nicholas Otto
    Paul Peter Philip Pius Ramses Richard Wilhelm William
""")
_GIVEN_NAME = re.compile(
    r"\b(?:King|Queen|Pope|Emperor|Tsar|Prince|[A-Z][a-z]+ [A-Z]\.) [A-Z][a-z]+ \Z"
)
_NAME_OPENS_PHRASE = re.compile(r"(?:\A|[.,\d] |\b(?:of|and|by|under|when) )[A-Z][a-z]+ \Z")
_AFTER_NUMERAL_ONE = word_set("and in is of")


@rule("[IVXLCDM]", rf"(?<!\w){NUMERAL}(?<=[A-Z]){END}(?!['’][^s]|-[a-z]|\.[A-Z])")
def numeral(match: Match) -> Reading:
    written, previous, following = match[0], word_before(match), word_after(match)
    value = value_of(written)
    if written in ("L", "C", "D", "M"):
        return None
    if written == "I":
        is_pronoun = following.islower() and following not in _AFTER_NUMERAL_ONE
        is_ruler = previous in _RULERS and _NAME_OPENS_PHRASE.search(before(match))
        is_numeral = previous == "War" or is_ruler or _is_titled(match)
        if previous.islower() or (is_pronoun and not is_numeral):
            return None
    if previous.lower() in _NUMBERED and (len(written) > 2 or value < 100):
        return numbers.cardinal(value)
    is_initial = len(written) == 1 and re.match(r"\. [A-Z]", after(match, 3))
    is_person = previous in _RULERS or _is_titled(match)
    if is_person and value < 40 and not is_initial:
        return f"the {numbers.ordinal(value)}"
    is_plain = len(written) > 1 and value < 30 and written != "XX"
    if is_plain and (written != "IV" or (previous.istitle() and previous not in ("An", "The"))):
        return numbers.cardinal(value)
    return numbers.in_pairs(value) if len(written) > 4 else None


def _is_titled(match: Match) -> bool:
    return bool(_GIVEN_NAME.search(before(match)))


@rule("[IV]", rf"(?<=[a-z] )(I{{1,3}}|IV)([A-Ca-c]){END}")
def stage(match: Match) -> Reading:
    is_stage = word_before(match).lower() in _NUMBERED and match[0] != "Ia"
    return f"{numbers.cardinal(value_of(match[1]))} {match[2].upper()}." if is_stage else None


@rule("[ivx]", r"(?<![\w'’./-])(?:i{2,3}|iv|vi{1,3}|ix|xi{1,3}|(?<=\()i)(?=\)|\. )")
def list_numeral(match: Match) -> Reading:
    return None if before(match, 2)[:1].isalnum() else numbers.cardinal(value_of(match[0].upper()))


@rule("[Ⅰ-Ⅻⅰ-ⅻ]", ".")
def numeral_sign(match: Match) -> Reading:
    return numbers.cardinal(int(unicodedata.numeric(match[0])))
