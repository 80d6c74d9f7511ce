"""How likely a word is to be a verb, by the part-of-speech CRF that `gruut-lang-en` ships."""

from base64 import b64encode
from collections.abc import Sequence
from functools import lru_cache
from string import punctuation
from threading import Lock

from pycrfsuite import Tagger

from melserve.models.text.en.dictionary import DATA_FOLDER

_REACH = 2  # tokens on each side that the model sees
_CONTEXT = 3  # tokens on each side that are tagged; more cost time and change little
_VERB_TAGS = ("VB", "VBD", "VBN", "VBP", "VBZ")


class VerbTagger:
    def __init__(self) -> None:
        self._tagger = Tagger()
        self._tagger.open(str(DATA_FOLDER / "pos" / "model.crf"))
        self._lock = Lock()  # a tagger holds the sequence it works on

    def probability(self, tokens: Sequence[str], index: int) -> float:
        places = range(max(0, index - _CONTEXT), min(len(tokens), index + _CONTEXT + 1))
        features = [_features(tokens, place) for place in places]
        with self._lock:
            self._tagger.set(features)
            return float(sum(self._tagger.marginal(tag, index - places[0]) for tag in _VERB_TAGS))


def _features(tokens: Sequence[str], place: int) -> dict[bytes, float]:
    features = {b"BOS": float(place == 0), b"EOS": float(place == len(tokens) - 1)}
    for other in range(max(0, place - _REACH), min(len(tokens), place + _REACH + 1)):
        features |= _token_features(tokens[other], other - place)
    return features


@lru_cache(maxsize=8192)
def _token_features(token: str, offset: int) -> dict[bytes, float]:
    weights = {
        "bias": 1,
        f"word:{b64encode(token.encode()).decode()}": 1,
        "len(word)": len(token),
        "word.ispunctuation": token in punctuation,
        **{f"word[:{size}]:{token[:size]}": 1 for size in (2, 3)},
        **{f"word[-{size}:]:{token[-size:]}": 1 for size in (2, 3)},
    }
    prefix = f"{offset:+}:" if offset else ""
    return {(prefix + name).encode(): float(weight) for name, weight in weights.items() if weight}
