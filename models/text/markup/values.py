"""What SSML's attributes mean. A faulty value raises ValueError with the cause."""

import re
from collections.abc import Mapping

from melserve.models.text.markup.form import Cue
from melserve.models.text.notices import quote
from melserve.models.text.words import Prosody

MAX_BREAK = 20.0  # seconds
_TYPICAL_PITCH = 200  # Hz, against which a change in Hz is taken
_STRENGTHS = {"none": 0, "x-weak": 0.05, "weak": 0.15, "medium": 0.35, "strong": 0.6, "x-strong": 1}
_LEVELS = {
    "rate": {"x-slow": 0.5, "slow": 0.75, "medium": 1, "fast": 1.25, "x-fast": 1.6},
    "pitch": {"x-low": 0.75, "low": 0.87, "medium": 1, "high": 1.15, "x-high": 1.33},
    "volume": {"silent": 0, "x-soft": 0.35, "soft": 0.6, "medium": 1, "loud": 1.4, "x-loud": 2},
}
_RANGES = {"rate": (0.25, 4.0), "pitch": (0.5, 2.0), "volume": (0.0, 4.0)}
_EMPHASES = {
    "strong": Prosody(0.8, 1.12, 1.4),
    "moderate": Prosody(0.88, 1.06, 1.2),
    "none": Prosody(),
    "reduced": Prosody(1.12, 0.95, 0.75),
}
_LOGARITHMIC = {("pitch", "st"): 2 ** (1 / 12), ("volume", "db"): 10 ** (1 / 20)}
_EXAMPLES = {"rate": "80%", "pitch": "+2st or -10%", "volume": "-6dB"}
_QUANTITY = re.compile(r"([-+]?)(\d{1,5}(?:\.\d{0,20})?|\.\d{1,20}) ?([a-z%]*)")


class UnsupportedError(Exception):
    """It is good SSML, and we cannot do it."""


def break_seconds(attributes: Mapping[str, str], cues: list[Cue]) -> float:
    if "time" not in attributes:
        strength = attributes.get("strength", "medium")
        if strength not in _STRENGTHS:
            raise ValueError(f"strength must be one of {', '.join(_STRENGTHS)}")
        return _STRENGTHS[strength]
    time = _QUANTITY.fullmatch(attributes["time"].strip().lower())
    if not time or time[1] == "-" or time[3] not in ("s", "ms", ""):
        raise ValueError(f"time {quote(attributes['time'])} must be like 500ms or 1.5s")
    seconds = float(time[2]) / (1 if time[3] == "s" else 1000)
    if seconds > MAX_BREAK:
        cues.append(f"A break was cut to {MAX_BREAK:g}s.")
    return min(seconds, MAX_BREAK)


def emphasis(attributes: Mapping[str, str]) -> Prosody:
    if (level := attributes.get("level", "moderate")) not in _EMPHASES:
        raise ValueError(f"level must be one of {', '.join(_EMPHASES)}")
    return _EMPHASES[level]


def prosody(attributes: Mapping[str, str], is_azure: bool, cues: list[Cue]) -> Prosody:
    return Prosody(
        *(_factor(name, attributes.get(name, "default"), is_azure, cues) for name in _LEVELS)
    )


def within_range(wanted: Prosody, cues: list[Cue]) -> Prosody:
    factors = []
    for name, factor in zip(_RANGES, (wanted.speed, wanted.pitch, wanted.energy), strict=True):
        low, high = _RANGES[name]
        factors.append(min(max(factor, low), high))
        if abs(factors[-1] - factor) > 1e-6:
            cues.append(f"SSML's {name} was kept to a factor of {low:g} to {high:g}.")
    return Prosody(*factors)


def _factor(name: str, written: str, is_azure: bool, cues: list[Cue]) -> float:
    value = written.strip().lower()
    if value in _LEVELS[name] or value == "default":
        return _LEVELS[name].get(value, 1.0)
    if quantity := _QUANTITY.fullmatch(value):
        sign, amount, unit = quantity[1], float(quantity[1] + quantity[2]), quantity[3]
        if unit == "%":
            # To Azure any percentage is a change. So is one that is too small to be a factor.
            is_change = sign or is_azure or amount < {"rate": 20, "pitch": 50, "volume": 0}[name]
            return amount / 100 + bool(is_change)
        if (name, unit) in _LOGARITHMIC and abs(amount) < 1000:
            return float(_LOGARITHMIC[name, unit] ** amount)
        if (name, unit) == ("pitch", "hz"):
            if not sign and amount:
                cues.append(f"Passed over SSML's absolute pitch {quote(written)}.")
            return 1 + amount / _TYPICAL_PITCH * bool(sign)
        if not unit:
            return amount / (100 if name == "volume" else 1) + bool(
                sign or (name == "pitch" and not amount)
            )
    levels = ", ".join(_LEVELS[name])
    raise ValueError(f"{name} {quote(written)} must be like {_EXAMPLES[name]}, or one of {levels}")
