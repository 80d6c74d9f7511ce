"""What the routes for other vendors' clients share. Those were written for another service, so
they get sound wherever that is right, and not an error."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator

from melserve.models.text.registry import language_code
from melserve.service.engine.voice import ServedVoice
from melserve.service.request import AnyFormat, SpeechOptions

_WOMAN, _MAN, _BRITISH_MAN = ("female", "en-US"), ("male", "en-US"), ("male", "en-GB")
OPENAI_VOICES = {
    "alloy": _WOMAN, "coral": _WOMAN, "marin": _WOMAN, "nova": _WOMAN, "shimmer": _WOMAN,
    "sage": _WOMAN, "ash": _MAN, "cedar": _MAN, "echo": _MAN, "onyx": _MAN, "verse": _MAN,
    "ballad": _BRITISH_MAN, "fable": _BRITISH_MAN,
}  # fmt: skip
CARTESIA_VOICE = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)


class Lenient(BaseModel):
    """Vendors add fields over time, and their clients send null for one that is not set."""

    model_config = ConfigDict(extra="ignore", strict=False, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_and_set(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        names = (field.alias or name for name, field in cls.model_fields.items())
        return {name: body[name] for name in names if body.get(name) is not None}


class VoiceId(Lenient):
    id: str | None = None


class VendorOptions(SpeechOptions):
    allows_silence: ClassVar[bool] = True  # one emoji must not end an agent's answer

    format: AnyFormat = "pcm"  # type: ignore[assignment]


def choose_voice(
    voices: Mapping[str, ServedVoice], asked: str | VoiceId | None, language: str | None
) -> dict[str, Any]:
    """The `voice`, and perhaps the `speaker`, for a name in a foreign request.

    A vendor's own name, or none, is the first voice of that language, or else the default one,
    with the speaker who is most like the vendor's.
    Any other is VOICE or VOICE/SPEAKER, and the engine refuses it if it is unknown.
    """
    name = (asked.id if isinstance(asked, VoiceId) else asked) or ""
    if name in voices:
        return {"voice": name}
    if not name or name.lower() in OPENAI_VOICES or CARTESIA_VOICE.fullmatch(name):
        wanted = language_code(language or "")
        fitting = (
            n for n, own in voices.items() if language_code(own.config.text.language) == wanted
        )
        config = voices[voice := next(fitting, next(iter(voices)))].config
        gender, accent = OPENAI_VOICES.get(name.lower(), (None, None))
        likenesses = ((gender, language or accent), (gender, accent), (gender, None))
        speakers = (config.speaker_with(*traits) for traits in likenesses)
        return {"voice": voice, "speaker": next(filter(None, speakers), None)}
    return dict(zip(("voice", "speaker"), name.split("/", 1), strict=False))
