"""French behind the interface of a language, with the liaisons that are always made."""

from itertools import pairwise

from melserve.models.text import ipa
from melserve.models.text.european.grammar import Grammar
from melserve.models.text.european.language import EuropeanLanguage
from melserve.models.text.tables import word_set
from melserve.models.text.words import Word

_LIAISONS = {
    word: sound
    for sound, words in {
        "z": "aux ces cents chez dans des deux dix elles ils les leurs mes nos nous plus quelques "
        "sans ses six sous tes très trois vingts vos vous",
        "n": "aucun bien d'un en mon on qu'on qu'un son ton un",
        "t": "c'est cent dont est grand n'est petit quand sont tout vingt",
    }.items()
    for word in words.split()
}
# Besides an "h" that is aspirated, these begin as if with a consonant.
_NO_LIAISON = word_set("à et huit huitième onze onzième ou oui yaourt")
_ASPIRATED = (
    "hach",
    "hai",
    "hal",
    "hamb",
    "han",
    "har",
    "has",
    "hau",
    "héros",
    "hib",
    "hol",
    "hon",
    "hors",
)
_UNITS = word_set("deux et trois quatre cinq six sept huit neuf")
_AFTER_NUMBER = word_set("à au de du et ou virgule")


class FrenchGrammar(Grammar):
    def of(self, noun: str) -> str:
        return f"d'{noun}" if noun[0] in "aeiouéh" else f"de {noun}"

    def telephone(self, group: str) -> str:
        return self.number(group) if len(group) <= 2 else self.digits(group)


class French(EuropeanLanguage):
    code, grammar = "fr", FrenchGrammar

    def pronounce(self, words: list[Word], warnings: list[str]) -> list[Word]:
        words = super().pronounce(words, warnings)
        for place, (word, following) in enumerate(pairwise(words)):
            if word.phones and following.phones and not (word.punctuation or word.phones_given):
                previous = words[place - 1].text.lower() if place else ""
                word.phones = _linked(previous, word, following)
        return words


def _linked(previous: str, word: Word, following: Word) -> tuple[str, ...]:
    text, next_text, phones = word.text.lower(), following.text.lower(), word.phones or ()
    first = (following.phones or ("",))[0]
    is_aspirated = next_text.startswith(_ASPIRATED) and not next_text.startswith(("honn", "harm"))
    links = (ipa.is_vowel(first) or next_text in ("yeux", "oiseaux")) and not (
        is_aspirated or next_text in _NO_LIAISON
    )
    if text == "vingt" and next_text in _UNITS | {"un", "une"}:
        return phones if previous == "quatre" else (*phones, "t")
    if text in ("six", "dix", "huit"):
        if next_text in _AFTER_NUMBER or (text == "huit" and links):
            return phones
        is_voiced = links or (text == "dix" and next_text in ("huit", "neuf"))
        return (*phones[:-1], "z") if is_voiced else phones[:-1]
    if text == "neuf" and next_text in ("ans", "heures"):
        return (*phones[:-1], "v")
    if links and text in _LIAISONS and (text, next_text[:2]) != ("cent", "un"):
        return (*phones, _LIAISONS[text])
    return phones
