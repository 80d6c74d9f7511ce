"""German behind the interface of a language."""

from melserve.models.text.de.grammar import GermanGrammar
from melserve.models.text.european.language import EuropeanLanguage


class German(EuropeanLanguage):
    code, grammar = "de", GermanGrammar
