"""Coqui's Japanese: UniDic's readings in Latin letters, with : for length, N for ン, q for ッ."""

import re
import unicodedata
from collections.abc import Iterator
from string import ascii_lowercase
from threading import Lock

import fugashi
import jaconv
import unidic_lite

from melserve.models.text.imported.numerals import in_numerals
from melserve.models.text.imported.unspaced import Segment, Unspaced
from melserve.models.text.tokens import TextConfig

_ROWS = {
    "": "アイウエオ", "k": "カキクケコ", "g": "ガギグゲゴ", "s": "サシスセソ", "z": "ザジズゼゾ",
    "t": "タチツテト", "d": "ダヂヅデド", "n": "ナニヌネノ", "h": "ハヒフヘホ", "b": "バビブベボ",
    "p": "パピプペポ", "m": "マミムメモ", "r": "ラリルレロ",
}  # fmt: skip
_KANA = {
    kana: consonant + vowel
    for consonant, row in _ROWS.items()
    for kana, vowel in zip(row, "aiueo", strict=True)
} | {
    "シ": "shi", "ジ": "ji", "チ": "chi", "ヂ": "ji", "ツ": "tsu", "ヅ": "zu", "フ": "fu",
    "ヴ": "bu", "ヤ": "ya", "ユ": "yu", "ヨ": "yo", "ワ": "wa", "ヮ": "wa", "ヰ": "i", "ヱ": "e",
    "ヲ": "o", "ン": "N", "ッ": "q", "ー": ":",
}  # fmt: skip
_SMALL = dict(zip("ァィゥェォャュョ", ("a", "i", "u", "e", "o", "ya", "yu", "yo"), strict=True))
_MORA = re.compile(f"([{''.join(_KANA)}]?)([{''.join(_SMALL)}]?)")
_PUNCTUATION = {"、": ",", "・": ",", ",": ",", "。": ".", ".": ".", "?": "?", "!": "!"}
_NAMES = (
    "エー ビー シー ディー イー エフ ジー エイチ アイ ジェー ケー エル エム エヌ オー ピー キュー "
    "アール エス ティー ユー ブイ ダブリュー エックス ワイ ゼット"
)
_LETTER_NAMES = str.maketrans(dict(zip(ascii_lowercase, _NAMES.split(), strict=True)))


def _mora(kana: str, small: str) -> str:
    full, ending = _KANA.get(kana, ""), _SMALL.get(small, "")
    if not ending or full[-1:] not in ("a", "i", "u", "e", "o"):
        return full + ending
    consonant, vowel = full[:-1], full[-1]
    if ending == vowel:
        return full + ":"
    if ending[0] == "y":
        consonant = {"f": "h", "ts": "ch"}.get(consonant, consonant)
        return consonant + (ending[1] if consonant in ("sh", "ch", "j") else ending)
    if not consonant:
        return ("w" if vowel == "u" and ending != "a" else vowel) + ending
    takes_any_vowel = kana in "シジチヂツフヴテデトドスズ"
    return (consonant if takes_any_vowel else full) + ending


def romanise(katakana: str) -> str:
    return re.sub(":+", ":", "".join(_mora(*found) for found in _MORA.findall(katakana)))


class Romaji(Unspaced):
    sample = "今日はとても良い天気なので、公園へ散歩に行きましょう。"

    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        folder = unidic_lite.DICDIR
        self._tagger = fugashi.Tagger(f'-d "{folder}" -r "{folder}/mecabrc"')
        self._lock = Lock()  # each analysis overwrites the last one's words

    def load(self) -> None:
        self.normalise("1")  # reads the rules for numerals

    def normalise(self, unit: str) -> str:
        plain = unicodedata.normalize("NFKC", in_numerals(unit, "ja"))
        return plain.lower().translate(_LETTER_NAMES)

    def analyse(self, sentence: str) -> Iterator[Segment]:
        with self._lock:
            words = [(word.surface, word.feature.pron) for word in self._tagger(sentence)]
        for written, reading in words:
            if sounds := romanise(reading or "") or romanise(jaconv.hira2kata(written)):
                yield Segment(written, tuple(sounds))
            else:
                yield Segment(written, tuple(filter(None, map(_PUNCTUATION.get, written))), False)
