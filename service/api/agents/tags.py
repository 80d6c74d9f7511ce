"""Cartesia's tags, which stand in a text with no <speak> around them."""

import math
import re
from bisect import bisect_right
from html import escape
from itertools import islice

from melserve.models.errors import InputError
from melserve.models.text.registry import language_of
from melserve.models.text.ssml import is_ssml
from melserve.models.text.tokens import TextConfig
from melserve.service import limits

_SILENT = r"<emotion\b[^<>]{0,100}>|</(?:emotion|break|speed|volume)>|\[laughter\]"
_TIMED = (
    r"""<(?P<name>break|speed|volume)\s{1,8}\w{1,8}=["']?(?P<value>[\w.]{1,12})["']?\s{0,8}/?>"""
)
_SPOKEN = r"<spell>(?P<spelt>[^<>]{0,1000}+)</spell>|<<(?P<phones>[^<>\s]{1,200})>>"
TAG = re.compile(f"{_SILENT}|{_TIMED}|{_SPOKEN}")
_NOT_XML = dict.fromkeys({*range(32), 0xFFFE, 0xFFFF} - {*b"\t\n\r"}, " ")
_UNFINISHED = re.compile(r"<spell>[^<>]{0,1000}+\Z")


def masked(text: str) -> str:
    """As long as it was, with nothing inside a tag that could pass for a sentence's end."""
    text = TAG.sub(lambda tag: ("x" if tag["spelt"] or tag["phones"] else " ") * len(tag[0]), text)
    return _UNFINISHED.sub(lambda tag: "x" * len(tag[0]), text)


class Translation:
    """A text as the engine reads it, and the way back to its places as it was written."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._starts, self._sources = [0], list[tuple[int, int]]()

    def add(self, part: str, start: int, stop: int) -> None:
        self._parts.append(part)
        self._starts.append(self._starts[-1] + len(part))
        self._sources.append((start, stop))

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def source(self, place: int) -> int:
        at = min(bisect_right(self._starts, place), len(self._parts)) - 1
        start, stop = self._sources[at]
        return max(start, min(start + place - self._starts[at], stop - 1))


class CartesiaTags:
    """A speed or a volume holds until the next, so a turn's texts share one of these."""

    def __init__(self, config: TextConfig) -> None:
        self._reads_ssml = language_of(config).has_rules
        self._ratios = {"speed": 1.0, "volume": 1.0}

    def translate(self, text: str) -> Translation:
        """Into SSML only where a tag needs it, since Markdown is then read as plain text."""
        result, done = Translation(), 0
        if is_ssml(text):
            result.add(text, 0, len(text))
            return result
        if len(tags := list(islice(TAG.finditer(text), limits.TAGS + 1))) > limits.TAGS:
            raise InputError(f"the text has over {limits.TAGS:,} tags; send it in parts")
        is_marked = any(tag.lastgroup for tag in tags) or {*self._ratios.values()} != {1}
        if not (self._reads_ssml and is_marked):
            result.add(TAG.sub(_without_markup, text), 0, len(text))
            return result
        result.add(f"<speak>{self._prosody()}<![CDATA[", 0, 0)
        for tag in tags:
            result.add(_literal(text[done : tag.start()]), done, tag.start())
            result.add(f"]]>{self._element(tag)}<![CDATA[", *tag.span())
            done = tag.end()
        result.add(f"{_literal(text[done:])}]]></prosody></speak>", done, len(text))
        return result

    def _prosody(self) -> str:
        decibels = 20 * math.log10(self._ratios["volume"])
        return f'<prosody rate="{self._ratios["speed"]:.3f}" volume="{decibels:+.2f}dB">'

    def _element(self, tag: re.Match[str]) -> str:
        if tag["spelt"]:
            return f'<say-as interpret-as="characters">{_literal(escape(tag["spelt"]))}</say-as>'
        if tag["phones"]:
            phones = _literal(escape(tag["phones"].replace("|", "")))
            return f'<phoneme ph="{phones}">{phones}</phoneme>'
        if tag["name"] == "break":
            return f'<break time="{tag["value"]}"/>'
        if tag["name"] and re.fullmatch(r"\d*\.?\d+", tag["value"]):
            self._ratios[tag["name"]] = min(max(float(tag["value"]), 0.25), 3.9)
            return "</prosody>" + self._prosody()
        return " "


def _literal(text: str) -> str:
    """Fit for a CDATA section, where every character keeps its place."""
    return text.translate(_NOT_XML).replace("]]>", "]] ")


def _without_markup(tag: re.Match[str]) -> str:
    return (tag["spelt"] or "").center(len(tag[0]))
