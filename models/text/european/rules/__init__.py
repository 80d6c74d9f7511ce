"""How written forms are read. At each position, the first rule that gives a reading wins."""

from collections.abc import Callable

from melserve.models.text import markdown
from melserve.models.text.european.grammar import Grammar
from melserve.models.text.european.rules import amounts, dates, numerals, signs, words
from melserve.models.text.punctuation import without_punctuation
from melserve.models.text.scanner import Scanner


def _unvoiced(written: str, reading: str) -> str:
    """Each rule here reads all that it matches, or nothing."""
    return "" if reading else without_punctuation(written)


def scanners(grammar: Grammar, is_word: Callable[[str], bool]) -> tuple[Scanner, Scanner]:
    """For plain text, and for Markdown."""
    first = [*words.addresses(grammar, is_word), *dates.rules(grammar), *grammar.own_rules()]
    rest = [
        *numerals.codes(grammar),
        *numerals.rules(grammar),
        *amounts.rules(grammar),
        *words.rules(grammar, is_word),
        *signs.rules(grammar),
    ]
    layout = [
        markdown.line_break(grammar.function_words),
        markdown.block_marker(*grammar.facts.words.done),
        markdown.item_number(grammar.cardinal),
        markdown.fence,
        markdown.table_rule,
        markdown.link_target,
        markdown.escape,
    ]
    # A line may begin with a date or an ordinal, which looks like a list's number.
    return Scanner([*first, *rest], _unvoiced), Scanner([*first, *layout, *rest], _unvoiced)
