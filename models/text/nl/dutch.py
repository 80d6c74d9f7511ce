"""Dutch behind the interface of a language."""

import re

from melserve.models.text.european.facts import Noun
from melserve.models.text.european.grammar import Grammar
from melserve.models.text.european.language import EuropeanLanguage
from melserve.models.text.rule import Match, Reading, Rule, rule


class DutchGrammar(Grammar):
    def cardinal(self, number: int) -> str:
        """Without its accents, "één" is the article. Up to 9,999 it counts in hundreds."""
        if 1100 <= number < 10_000 and number // 100 % 10:
            hundreds, rest = divmod(number, 100)
            return f"{self.cardinal(hundreds)}honderd{self.cardinal(rest) if rest else ''}"
        return re.sub(r"een\b", "één", self.spell_out(number))

    def count(self, number: int, noun: str, before: str = "") -> str:
        return self.cardinal(number)

    def ordinal(self, number: int, noun: str = "", before: str = "") -> str:
        return self.spell_out(number, "ordinal")

    def part(self, denominator: int) -> Noun:
        return self.ordinal(denominator), self.ordinal(denominator)

    def own_rules(self) -> list[Rule]:
        @rule("['’]", r"(?<!\w)['’]([nst])(?=[ -]\w)")
        def short_word(match: Match) -> Reading:
            """As in "'s avonds"."""
            return f"'{match[1]}"

        return [short_word]


class Dutch(EuropeanLanguage):
    code, grammar = "nl", DutchGrammar
