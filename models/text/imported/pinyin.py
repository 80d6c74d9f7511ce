"""ESPnet's Mandarin: a syllable for each character, whole or as an initial and a final."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pypinyin import Style, lazy_pinyin
from pypinyin.standard import convert_finals

from melserve.models.text.imported.numerals import in_numerals
from melserve.models.text.imported.unspaced import Segment, Unspaced, is_punctuation
from melserve.models.text.tokens import TextConfig

_PARTS = re.compile(r"([zcs]h|[bpmfdtnlgkhjqxrzcs]|)(.*)")
_FULL_WIDTH = str.maketrans(",.?!;:", "，。？！；：")


def _unread(run: str) -> Any:
    """An empty syllable for each character; pypinyin's types leave out that a list will do."""
    return [""] * len(run)


class Pinyin(Unspaced):
    """The option `unit` is syllable or phone."""

    sample = "今天的天气很好，我们一起去公园散步吧。"

    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        self._is_divided = dict(config.front_end_options).get("unit") == "phone"

    def load(self) -> None:
        self.normalise("1")  # reads the rules for numerals

    def normalise(self, unit: str) -> str:
        return in_numerals(unit, "zh").translate(_FULL_WIDTH)

    def analyse(self, sentence: str) -> Iterator[Segment]:
        syllables = lazy_pinyin(sentence, Style.TONE3, errors=_unread)
        pairs = zip(sentence, syllables, strict=True)
        for (is_read, _), run in groupby(pairs, lambda own: (bool(own[1]), is_punctuation(own[0]))):
            if is_read:
                yield from (Segment(character, self._symbols(own)) for character, own in run)
                continue
            # ESPnet makes one token of a run of marks.
            written = "".join(character for character, _ in run)
            symbols = (written,) if self.tokenizer.knows(written) else tuple(written)
            yield Segment(written, tuple(own for own in symbols if not own.isalnum()), False)

    def _symbols(self, syllable: str) -> tuple[str, ...]:
        if not self._is_divided:
            return (syllable,)
        toneless = syllable.rstrip("1234")
        initial, final = _PARTS.findall(convert_finals(toneless))[0]
        final += syllable[len(toneless) :]
        if not self.tokenizer.knows(final):  # pypinyin has changed its spelling of this vowel
            final = final.replace("ü", "v")
        return tuple(own for own in (initial, final) if own and not own.isdigit())
