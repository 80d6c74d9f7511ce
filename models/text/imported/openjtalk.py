"""ESPnet's Japanese, which it reads off Open JTalk's full-context labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import jaconv
import pyopenjtalk

from melserve.models.text.imported.unspaced import Segment, Unspaced
from melserve.models.text.tokens import TextConfig
from melserve.models.text.words import Phones, Piece, Word

PAUSE = "pau"

_LABEL = re.compile(r"-(\w+)\+.*/A:([\w-]+)\+(\w+)\+(\w+)/.*/F:(\w+)_(\w+)#")
_MORA_ENDS = frozenset(("a", "i", "u", "e", "o", "N", "cl"))


class Label(NamedTuple):
    """A phone, and its mora's place in the accent phrase. A silence has xx for each number."""

    phone: str
    from_accent: str
    place: str  # from 1
    left: str  # morae to the phrase's end, with this one
    morae: str
    accent: str  # the mora after which the pitch falls


def _prosody(label: Label, following: Label) -> Phones:
    """The phone, and then the end of a phrase (#), a fall of the pitch (]) or a rise ([)."""
    phone = label.phone.lower() if label.phone in ("A", "I", "U", "E", "O") else label.phone
    goes_on = following.place == str(int(label.place) + 1)
    if label.left == following.place == "1" and phone in _MORA_ENDS:
        return phone, "#"
    if goes_on and label.from_accent == "0" and label.place != label.morae:
        return phone, "]"
    return (phone, "[") if goes_on and label.place == "1" else (phone,)


class OpenJTalk(Unspaced):
    """The option `variant` is phones, kana, accent, accent_with_pause or prosody."""

    sample = "今日はとても良い天気なので、公園へ散歩に行きましょう。"

    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        self._variant = dict(config.front_end_options).get("variant", "phones")

    def normalise(self, unit: str) -> str:
        return str(jaconv.normalize(unit))

    def _symbols(self, label: Label, following: Label) -> Phones:
        if label.phone == PAUSE:
            return {"accent": (), "prosody": ("_",)}.get(self._variant, (PAUSE,))
        if self._variant == "prosody":
            return _prosody(label, following)
        if self._variant == "phones":
            return (label.phone,)
        return label.phone, label.accent, label.from_accent

    def analyse(self, sentence: str) -> Iterator[Segment]:
        # The voices were trained without the corrections that pyopenjtalk-plus adds.
        features = pyopenjtalk.run_frontend(sentence, use_vanilla=True)
        if self._variant == "kana":
            for own in features:
                is_spoken = own["pos"] != "記号"
                kana = own["pron" if is_spoken else "string"].replace("’", "")
                yield Segment(own["string"], tuple(kana), is_spoken)
            return
        if not any(own["mora_size"] for own in features):
            yield Segment(sentence, ())
            return
        matches = filter(None, map(_LABEL.search, pyopenjtalk.make_label(features)))
        labels = [Label(*found.groups()) for found in matches][1:]  # from after the first silence
        pending = list(pairwise(labels))[::-1]
        for morpheme in pyopenjtalk.make_phoneme_mapping(features):
            count = sum(phone != PAUSE for phone in morpheme["phonemes"])
            is_spoken, symbols = bool(count), list[str]()
            while pending and (count or (pending[-1][0].phone == PAUSE and not is_spoken)):
                count -= pending[-1][0].phone != PAUSE
                symbols += self._symbols(*pending.pop())
            yield Segment(morpheme["surface"], tuple(symbols), is_spoken)

    def encode(self, words: Sequence[Word]) -> Piece:
        if self._variant != "prosody":
            return super().encode(words)
        last = replace(words[-1], after=("?" if words[-1].punctuation == "?" else "$",))
        return replace(super().encode([*words[:-1], last]), words=list(words))
