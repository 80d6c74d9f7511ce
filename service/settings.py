"""Each command's settings. A field is also its option: `max_queued_requests` is
`--max-queued-requests`, and for `serve` the variable MELSERVE_MAX_QUEUED_REQUESTS."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

Precision = Literal["auto", "fp32", "fp32-batched"]
LogLevel = Literal["debug", "info", "warning", "error"]
VOICE_HELP = "a bundled name, a voice's folder, another toolkit's checkpoint, or hf://owner/name"


class Argument(NamedTuple):
    """How the command line gives a field, where that is not the usual option."""

    flags: tuple[str, ...] | None = None  # none at all, for a positional one
    metavar: str | None = None


def _hints(given: Any) -> Any:
    if not isinstance(given, list | tuple):
        return given
    for text in given:
        if "=" not in text:
            raise ValueError(f"{text} is not KEY=VALUE")
    return dict(text.split("=", 1) for text in given)


def _language(code: str) -> str:
    if not re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]{2,8}){0,3}", code.lower()):
        raise ValueError(f"{code} is not a language code, such as de or pt-BR")
    return "en" if re.match(r"eng?\b", code.lower().replace("_", "-")) else code


def _parse_worker_count(value: object) -> object:
    if value == "auto":
        return value
    if not re.fullmatch(r"[1-9]\d{0,2}", str(value)):
        raise ValueError(f"expected auto or an integer from 1 to 999, got {value!r}")
    return int(str(value))


def _validate_device_list(value: str) -> str:
    """Check a comma-separated list of GPUs. A single name is checked when its device is opened."""
    if "," not in value:
        return value
    names = [name.strip() for name in value.split(",")]
    are_gpus = all(re.fullmatch(r"cuda:(0|[1-9]\d{0,2})", name) for name in names)
    if not are_gpus or len(set(names)) < len(names):
        raise ValueError(f"expected distinct GPUs, such as cuda:0,cuda:1, got {value!r}")
    return ",".join(names)


POSITIONAL, FILE, FOLDER = Argument(()), Argument(metavar="FILE"), Argument(metavar="DIR")
Device = Annotated[str, Field(description="auto, cpu, cuda or cuda:N")]
MAX_SECONDS = 1e15
Seconds = Annotated[float, Field(ge=1e-3, le=MAX_SECONDS)]


class CommandSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class SourceSettings(CommandSettings):
    vocoder: Annotated[str | Path | None, Argument(metavar="PATH")] = Field(
        None, description="use this vocoder in place of the voice's own"
    )
    hint: Annotated[dict[str, str], BeforeValidator(_hints), Argument(metavar="KEY=VALUE")] = Field(
        {}, description="a setting that another toolkit's checkpoint does not record"
    )


class SpeakingSettings(SourceSettings):
    device: Device = "auto"
    precision: Precision = Field("auto", description="auto is the fast path; fp32 is the reference")
    lexicon: Annotated[Path | None, FILE] = Field(
        None, description="words and their pronunciations"
    )


class EngineSettings(SpeakingSettings):
    max_queued_requests: PositiveInt = Field(256, description="requests that may wait, per worker")
    max_queued_characters: PositiveInt = Field(
        400_000, description="characters that the waiting requests may hold"
    )
    request_timeout: Seconds = Field(
        3600, description="seconds for a whole reply, or for a stream that stalls"
    )


class ServeSettings(EngineSettings):
    voice: list[str] = Field(
        [], description=f"{VOICE_HELP}, or a folder of voices; NAME=PATH names it; may be repeated"
    )
    device: Annotated[str, AfterValidator(_validate_device_list)] = Field(
        "auto", description="auto, cpu, cuda, cuda:N, cuda:all, or a list such as cuda:0,cuda:1"
    )
    workers: Annotated[
        int | Literal["auto"], BeforeValidator(_parse_worker_count), Argument(metavar="N|auto")
    ] = Field("auto", description="processes, each with its own engine; auto fills the machine")
    log_level: LogLevel = Field("info", description="the lowest level that is logged")
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    wyoming_port: int | None = Field(
        None, ge=0, le=65535, description="also serve Home Assistant's protocol, which has no key"
    )
    api_key: list[str] = Field([], description="require this key; may be repeated", repr=False)
    api_key_file: Annotated[Path | None, FILE] = Field(None, description="a key on each line")
    allow_origin: Annotated[list[str], Argument(metavar="ORIGIN")] = Field(
        [], description="let web pages of this origin call the server; may be repeated"
    )


class SaySettings(SpeakingSettings):
    text: Annotated[str | None, POSITIONAL] = Field(
        None, description="what to say; - reads standard input"
    )
    input: Annotated[Path | None, Argument(("-i", "--input"), "FILE")] = Field(
        None, description="read a UTF-8 text of any length from this file"
    )
    output: Annotated[Path, Argument(("-o", "--output"))] = Field(
        description="its suffix gives the format; - is standard output"
    )
    captions: Annotated[Path | None, FILE] = Field(None, description="also write .srt or .vtt")
    voice: str | None = Field(None, description=VOICE_HELP)
    format: str | None = None
    speaker: str | None = None
    speed: float | None = None
    pitch: float | None = None
    energy: float | None = None
    stop_threshold: float | None = None
    seed: int | None = None
    sample_rate: int | None = None
    max_decoder_steps: int | None = None
    no_guard: bool = False

    @model_validator(mode="after")
    def _check_text_source(self) -> Self:
        if (self.text is None) == (self.input is None):
            raise ValueError("pass either a text or --input FILE")
        return self


class TrainSettings(CommandSettings):
    corpus: Annotated[Path, POSITIONAL] = Field(
        description="a recording of any length, a folder of recordings, or a list of clips"
    )
    model: Literal["auto", "fastspeech2", "tacotron2", "vocoder"] = Field(
        "auto", description="default: fine-tune --from, or a bundled voice; others start anew"
    )
    out: Annotated[Path, FOLDER] = Field(description="run again to resume")
    start: Annotated[str | None, Argument(("--from",), "VOICE")] = Field(
        None, description="start from this voice or vocoder"
    )
    vocoder: Annotated[str | None, Argument(metavar="PATH")] = Field(
        None, description="carry this vocoder, as it is"
    )
    steps: PositiveInt | None = None
    minutes: Seconds | None = Field(None, description="training time; default 30")
    seed: NonNegativeInt = 0
    size: Literal["small", "reference"] | None = Field(None, description="default: small")
    tokens: Literal["phonemes", "characters"] | None = Field(
        None, description="default: phonemes for English"
    )
    language: Annotated[
        Annotated[str, AfterValidator(_language)] | None, Argument(metavar="CODE")
    ] = Field(None, description="default: that of --from, or the one that is heard, or en")
    config: Annotated[Path | None, FILE] = Field(
        None, description="sizes, loss weights and more, in YAML"
    )
    alignments: Annotated[Path | None, FOLDER] = Field(
        None, description="where the clips' TextGrids are"
    )
    transcript: Annotated[Path | None, FILE] = Field(
        None, description="plain text, SRT or WebVTT; default: the file named like the recording"
    )
    transcriber: Annotated[str | None, Argument(metavar="MODEL")] = Field(
        None, description="a Whisper model's hub name or folder; default: openai/whisper-small"
    )
    device: Device = "auto"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps and self.minutes:
            raise ValueError("give --steps or --minutes, and not both")
        return self


class ImportSettings(SourceSettings):
    checkpoint: Annotated[str, POSITIONAL] = Field(description=VOICE_HELP)
    out: Annotated[Path, FOLDER]


class EvaluateSettings(SpeakingSettings):
    voice: Annotated[str, POSITIONAL] = Field(description=VOICE_HELP)
    texts: Annotated[Path, FILE] = Field(description="one a line")
    limit: PositiveInt | None = Field(None, description="use only the first so many")
