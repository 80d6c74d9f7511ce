"""OpenAI's speech API, and the lists that Open WebUI asks for."""

import json
from base64 import b64encode
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import ConfigDict, Field
from starlette.responses import Response

from melserve.models.errors import InputError
from melserve.service.api import replies
from melserve.service.api.bodies import json_body
from melserve.service.api.openapi import schema_of, speech_route
from melserve.service.api.schemas import error_replies
from melserve.service.api.speech_response import Reply, SpeechResponse, started
from melserve.service.api.vendor_clients import Lenient, VendorOptions, VoiceId, choose_voice
from melserve.service.engine.checks import SECONDS_A_CHARACTER
from melserve.service.engine.synthesis import Synthesis
from melserve.service.engine.voice import ServedVoice
from melserve.service.errors import NotFoundError
from melserve.service.request import AudioFormat, Options, validated

MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
PCM_RATE = 24000  # the client's player assumes it
MOMENT_SECONDS = 3.0  # of one worker, by the count of its arithmetic

router = APIRouter(prefix="/v1")


class SpeechRequest(Options, Lenient):
    model_config = Lenient.model_config | ConfigDict(
        json_schema_extra={"examples": [{"model": "tts-1", "voice": "nova", "input": "Hello."}]}
    )

    input: str
    voice: str | VoiceId | None = Field(None, description="A stock name is the default voice.")
    language: str | None = Field(None, description="It chooses the voice for a stock name.")
    response_format: AudioFormat = "mp3"
    stream_format: Literal["audio", "sse"] = "audio"
    stream: bool | None = Field(
        None,
        description="Default: true, except with max_decoder_steps, or for a wav or a flac "
        "that takes a moment to make.",
    )

    def is_streamed(self, voice: ServedVoice) -> bool:
        """A wav or a flac states its length at its start, and many readers depend on that."""
        if self.stream_format == "sse" or self.stream is not None:
            return self.stream_format == "sse" or bool(self.stream)
        if self.max_decoder_steps is not None:
            return False  # only a non-streaming response can report truncation in X-Stop-Reason
        frames = len(self.input) * SECONDS_A_CHARACTER / self.speed * voice.config.mel.frame_rate
        is_quick = frames * sum(voice.frame_costs.values()) <= MOMENT_SECONDS
        return not (is_quick and self.response_format in ("wav", "flac"))


async def _events(synthesis: Synthesis) -> Reply:
    def event(**fields: object) -> bytes:
        return f"data: {json.dumps(fields)}\n\n".encode()

    async def blocks() -> AsyncIterator[bytes]:
        async for data in audio.blocks:
            yield event(type="speech.audio.delta", audio=b64encode(data).decode())
        usage = {
            "input_tokens": synthesis.text_queue.texts[0].fragments.pushed,
            "output_tokens": synthesis.frames,
        }
        yield event(
            type="speech.audio.done",
            usage=usage | {"total_tokens": sum(usage.values())},
            stop_reason=synthesis.text_queue.texts[0].stop_reason,
        )

    audio = await replies.audio_stream(synthesis)
    return Reply("text/event-stream", audio.headers, blocks())


@router.post(
    "/audio/speech",
    **speech_route({"application/json": schema_of(SpeechRequest)}, (), ["text/event-stream"]),
)
async def create_speech(request: Request) -> Response:
    """OpenAI's route. It takes the controls of /synthesize too, and passes over `model`,
    `instructions` and any field that it does not know."""
    body = validated(SpeechRequest, await json_body(request))
    if not body.input.strip():
        raise InputError("input is empty; send a text", "input")
    engine = await started(request.app.state.engine)
    fields = body.model_dump(include={*Options.model_fields}, exclude_none=True)
    if body.response_format == "pcm":
        fields.setdefault("sample_rate", PCM_RATE)
    fields = choose_voice(engine.voices, body.voice, body.language) | fields
    options = VendorOptions(format=body.response_format, **fields)
    stream = body.is_streamed(engine.voice(options.voice))
    audio = replies.audio_stream if stream else replies.whole_file
    render = _events if body.stream_format == "sse" else audio
    return SpeechResponse(options, body.input, stream, render, "input")


@router.get("/models/{name}", responses=error_replies(404))
async def retrieve_model(name: str) -> dict[str, Any]:
    if not name.startswith(MODELS):  # each also has dated names
        raise NotFoundError("model", name, MODELS)
    return {"id": name, "object": "model", "created": 0, "owned_by": "melserve"}


@router.get("/models")
async def list_models() -> dict[str, Any]:
    return {"object": "list", "data": [await retrieve_model(name) for name in MODELS]}


@router.get("/audio/models")
async def list_audio_models() -> dict[str, Any]:
    return {"models": [{"id": name} for name in MODELS]}


@router.get("/audio/voices")
async def list_audio_voices(request: Request) -> dict[str, Any]:
    engine = await started(request.app.state.engine)
    return {"voices": [{"id": name, "name": name} for name in engine.voices]}
