"""Reads a pronunciation that a caller wrote in ARPAbet or IPA."""

import re
import unicodedata

from melserve.models.text.en.arpabet import FROM_IPA, PHONES, Phones, is_vowel, with_one_main_stress
from melserve.models.text.notices import quote

_VOWELS = {phone[:-1] for phone in PHONES if is_vowel(phone)}
# The dictionary's symbols, then those of other American and British transcriptions.
_IPA = {
    ipa.replace("\u0361", ""): phone.removesuffix("0")
    for ipa, phone in FROM_IPA.items()
    if phone[-1] not in "12"
} | {
    "g": "G", "r": "R", "ɾ": "T", "ʔ": "T", "ɫ": "L", "x": "K", "ʍ": "W", "ʧ": "CH", "ʤ": "JH",
    "a": "AA", "ɒ": "AA", "ɐ": "AH", "e": "EH", "o": "OW", "ᵻ": "IH", "ɨ": "IH", "ɝ": "ER",
    "ɜ": "ER", "ɜr": "ER", "ɜɹ": "ER", "ər": "ER", "əɹ": "ER", "əʊ": "OW", "ai": "AY", "au": "AW",
    "ei": "EY", "ou": "OW", "ɔi": "OY", "l̩": "AH L", "m̩": "AH M", "n̩": "AH N",
}  # fmt: skip
_X_SAMPA = str.maketrans('"%@{3AEIOQUVDNSTZ4?5=', "ˈˌəæɜɑɛɪɔɒʊʌðŋʃθʒɾʔɫ\u0329")
_STRESSES = {"ˈ": "1", "'": "1", "ˌ": "2"}
_UNSOUNDED = re.compile("[ːˑ:\u0361\u035c\u032f\u0303ʰ‿]")
_IPA_SYMBOL = re.compile("|".join(sorted(_IPA, key=len, reverse=True)) + r"|[^\s.-]")
_ONLY_IN_IPA = re.compile("[\u0250-\u02bb\u02bd-\u02ffæðŋθ]")


def parse_notation(written: str) -> Phones | None:
    """None for a respelling. Raises ValueError, with the cause, for a faulty notation."""
    if written[0] + written[-1] == "//" or _ONLY_IN_IPA.search(written):
        return parse_ipa(written)
    tokens = written.split()
    has_stress = any(token[:-1].upper() in _VOWELS and token[-1].isdigit() for token in tokens)
    is_bare = len(tokens) > 1 and not _VOWELS.isdisjoint(tokens)
    if written[0] + written[-1] in ("{}", "[]") or has_stress:
        return parse_arpabet(written)
    if is_bare and all(token in _VOWELS or token in PHONES for token in tokens):
        return parse_arpabet(written)
    return None


def parse_arpabet(written: str) -> Phones:
    tokens = written.strip("{}[] ").upper().split()
    phones = tuple(token + "0" if token in _VOWELS else token for token in tokens)
    for phone in phones:
        if phone not in PHONES:
            raise ValueError(f"{quote(phone)} is not an ARPAbet phone; write as in 'HH AH0 L OW1'")
    return _finished(phones, is_stressed=any(map(is_vowel, tokens)))


def parse_ipa(written: str) -> Phones:
    bare = _UNSOUNDED.sub("", unicodedata.normalize("NFD", written.strip("/[] ")))
    phones, stress = [], "0"
    for symbol in _IPA_SYMBOL.findall(bare):
        if symbol in _STRESSES:
            stress = _STRESSES[symbol]
            continue
        if symbol not in _IPA:
            raise ValueError(f"{quote(symbol)} is not an IPA symbol of English")
        for phone in _IPA[symbol].split():
            if phone in _VOWELS:
                phone, stress = phone + stress, "0"
            phones.append(phone)
    return _finished(tuple(phones), is_stressed=not _STRESSES.keys().isdisjoint(bare))


def parse_x_sampa(written: str) -> Phones:
    return parse_ipa(re.sub(r"[@3]`", "ɚ", written).replace("\\", "").translate(_X_SAMPA))


def parse_sapi(written: str) -> Phones:
    """Microsoft's phones, in which a stress follows its vowel or its syllable: "h eh - l ow 1"."""
    phones: list[str] = []
    for token in re.findall(r"[A-Z]+|[12]", written.upper()):
        vowels = [place for place, phone in enumerate(phones) if phone in _VOWELS]
        if token.isdigit() and vowels:
            phones[vowels[-1]] += token
        else:
            phones.append({"AX": "AH", "H": "HH"}.get(token, token))
    return parse_arpabet(" ".join(phones))


def _finished(phones: Phones, is_stressed: bool) -> Phones:
    if not phones:
        raise ValueError("the pronunciation is empty")
    return phones if is_stressed else with_one_main_stress(phones)
