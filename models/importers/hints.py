"""What the user may say of a checkpoint where its files do not show it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, TypeAdapter, ValidationError

from melserve.models.audio.mel import MelConvention
from melserve.models.errors import VoiceError
from melserve.models.validation import format_validation_error

Hints = Mapping[str, Any]

VOCODER_PREFIX = "vocoder."

_SHARED: dict[str, Any] = {"config": Path, "stats": Path} | {
    f"mel.{name}": field.annotation for name, field in MelConvention.model_fields.items()
}
_TYPES: dict[str, Any] = {
    "tokens": Literal["characters", "phonemes"],
    "max_tokens": Annotated[int, Field(ge=16)],
    "prenet_dropout": Annotated[float, Field(ge=0, lt=1)],
    "vocab": Path,
    "language": Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*$")],
    "phonemizer": Literal["gruut", "espeak"],
    "heads": PositiveInt,
    "variance_level": Literal["token", "frame"],
    **_SHARED,
    **{VOCODER_PREFIX + key: kind for key, kind in _SHARED.items()},
}


def parse_hints(hints: Mapping[str, str]) -> tuple[Hints, Hints]:
    """Those for the voice, and those for a vocoder that is given with it."""
    voice: dict[str, Any] = {}
    vocoder: dict[str, Any] = {}
    for key, text in hints.items():
        if key not in _TYPES:
            known = ", ".join(name for name in _TYPES if not name.startswith(VOCODER_PREFIX))
            raise VoiceError(
                f"unknown hint {key!r}; the hints are {known}, and for a vocoder "
                "vocoder.config, vocoder.stats and vocoder.mel.*"
            )
        try:
            value = TypeAdapter(_TYPES[key]).validate_python(text)
        except ValidationError as error:
            raise VoiceError(f"hint {key}={text}: {format_validation_error(error)}") from error
        group = vocoder if key.startswith(VOCODER_PREFIX) else voice
        group[key.removeprefix(VOCODER_PREFIX)] = value
    return voice, vocoder
