"""Which English questions end on a rise, and on which word that begins."""

from collections.abc import Iterator, Sequence

from melserve.models.text.tables import word_set
from melserve.models.text.words import Word

_ASKING_WORDS = word_set("how what when where which who whom whose why")
_AUXILIARIES = word_set("""
    ain am are aren can cannot could couldn did didn do does doesn don had hadn has hasn have haven
    is isn may might must mustn shall should shouldn was wasn were weren will won would wouldn
""")
_OPENERS = word_set("and but now oh okay so then well")
# They lean on the word ahead of them, which carries the accent.
_UNACCENTED = word_set("""
    about at for her here him in it me now of on one please that them there this to us with yet you
""")


def _stem(word: Word) -> str:
    return word.text.lower().partition("'")[0]


def _clause_openings(words: Sequence[Word]) -> Iterator[Word]:
    is_open = True
    for word in words:
        if is_open and _stem(word) not in _OPENERS:
            is_open = False
            yield word
        is_open = is_open or bool(word.punctuation)


def _offers_a_choice(words: Sequence[Word]) -> bool:
    """As in "Tea or coffee?", which ends on a fall; "a day or two" offers none."""
    pairs = zip(words, words[1:], strict=False)  # noqa: RUF007
    vague = ("anything", "more", "so", "something", "two")
    return any(_stem(word) == "or" and _stem(after) not in vague for word, after in pairs)


def asks_yes_or_no(words: Sequence[Word]) -> bool:
    if not words or words[-1].punctuation != "?" or _offers_a_choice(words):
        return False
    first, *_ = openings = [*_clause_openings(words)] or [words[0]]
    if _stem(first) in _ASKING_WORDS and first.punctuation:  # Where, if I may ask, did you go?
        return False
    if any(_stem(word) in _AUXILIARIES for word in openings):
        return True
    return not any(_stem(word) in _ASKING_WORDS for word in words)


def last_accented(words: Sequence[Word]) -> int:
    """The index of the word that the rise starts on: one of the last three."""
    index = len(words) - 1
    while index > max(0, len(words) - 3) and _stem(words[index]) in _UNACCENTED:
        if words[index - 1].punctuation:
            break
        index -= 1
    return index
