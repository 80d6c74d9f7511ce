"""Chooses between the sounds of one spelling: by cue words, else by its part of speech."""

import re
from dataclasses import dataclass
from functools import cache
from math import log

from melserve.models.text.en.arpabet import Phones
from melserve.models.text.en.derivation import with_s
from melserve.models.text.en.dictionary import dictionary
from melserve.models.text.en.tables import read_table
from melserve.models.text.en.tagger import VerbTagger
from melserve.models.text.tables import word_set
from melserve.models.text.words import Word

_REACH = 12  # words on each side that count as context
_CLASSES = {
    "be": "am|is|are|was|were|be|been|being|i'm|[a-z]+'re|it's|he's|she's|isn't|wasn't",
    "modal": "can|cannot|could|may|might|must|shall|should|will|would|do|does|did|[a-z]+'ll|"
    "(?:ca|could|do|does|did|wo|would|should)n't",
    "adverb": "not|never|also|often|always|just|already|still|then|now|even|ever|first|[a-z]+ly",
    "number": "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]+teen|"
    "(?:twen|thir|for|fif|six|seven|eigh|nine)ty",
    "determiner": "a|an|the|its|his|their|our|my|your|every|another|no|any|whose|[a-z]+'s",
    "plural": "people|police|men|women|children|(?!this|his|its|[hw]?as|is|does)[a-z]+[^ 'suia]s",
    "preposition": "of|in|on|at|by|for|with|from|into|under|without|between|during|against",
}
# Patterns of grammar, with the log-odds that each adds for a verb.
_GRAMMAR = (
    (r"({modal})( (i|you|he|she|it|we|they))?( {adverb})? @(?!\^)", 4.0),
    (r"(i|we|they|he|she|you|who|please|let's)( {adverb})? @", 3.5),
    (r"({plural})( {adverb})? @(?!\^)", 2.5),
    (r"(able|order|used|[a-z]+(ing|ed)|how|tries|began|plans?|attempts?) to @(?!\^)", 1.5),
    (r"to @ [,.;]", -1.5),
    (r"(?!let's)({determiner}) @", -5.0),
    (r"({preposition}) @", -4.0),
    (r"({be}|very|more|most) @", -2.5),
    (r"to( {adverb})? @(?!\^)", 1.5),
    (r"(due|prior|according|led|leads?|leading|subject|related|addition|access|close) to @", -2.5),
    (
        r"@\^? (the|a|an|its|his|her|their|our|my|your|them|him|me|us|it|this|these|\w+sel(f|ves))",
        2.0,
    ),
    (r"@\^? (of|is|was|has|had|were|are)", -3.0),
    (r"\w+ @\^", -2.0),
)
# With an s, these have the verb's sound whatever they are.
_VERBS_IN_S = word_set("""
    animate appropriate approximate articulate close consummate converse deliberate diffuse
    elaborate frequent house mouth perfect produce progress refuse separate
""")
_PRIOR_WEIGHT = 0.7  # the tagger has seen the commoner words, so part of this is in its answer
_TAGGER_DOUBT = 0.01


@dataclass(frozen=True, slots=True)
class _NounOrVerb:
    noun: Phones
    verb: Phones
    verb_share: float


class Homographs:
    def __init__(self) -> None:
        self._tagger = VerbTagger()
        self._grammar = [(_compile(pattern), weight) for pattern, weight in _GRAMMAR]
        self._pairs = _read_pairs()
        self._senses: dict[str, list[tuple[re.Pattern[str], Phones]]] = {}
        for word, phones, pattern in read_table("senses"):
            self._senses.setdefault(word, []).append((_compile(pattern), tuple(phones.split())))

    def choose(self, words: list[Word], index: int) -> Phones | None:
        """None where the dictionary's first entry stands."""
        written = words[index].text
        senses, pair = self._senses.get(written.lower(), ()), self._pairs.get(written.lower())
        if not senses and not pair:
            return None
        left = _tokens(words[max(0, index - _REACH) : index])
        right = _tokens(words[index : index + _REACH + 1])
        target = "@^" if right[0].istitle() else "@"
        context = " ".join([*left, target, *right[1:], ""])
        for pattern, phones in senses:
            if pattern.search(context):
                return phones
        if not pair:
            return None
        near = " ".join([*left[-3:], target, *right[1:2], ""])
        odds = sum(weight for pattern, weight in self._grammar if pattern.search(near))
        odds += _PRIOR_WEIGHT * _log_odds(pair.verb_share)
        if abs(odds) < _log_odds(1):  # else the tagger could not change the answer
            odds += _log_odds(self._tagger.probability(left + right, len(left)))
        return pair.verb if odds > 0 else pair.noun


def _tokens(words: list[Word]) -> list[str]:
    """Capitals throughout say nothing about a word, so they are taken off."""
    texts = (text for word in words for text in (word.text, word.punctuation) if text)
    return [text.lower() if len(text) > 1 and text.isupper() else text for text in texts]


def _log_odds(probability: float) -> float:
    return log((probability + _TAGGER_DOUBT) / (1 - probability + _TAGGER_DOUBT))


def _compile(pattern: str) -> re.Pattern[str]:
    for name, words in _CLASSES.items():
        pattern = pattern.replace(f"{{{name}}}", words)
    pattern = pattern.replace(",?", "(?: ,)?")
    return re.compile(rf"(?<!\S)(?:{pattern})(?![\w'])", re.IGNORECASE | re.ASCII)


def _read_pairs() -> dict[str, _NounOrVerb]:
    pairs = {}
    for word, percentage, *given in read_table("noun_or_verb"):
        known = dictionary().readings(word)
        noun, verb = [tuple(phones.split()) for phones in given] or (
            known.get("NN") or known["JJ"],
            known.get("VB") or known["VBD"],
        )
        share = int(percentage) / 100
        pairs[word] = _NounOrVerb(noun, verb, share)
        if word in _VERBS_IN_S:
            noun = verb
        inflected = word + ("es" if word.endswith("s") else "s")
        pairs.setdefault(inflected, _NounOrVerb(with_s(noun), with_s(verb), share))
    return pairs


@cache
def homographs() -> Homographs:
    return Homographs()
