"""For a voice whose front end melserve lacks."""

from melserve.models.errors import InputError
from melserve.models.text.language import Language, Portion
from melserve.models.text.words import Gap, Word


class SymbolsOnly(Language):
    def scan(self, portion: Portion, warnings: list[str]) -> tuple[list[Word | Gap], int]:
        raise InputError(
            "This voice cannot read text, because melserve lacks the front end that it was "
            "trained with. Send its symbols in the field phonemes; /voices lists them."
        )
