"""What a language's `facts.toml` holds. A list of words is one string, with blanks between them."""

import tomllib
from functools import cache
from pathlib import Path

from pydantic import Field

from melserve.models.config import Config
from melserve.models.text.ipa import Inventory


class Sounds(Config):
    alphabet: str  # in lower case; any other letter loses its accent
    vowels: str
    consonants: str
    variants: dict[str, str] = Field(default_factory=dict)  # other ways to write them in IPA
    letters: dict[str, str]  # each letter's name
    usual_stress: int  # the index of the vowel that bears it
    # Patterns that correct the dictionary's IPA, in which V is any vowel, and their replacements.
    rewrites: list[tuple[str, str]] = Field(default_factory=list)
    stems: dict[str, str] = Field(default_factory=dict)  # whose one vowel the dictionary gets wrong
    endings: dict[str, str] = Field(default_factory=dict)  # that a known word may take
    # Each has how a word ends in letters, its last sound, and what that sound should be: always,
    # or ahead of an ending's vowel.
    final_sounds: list[tuple[str, str, str]] = Field(default_factory=list)
    before_vowel: list[tuple[str, str, str]] = Field(default_factory=list)
    prefixes: dict[str, str] = Field(default_factory=dict)  # that take no stress
    # For languages that write compounds as one word.
    links: dict[str, str] = Field(default_factory=dict)  # what may stand between two parts
    short_parts: str = ""  # those of three letters
    suffixes: str = ""  # a pattern for what looks like a last part, and is none
    number: str = ""  # a pattern for a long number in words
    number_joint: str = ""  # and for the places between its parts

    def inventory(self) -> Inventory:
        return Inventory(self.vowels, self.consonants, self.variants)


class Words(Config):
    conjunctions: str
    prepositions: str
    determiners: str
    asking: str  # they open a question that is not answered by yes or no
    alternative: str  # "or"
    unaccented: str  # at a question's end, they leave the rise to the word ahead of them
    labels: str  # a number after one of them names a thing, and counts none
    openers: str = ""  # where nouns have capitals too, the words that show a sentence's start
    done: tuple[str, str]  # a ticked box in Markdown, and an empty one
    beep: str
    one_letter: str = ""  # words that are no letter's name
    spelled: str  # initialisms that could be taken for words


Noun = tuple[str, str]  # its singular and its plural


class Numbers(Config):
    """A key's forms are separated by blanks. One that ends in a dot may be written without it."""

    minus: str
    to: str  # in a range
    against: str  # in a score
    by: str  # in "3 x 4"
    times: str  # in "3x"
    per: str
    conjunction: str
    of: str = ""  # between millions and what they count
    feminine: str = "(?!)"  # a pattern for such nouns
    counted: str  # a pattern for a word that a number above one may count
    has_year_form: bool = False  # whether 1984 is said in hundreds
    year_cues: str = ""  # words that come ahead of a year
    code_cues: str  # a pattern for words that come ahead of digits that are said one by one
    ordinals: dict[str, str] = Field(default_factory=dict)  # each suffix, with its CLDR rule set
    regnal: tuple[str, str] = ("{}", "{}")  # for a king and a queen; {} is the ordinal
    last_regnal_ordinal: int = 99  # higher ones are cardinals
    queens: str = ""
    century: str = ""  # where it follows a Roman numeral that is an ordinal
    half: tuple[str, str]  # ahead of a masculine noun, and of a feminine one
    fractions: dict[int, Noun]  # the parts that are not named by their ordinal
    and_a_half: str
    day_and_month: str = "{day} {month}"
    date: str = "{day_and_month} {year}"
    first_day: str = ""  # where the first of a month is not said as "one"
    clock: tuple[str, str]  # on the hour and past it, with {hours}, {unit} and {minutes}
    hour: Noun
    clock_words: str  # a pattern for what may follow a time
    clock_cues: str  # words that come ahead of one
    money: str = "{whole} {cents}"  # it may also have {cent}
    not_unit: str = "(?!)"  # a pattern for a word that is written like a unit
    scales: dict[str, Noun]  # millions and above
    thousand: str
    currencies: dict[str, tuple[str, str, str, str]]  # the noun, and that of its hundredth part
    units: dict[str, str | Noun] = Field(default_factory=dict)  # a CLDR unit, or a noun


class Abbreviations(Config):
    """A key's forms are separated by "|". A blank after a dot may be left out."""

    titles: dict[str, str]  # never at a sentence's end
    before_number: dict[str, str]
    others: dict[str, str]


class Facts(Config):
    sample: str  # a sentence in IPA, with most of the sounds
    signs: dict[str, str]
    numbers: Numbers
    abbreviations: Abbreviations
    words: Words
    sounds: Sounds


def data_file(code: str, name: str) -> Path:
    return Path(__file__).parents[1] / code / name


@cache
def read_facts(code: str) -> Facts:
    return Facts.model_validate(tomllib.loads(data_file(code, "facts.toml").read_text("utf-8")))
