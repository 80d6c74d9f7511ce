"""A synthesis request, which every protocol fills in the same way."""

from collections.abc import Mapping
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from melserve.models.errors import InputError
from melserve.models.validation import format_validation_error
from melserve.service import limits

AudioFormat = Literal["wav", "flac", "mp3", "opus", "aac", "pcm", "mulaw", "alaw"]
Format = Literal[AudioFormat, "mel"]
# With those that only Cartesia's protocol asks for.
AnyFormat = Format | Literal["float", "float_wav", "mulaw_wav", "alaw_wav"]
FRAMES_A_CHARACTER = 5


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _cut_bulk(cls, body: object) -> object:
        """Keeps of a huge object just enough to be refused: pydantic reports every wrong key."""
        if isinstance(body, dict):
            body = dict(islice(body.items(), 64))
            if isinstance(lexicon := body.get("lexicon"), dict):
                body["lexicon"] = dict(islice(lexicon.items(), limits.LEXICON_ENTRIES + 1))
        return body


class Phoneme(Strict):
    """One token. A symbol alone will do in its place."""

    symbol: str = Field(description="One of the voice's own.", examples=["HH"])
    start: float | None = Field(None, ge=0, le=limits.AUDIO_SECONDS, description="Seconds.")
    end: float | None = Field(None, ge=0, le=limits.AUDIO_SECONDS)
    word: int | None = Field(None, description="Its place in `words`; null between words.")
    piece: int | None = Field(None, description="The sentence or clause that it is spoken in.")
    pitch: float | None = Field(None, description="FastSpeech2's, in Hz.")
    energy: float | None = Field(None, description="FastSpeech2's.")

    @model_validator(mode="before")
    @classmethod
    def _from_other_forms(cls, entry: Any) -> Any:
        if isinstance(entry, str):
            return {"symbol": entry}
        return entry._asdict() if hasattr(entry, "_asdict") else entry

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("give both start and end, or neither")
        if (self.start or 0) > (self.end or 0):
            raise ValueError("it ends before it starts")
        return self


# What a synthesis is given at once: a text, several, phonemes, or a mel to vocode.
Content = str | list[str] | tuple[Phoneme, ...] | NDArray[Any]


def characters_in(content: Content) -> int:
    """For phonemes and a mel, those of a text that is as long."""
    if isinstance(content, np.ndarray):
        return len(content) // FRAMES_A_CHARACTER
    return sum(map(len, content)) if isinstance(content, list) else len(content)


class SoundOptions(Strict):
    """The fields that need no text, and so also serve `/vocode`."""

    sample_rate: int | None = Field(
        None,
        ge=8000,
        le=96000,
        description="Default: the voice's; 24,000 for opus, and 8,000 for mulaw and alaw.",
    )
    seed: int = Field(0, ge=0, lt=2**64)
    pitch: float = Field(1.0, ge=0.5, le=2)
    energy: float = Field(1.0, gt=0, le=4)


class Options(SoundOptions):
    """The fields that `/synthesize` and OpenAI's route share."""

    speaker: str | None = Field(None, description="Default: the voice's first speaker.")
    stop_threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Tacotron2 stops once its stop probability is above this; default 0.5. "
        "A given value applies from the first step, whatever the guard.",
    )
    max_decoder_steps: int | None = Field(
        None,
        ge=1,
        le=limits.DECODER_STEPS,
        description="The most steps for a piece (for FastSpeech2, frames). "
        "The default grows with the piece's length.",
    )
    guard: bool | None = Field(
        None,
        description="Default true: Tacotron2's attention is kept moving forward, and its gate is "
        "ignored until the text has been read.",
    )
    speed: float = Field(1.0, ge=0.25, le=4, description="Above 1 is faster.")
    lexicon: Annotated[dict[str, str], Field(max_length=limits.LEXICON_ENTRIES)] | None = Field(
        None, description="Word to pronunciation, for this request."
    )


class SpeechOptions(Options):
    """All that a synthesis is given but its text."""

    allows_silence: ClassVar[bool] = False  # for a text with nothing to speak, and no error

    voice: str | None = Field(None, description="Default: the first voice.")
    format: Format = "wav"
    include: list[Literal["phonemes", "mel", "alignments", "stop_logits"]] = Field(
        [], max_length=8, description="Extras for a JSON reply."
    )

    @property
    def traces(self) -> list[str]:
        return [name for name in ("alignments", "stop_logits") if name in self.include]


class SynthesisRequest(SpeechOptions):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Hello, world."}]})

    text: str | Annotated[list[str], Field(min_length=1, max_length=limits.LIST_LENGTH)] | None = (
        Field(
            None, description="A text, or several to synthesise together. SSML starts with <speak."
        )
    )
    phonemes: (
        Annotated[list[Phoneme], Field(min_length=1, max_length=limits.PHONEMES, fail_fast=True)]
        | None
    ) = Field(None, description="In place of text: a reply's phonemes, or symbols alone.")
    stream: bool = Field(False, description="Send audio as it is made.")

    @property
    def content(self) -> Content:
        if self.phonemes and self.text is not None:
            raise InputError("send text or phonemes, and not both", "phonemes")
        if self.phonemes:
            return tuple(self.phonemes)
        if self.text is None:
            raise InputError("text: send a text, or phonemes in its place")
        return self.text


class VocodeRequest(SoundOptions):
    voice: str | None = Field(None, description="Its vocoder speaks. Default: the first voice.")
    format: AudioFormat = "wav"
    stream: bool = Field(False, description="Send audio as it is made.")

    @property
    def options(self) -> SpeechOptions:
        return SpeechOptions(**self.model_dump(exclude={"stream"}))


def validated[Model: BaseModel](
    kind: type[Model], fields: Mapping[str, object], strict: bool | None = None
) -> Model:
    try:
        return kind.model_validate(fields, strict=strict)
    except ValidationError as error:
        field_error = format_validation_error(error)
        raise InputError(str(field_error), field_error.path or "body") from None
