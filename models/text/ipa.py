"""Phones in IPA. A stress mark is part of the symbol of its vowel."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from melserve.models.text.notices import quote
from melserve.models.text.rule import any_of
from melserve.models.text.words import Phones

MAIN, SECONDARY = "ˈ", "ˌ"
VOWEL_LETTERS = "aɑɐɒæeɛəɜɚɝiɪɨoɔøœɵuʊʌyʏ"
# Each letter, followed by those that can stand for it, the nearest first.
_NEAREST = {
    letters[0]: letters
    for letters in re.findall(
        r"\S+",
        """
        aɑɐ ɑaɐ ɐʌəa ɒɔoɑ æɛea eɛi ɛe əʌɐɨe ɜœøəɛe ɚɐɜəe ɝœøɚe iɪ ɪi ɨɪəi oɔ ɔo øœɚɵe œøɚɵɛe ɵʏœʊu
        uʊ ʊu ʌɐaɑ yʏui ʏyɵʊɪi βbv cktʃ çxʃ ðdz ɡgɣk gɡ ɣɡx ɦh hx jʝi ʝj ɫl ʎlj ɱm ɲn ŋn rʁɾɹ ɾrɹʁ
        ɹɾrʁ ʁʀrɹɾ ʀʁrɹ θsf ʋvw vʋβb wʋuv xχhʁk χxʁhk zs ʃs ʒʃz
        """,
    )
}
_SILENT = re.compile(r"[\s.\-ːˑ:ʰʲʔ‿|\u0300-\u036f]")
_JOINERS = re.compile("[\u0361\u035c]")
_LIGATURES = str.maketrans({"ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "'": MAIN, ":": "ː"})
_X_SAMPA = str.maketrans(
    '"%@{23469AEIOQUVYBCDGHJLNRSTXZ?=~&1', "ˈˌəæøɜɾɐœɑɛɪɔɒʊʌʏβçðɣɥɲʎŋʁʃθχʒʔ\u0329\u0303œɨ"
)


def bare(phone: str) -> str:
    return phone.lstrip(MAIN + SECONDARY)


def is_vowel(phone: str) -> bool:
    """One that makes a syllable: the "ɐ̯" of German's "wir" does not."""
    sound = bare(phone)
    return bool(sound) and sound[0] in VOWEL_LETTERS and sound[1:] != "\u032f"


def weakened(phones: Phones) -> Phones:
    return tuple(phone.replace(MAIN, SECONDARY) for phone in phones)


def from_x_sampa(written: str) -> str:
    return re.sub(r"_\^|\\", "", written).translate(_X_SAMPA)


def nearest(phone: str, known: Iterable[str]) -> str | None:
    """The known phone that sounds most like it."""
    sound, stress = bare(phone), phone[: len(phone) - len(bare(phone))]
    letters = _NEAREST.get(sound[:1], sound[:1])

    def distance(other: str) -> tuple[bool, int, bool, int, bool]:
        own = bare(other)
        is_glide = len(own.rstrip("ː")) > 1 and own != sound
        return is_glide, letters.index(own[0]), own != sound, len(own), other != stress + own

    alike = [other for other in known if bare(other)[:1] in tuple(letters)]
    return phone if phone in alike else min(alike, key=distance, default=None)


class Inventory:
    """The sounds of one language."""

    def __init__(self, vowels: str, consonants: str, variants: Mapping[str, str]) -> None:
        vowels = _decomposed(vowels)
        self._sounds = (*vowels.split(), *consonants.split())
        stressed = (mark + vowel for vowel in vowels.split() for mark in ("", MAIN, SECONDARY))
        self.symbols = (*stressed, *consonants.split())
        self._spellings = {
            _decomposed(written): tuple(sounds.split())
            for written, sounds in ({sound: sound for sound in self._sounds} | {**variants}).items()
        }
        self._symbol = re.compile(rf"{any_of(self._spellings)}|.", re.DOTALL)

    def parse(self, written: str, strict: bool = False) -> Phones:
        """A foreign sound becomes the nearest of ours. With none near, it is left out, or, if
        `strict`, raises ValueError."""
        phones, stress = [], ""
        for symbol in self._symbol.findall(_decomposed(written.strip("/[] "))):
            if symbol in (MAIN, SECONDARY):
                stress = symbol
            elif symbol in self._spellings or not _SILENT.match(symbol):
                sounds = self._spellings.get(symbol) or (nearest(symbol, self._sounds) or "",)
                if strict and not sounds[0]:
                    raise ValueError(f"{quote(symbol)} is not an IPA symbol of this language")
                for sound in filter(None, sounds):
                    phones.append(stress + sound if is_vowel(sound) else sound)
                    stress = "" if is_vowel(sound) else stress
        return tuple(phones)


def _decomposed(written: str) -> str:
    apart = unicodedata.normalize("NFD", _JOINERS.sub("", written)).translate(_LIGATURES)
    return apart.replace("c\u0327", "ç")
