"""Cartesia's requests, and its `POST /tts/bytes`."""

from collections.abc import Mapping
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import ConfigDict, Field
from starlette.responses import Response

from melserve.service.api import replies
from melserve.service.api.agents.tags import CartesiaTags
from melserve.service.api.bodies import json_body
from melserve.service.api.openapi import schema_of, speech_route
from melserve.service.api.speech_response import SpeechResponse, started
from melserve.service.api.vendor_clients import Lenient, VendorOptions, VoiceId, choose_voice
from melserve.service.engine import checks
from melserve.service.engine.voice import ServedVoice
from melserve.service.request import AnyFormat, validated

ENCODINGS: dict[str, dict[str, AnyFormat]] = {
    "pcm_s16le": {"raw": "pcm", "wav": "wav"},
    "pcm_f32le": {"raw": "float", "wav": "float_wav"},
    "pcm_mulaw": {"raw": "mulaw", "wav": "mulaw_wav"},
    "pcm_alaw": {"raw": "alaw", "wav": "alaw_wav"},
}
SPEEDS = {"slowest": 0.7, "slow": 0.85, "normal": 1.0, "fast": 1.15, "fastest": 1.3}
EXAMPLE: dict[str, Any] = {
    "transcript": "Hello.",
    "output_format": {"container": "wav", "sample_rate": 24000},
}

router = APIRouter()


class OutputFormat(Lenient):
    container: Literal["raw", "wav", "mp3"] = "raw"
    encoding: Literal["pcm_s16le", "pcm_f32le", "pcm_mulaw", "pcm_alaw"] = "pcm_s16le"
    sample_rate: int = Field(ge=8000, le=48000)

    @property
    def format(self) -> AnyFormat:
        return ENCODINGS[self.encoding].get(self.container, "mp3")


class GenerationConfig(Lenient):
    speed: float | None = Field(None, ge=0.25, le=4)
    volume: float = Field(1.0, gt=0, le=4)


class Generation(Lenient):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    transcript: str
    voice: str | VoiceId | None = Field(None, description="Cartesia's ids are the default voice.")
    language: str | None = Field(None, description="It chooses the voice for such an id.")
    output_format: OutputFormat
    generation_config: GenerationConfig = GenerationConfig.model_validate({})
    speed: Literal["slowest", "slow", "normal", "fast", "fastest"] = "normal"

    def options(self, voices: Mapping[str, ServedVoice], **others: Any) -> VendorOptions:
        return VendorOptions(
            format=self.output_format.format,
            sample_rate=self.output_format.sample_rate,
            speed=self.generation_config.speed or SPEEDS[self.speed],
            energy=self.generation_config.volume,
            **choose_voice(voices, self.voice, self.language) | others,
        )


@router.post("/tts/bytes", **speech_route({"application/json": schema_of(Generation)}))
async def speak_bytes(request: Request) -> Response:
    """Cartesia's route. Its WebSocket is at /tts/websocket."""
    body = validated(Generation, await json_body(request))
    engine = await started(request.app.state.engine)
    options = body.options(engine.voices)
    checks.check_size(options, len(body.transcript))
    tags = CartesiaTags(engine.voice(options.voice).config.text)
    text = tags.translate(body.transcript).text
    stream = body.output_format.container != "wav"  # which states its length at its start
    render = replies.audio_stream if stream else replies.whole_file
    return SpeechResponse(options, text, stream, render, "transcript")
