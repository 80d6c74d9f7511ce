"""The shapes of JSON replies."""

from typing import Any

from pydantic import BaseModel, Field

from melserve.models.audio.mel import MelConvention
from melserve.service.engine.chunk import StopReason
from melserve.service.engine.voice import VoiceInfo


class WordTime(BaseModel):
    text: str
    start: float = Field(description="Seconds.")
    end: float
    span: tuple[int, int] = Field(description="Character offsets in the text as sent.")


class MarkTime(BaseModel):
    name: str
    time: float = Field(description="Seconds.")


class PhonemeTime(BaseModel):
    symbol: str
    start: float = Field(description="Seconds.")
    end: float
    word: int | None = Field(description="Its place in `words`; null between words.")
    piece: int = Field(description="The sentence or clause that it is spoken in.")
    pitch: float | None = Field(None, description="FastSpeech2's, in Hz.")
    energy: float | None = Field(None, description="FastSpeech2's.")


class Summary(BaseModel):
    """Also the last line of a JSON stream."""

    sample_rate: int
    duration: float = Field(description="Seconds.")
    frames: int
    stop_reason: StopReason
    cut_spans: list[tuple[int, int]] = Field(
        description="Of the words that an early stop left out."
    )
    normalized_text: str
    warnings: list[str]
    mel_convention: MelConvention | None = None
    alignments: list[list[float]] | None = Field(
        default=None, description="A row a step, over the tokens of that step's piece."
    )
    step_times: list[float] | None = Field(default=None, description="When each row is heard.")
    stop_logits: list[float] | None = None


class StreamLine(BaseModel):
    data: str = Field(description="Base64.")
    words: list[WordTime]
    marks: list[MarkTime] = Field(description="SSML's.")
    phonemes: list[PhonemeTime] | None = None
    mel: str | None = Field(None, description="A .npy file, in base64.")


class Result(Summary, StreamLine):
    pass


class Results(BaseModel):
    results: list[Result]


class Voices(BaseModel):
    voices: list[VoiceInfo]
    needs_key: bool = Field(description="Whether a request for speech needs an API key.")


class Health(BaseModel):
    status: str


class Readiness(Health):
    device: str
    precision: str


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ErrorReply(BaseModel):
    error: ErrorDetail


def error_replies(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorReply} for status in statuses}


SYNTHESIS_ERRORS = error_replies(400, 401, 403, 404, 413, 422, 503, 504)
