"""Italian behind the interface of a language."""

from melserve.models.text.european.facts import Noun
from melserve.models.text.european.grammar import Grammar
from melserve.models.text.european.language import EuropeanLanguage


class ItalianGrammar(Grammar):
    def count(self, number: int, noun: str, before: str = "") -> str:
        """Only one agrees with its noun: "una casa", but "ventuno case"."""
        return super().count(number, noun) if number == 1 else self.cardinal(number)

    def part(self, denominator: int) -> Noun:
        return self.ordinal(denominator), self.spell_out(denominator, "ordinal-masculine-plural")


class Italian(EuropeanLanguage):
    code, grammar = "it", ItalianGrammar
