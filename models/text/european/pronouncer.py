"""A word's phones: from our own list, the dictionary, known parts, or else its spelling."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from anyascii import anyascii

from melserve.models.text import ipa
from melserve.models.text.european.dictionary import Dictionary
from melserve.models.text.european.facts import data_file, read_facts
from melserve.models.text.tables import read_rows
from melserve.models.text.words import Phones

_SHORTEST_PART = 4  # letters; most shorter ones that the dictionary finds in a word are chance
_VOWEL = rf"([ˈˌ]?)[{ipa.VOWEL_LETTERS}]ː?"


class Pronouncer:
    def __init__(self, code: str) -> None:
        self._facts = sounds = read_facts(code).sounds
        self._dictionary = Dictionary(code)
        self._own = {row[0]: row[1] for row in read_rows(data_file(code, "words.tsv"))}
        self.inventory = sounds.inventory()
        self._rewrites = [
            (re.compile(old.replace("V", f"[{ipa.VOWEL_LETTERS}]")), new)
            for old, new in sounds.rewrites
        ]
        self.lookup = lru_cache(maxsize=4096)(self._lookup)
        self.sounds = lru_cache(maxsize=8192)(self._sounds)

    def letter(self, letter: str) -> Phones:
        names, lower = self._facts.letters, letter.lower()
        return self.inventory.parse(names.get(lower) or names.get(anyascii(lower)[:1], ""))

    def _corrected(self, word: str, written: str) -> Phones:
        written = _with_last_sound(word, written, self._facts.final_sounds)
        for pattern, new in self._rewrites:
            written = pattern.sub(new, written)
        for stem, right in self._facts.stems.items():
            if stem in word:  # its consonants show where it is, and its vowel keeps its stress
                head, _, tail = re.split(_VOWEL, right, maxsplit=1)
                new = rf"{head}\1{right[len(head) :]}"
                written = re.sub(head + _VOWEL + tail, new, written, count=1)
        return self.inventory.parse(written)

    def _lookup(self, word: str) -> Phones | None:
        if own := self._own.get(word) or self._own_with_ending(word):
            return self.inventory.parse(own)
        listed = self._dictionary.lookup(word)
        return self._corrected(word, listed) if listed else None

    def _own_with_ending(self, word: str) -> str | None:
        for ending, sound in self._facts.endings.items():
            stem = word.removesuffix(ending)
            if len(stem) >= _SHORTEST_PART and (own := self._own.get(stem)):
                return self._joined(stem, own, sound)
        return None

    def _joined(self, stem: str, written: str, ending: str) -> str:
        """The IPA of a stem with that of an ending, ahead of which its last sound may change."""
        changes = self._facts.before_vowel if ipa.is_vowel(ending[:1]) else []
        return _with_last_sound(stem, written, changes) + ending

    def _sounds(self, word: str) -> tuple[Phones, bool]:
        """Of a word in lower case, and whether they come from its spelling alone."""
        facts = self._facts
        if facts.number and re.fullmatch(facts.number, word) and word not in self._own:
            head, *rest = filter(None, re.split(facts.number_joint, word, maxsplit=1))
            if rest:
                return _stressed(self.sounds(head)[0]) + self.sounds(rest[0])[0], False
        if phones := self.lookup(word):
            return self._with_known_tail(word, phones), False
        if "-" in word:
            parts = [self.sounds(part) for part in word.split("-")]
            return tuple(phone for own, _ in parts for phone in own), any(own for _, own in parts)
        if phones := self._with_apostrophe(word) or self._derived(word):
            return phones, False
        plain = "".join(own if own in facts.alphabet else anyascii(own).lower() for own in word)
        if (plain := re.sub(r"[\W\d_]", "", plain)) != word:
            return self.sounds(plain) if plain else ((), False)
        for head, link, tail in self._cuts(word):
            if len(tail) > _SHORTEST_PART and not link and (last := self.lookup(tail)):
                return self._guessed(head) + ipa.weakened(last), True
        return self._guessed(word), True

    def _with_apostrophe(self, word: str) -> Phones | None:
        """As in "l'eau" and "geht's"."""
        head, _, tail = word.partition("'")
        if tail and (sound := self._own.get(f"{head}'")):
            return self.inventory.parse(sound) + self.sounds(tail)[0]
        if head and (sound := self._own.get(f"'{tail}")):
            return self.sounds(head)[0] + self.inventory.parse(sound)
        return None

    def _with_known_tail(self, word: str, phones: Phones) -> Phones:
        """The dictionary often misreads a compound's last part, which it has right by itself."""
        for head, link, tail in self._cuts(word) if word not in self._own else ():
            first, last = self.lookup(head), len(tail) > _SHORTEST_PART and self.lookup(tail)
            if first and last and any(ipa.MAIN in phone for phone in first):
                start = (*first, *self.inventory.parse(link))
                if head in self._own or _unweakened(phones[: len(start)]) == _unweakened(start):
                    return start + ipa.weakened(last)
        return phones

    def _cuts(self, word: str) -> Iterator[tuple[str, str, str]]:
        """A compound's first part, the sound that links it, and the rest, the longest first."""
        for cut in range(_SHORTEST_PART, len(word) - 2) if self._facts.links else ():
            head, tail = word[:cut], word[cut:]
            if not re.fullmatch(self._facts.suffixes, tail):
                for link, sound in self._facts.links.items():
                    if head.endswith(link) and cut - len(link) >= _SHORTEST_PART:
                        yield head.removesuffix(link), sound, tail

    def _inflected(self, word: str) -> Phones | None:
        if phones := self.lookup(word):
            return phones
        for ending, sound in self._facts.endings.items():
            stem = word.removesuffix(ending)
            if len(stem) >= _SHORTEST_PART and (phones := self.lookup(stem)):
                return self.inventory.parse(self._joined(stem, "".join(phones), sound))
        return None

    def _derived(self, word: str, depth: int = 3) -> Phones | None:
        """A known word with an ending, or a compound of as few known words as possible."""
        if phones := self._inflected(word):
            return phones
        for prefix, sound in self._facts.prefixes.items():
            rest = word.removeprefix(prefix)
            if _SHORTEST_PART <= len(rest) < len(word) and (phones := self._inflected(rest)):
                return self.inventory.parse(sound) + _stressed(phones)
        heads = [(first, *cut[1:]) for cut in self._cuts(word) if (first := self._part(cut[0]))]
        heads += [
            (first, "", word[3:]) for short in self._facts.short_parts.split()
            if word.startswith(short) and (first := self.lookup(short))
        ]  # fmt: skip
        for further in range(depth):
            for first, link, tail in heads:
                is_part = len(tail) >= _SHORTEST_PART or tail in self._facts.short_parts.split()
                if is_part and (last := self._derived(tail, further)):
                    return _stressed(first) + self.inventory.parse(link) + ipa.weakened(last)
        return None

    def _part(self, head: str) -> Phones | None:
        """A compound may begin with a word that has lost its last letter: "Schul", "Grenz"."""
        if phones := self.lookup(head):
            return phones
        whole = self.lookup(head + "e")
        return whole[:-1] if whole and whole[-1] == "ə" else None

    def _guessed(self, word: str) -> Phones:
        phones = self._corrected(word, self._dictionary.guess(word))
        if not any(map(ipa.is_vowel, phones)):
            return tuple(phone for letter in word for phone in self.letter(letter))
        return self.with_main_stress(phones)

    def with_main_stress(self, phones: Phones) -> Phones:
        """Exactly one: of several, or of none, the one where the language most often has it."""
        place = self._facts.usual_stress
        if main := [at for at, phone in enumerate(phones) if ipa.MAIN in phone]:
            place = min(place, 0) and -1
        full = [at for at, own in enumerate(phones) if ipa.is_vowel(own) and ipa.bare(own) != "ə"]
        if not (vowels := main or full):
            return phones
        at, weak = vowels[max(place, -len(vowels))], ipa.weakened(phones)
        return (*weak[:at], ipa.MAIN + ipa.bare(weak[at]), *weak[at + 1 :])


@cache
def pronouncer(code: str) -> Pronouncer:
    return Pronouncer(code)


def _with_last_sound(word: str, written: str, changes: list[tuple[str, str, str]]) -> str:
    for spelling, old, new in changes:
        if written.endswith(old) and re.search(f"{spelling}$", word):
            return written.removesuffix(old) + new
    return written


def _unweakened(phones: Phones) -> Phones:
    return tuple(phone.lstrip(ipa.SECONDARY) for phone in phones)


def _stressed(phones: Phones) -> Phones:
    """A compound's first part has the main stress, even if by itself it has none."""
    first = next((at for at, phone in enumerate(phones) if ipa.is_vowel(phone)), None)
    if first is None or any(ipa.MAIN in phone for phone in phones):
        return phones
    return (*phones[:first], ipa.MAIN + ipa.bare(phones[first]), *phones[first + 1 :])
