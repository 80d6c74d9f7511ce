"""Spanish behind the interface of a language."""

from melserve.models.text.european.grammar import Grammar
from melserve.models.text.european.language import EuropeanLanguage


class SpanishGrammar(Grammar):
    def decimal_name(self) -> str:
        return self.facts.signs[self.decimal_sign]


class Spanish(EuropeanLanguage):
    code, grammar = "es", SpanishGrammar
