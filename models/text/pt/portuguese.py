"""Portuguese behind the interface of a language."""

from melserve.models.text.european.language import EuropeanLanguage


class Portuguese(EuropeanLanguage):
    code = "pt"
