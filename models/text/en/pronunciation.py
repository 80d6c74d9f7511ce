"""Gives each word its sounds."""

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from string import ascii_uppercase

from anyascii import anyascii

from melserve.models.text.en.arpabet import Phones
from melserve.models.text.en.derivation import derive, with_s
from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.en.homographs import homographs
from melserve.models.text.en.letter_to_sound import letter_to_sound
from melserve.models.text.en.tables import read_table
from melserve.models.text.notices import warn_guessed
from melserve.models.text.words import Word

_NAMES = (
    "ay,bee,see,dee,ee,eff,gee,aitch,eye,jay,kay,el,em,en,oh,pee,cue,ar,ess,tee,you,vee,double you,"
    "ex,why,zee"
)
_PHRASES = {phrase: sounds for phrase, *sounds in read_table("phrases")}
_LETTER_NAMES = dict(zip(ascii_uppercase, _NAMES.split(","), strict=True))


def pronounce(words: list[Word], warnings: list[str]) -> None:
    """For a voice that reads phonemes."""
    for pair in pairwise(words):
        phrase = not pair[0].punctuation and _PHRASES.get(f"{pair[0].text} {pair[1].text}".lower())
        for word, phones in zip(pair, phrase or (), strict=False):
            word.phones = word.phones or tuple(phones.split())
    for index, word in enumerate(words):
        word.phones = word.phones or homographs().choose(words, index)
        if word.phones:
            continue
        if word.is_letter:
            sounds = _letter(word.text[0].lower())
            word.phones = with_s(sounds) if word.text[1:] else sounds
        else:
            word.phones, is_guess = _sounds(word.text.lower())
            if is_guess:
                warn_guessed(warnings, word.text.lower())


def written_as_said(word: Word) -> list[Word]:
    """For a voice that reads characters, which would take a letter for a word."""
    if not word.is_letter:
        word.text = anyascii(word.text)
        return [word]
    *head, last = (_LETTER_NAMES[word.text[0]] + word.text[1:]).split()
    return [
        *(replace(word, text=text, punctuation="", is_letter=False) for text in head),
        replace(word, text=last, is_letter=False),
    ]


@lru_cache(maxsize=16384)
def _sounds(word: str) -> tuple[Phones, bool]:
    """The phones, and whether they come from the spelling alone."""
    if phones := dictionary().lookup(word):
        return phones, False
    if word.endswith("'s"):
        phones, is_guess = _sounds(word[:-2])
        return phones and with_s(phones), is_guess
    if phones := derive(word):
        return phones, False
    spelled = (phone for letter in word for phone in _letter(letter))
    return letter_to_sound().guess(word) or tuple(spelled), True


def _letter(letter: str) -> Phones:
    return ("EY1",) if letter == "a" else dictionary().lookup(letter) or ()
