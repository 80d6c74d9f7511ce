"""The ARPAbet phone set, and the way to it from the dictionary's IPA."""

from melserve.models.text.words import Phones as Phones

_VOWELS = {
    "ɑ": "AA", "æ": "AE", "ʌ": "AH", "ə": "AH", "ɔ": "AO", "aʊ": "AW", "aɪ": "AY", "ɛ": "EH",
    "ɚ": "ER", "eɪ": "EY", "ɪ": "IH", "i": "IY", "oʊ": "OW", "ɔɪ": "OY", "ʊ": "UH", "u": "UW",
}  # fmt: skip
_CONSONANTS = {
    "b": "B", "t͡ʃ": "CH", "d": "D", "ð": "DH", "f": "F", "ɡ": "G", "h": "HH", "d͡ʒ": "JH",
    "k": "K", "l": "L", "m": "M", "n": "N", "ŋ": "NG", "p": "P", "ɹ": "R", "s": "S", "ʃ": "SH",
    "t": "T", "θ": "TH", "v": "V", "w": "W", "j": "Y", "z": "Z", "ʒ": "ZH",
}  # fmt: skip
_STRESSES = {"": "0", "ˈ": "1", "ˌ": "2"}

FROM_IPA = _CONSONANTS | {
    mark + vowel: name + digit
    for vowel, name in _VOWELS.items()
    for mark, digit in _STRESSES.items()
}
PHONES = tuple(sorted(set(FROM_IPA.values())))


def is_vowel(phone: str) -> bool:
    return phone[-1].isdigit()


def from_dictionary_ipa(ipa: str) -> Phones:
    """From the dictionary's own form: phones apart, with the stress on the vowel."""
    return tuple(FROM_IPA[phone] for phone in ipa.split())


def with_one_main_stress(phones: Phones) -> Phones:
    """Keeps the last main stress; with none, stresses the first vowel that can bear it."""
    vowels = [index for index, phone in enumerate(phones) if is_vowel(phone)]
    if not vowels:
        return phones
    main = [index for index in vowels if phones[index][-1] == "1"]
    candidates = (
        main[-1:]
        or [index for index in vowels if phones[index][-1] == "2"]
        or [index for index in vowels if phones[index] != "AH0"]
        or vowels
    )
    stressed = list(without_main_stress(phones))
    stressed[candidates[0]] = phones[candidates[0]][:-1] + "1"
    return tuple(stressed)


def without_main_stress(phones: Phones) -> Phones:
    return tuple(phone.replace("1", "2") for phone in phones)
