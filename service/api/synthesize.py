"""melserve's own routes for speech: `/synthesize` and `/vocode`."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request
from starlette.responses import Response

from melserve.models.errors import InputError
from melserve.models.text.ssml import is_ssml
from melserve.service.api import replies
from melserve.service.api.bodies import from_query, json_body, media_type, text_body
from melserve.service.api.middleware.body import LARGE_BYTES
from melserve.service.api.openapi import BINARY, TEXT, query_of, schema_of, speech_route
from melserve.service.api.ranges import in_ranges
from melserve.service.api.replies import JSON_LINES
from melserve.service.api.schemas import Results
from melserve.service.api.speech_response import Render, SpeechResponse
from melserve.service.engine.mels import read_npy
from melserve.service.request import SynthesisRequest, VocodeRequest, validated

SSML = "application/ssml+xml"
TEXT_TYPES = ("text/plain", "text/markdown", SSML)
OWN_REPLY: dict[str, Any] = {
    "other_types": [JSON_LINES],
    "model": Results,
    "description": "The file; or JSON, for a list of texts or Accept: application/json.",
}

router = APIRouter()


def _wants_json(request: Request) -> bool:
    """Only where it is the sole type: axios lists it among others on every request."""
    accepted = request.headers.get("accept", "").split(",")
    types = {item.partition(";")[0].strip().lower() for item in accepted}
    return types - {""} in ({"application/json"}, {JSON_LINES})


def _render(request: Request, stream: bool, as_json: bool) -> Render:
    if stream:
        return replies.json_lines if as_json else replies.audio_stream
    if as_json:
        return replies.json_results
    if request.method == "GET":
        return in_ranges(replies.whole_file, request.headers.get("range", ""))
    return replies.whole_file


def _respond(fields: SynthesisRequest, request: Request) -> Response:
    content, is_list = fields.content, isinstance(fields.text, list)
    as_json = is_list or _wants_json(request)
    if fields.include and not as_json:
        raise InputError("include needs a JSON reply; send Accept: application/json", "include")
    if fields.stream and (is_list or fields.format == "mel"):
        raise InputError("stream needs one text and an audio format", "stream")
    return SpeechResponse(fields, content, fields.stream, _render(request, fields.stream, as_json))


@router.post(
    "/synthesize",
    **speech_route(
        {"application/json": schema_of(SynthesisRequest)} | dict.fromkeys(TEXT_TYPES, TEXT),
        **OWN_REPLY,
    ),
)
async def synthesize(request: Request) -> Response:
    """Turn text or phonemes into speech, or into a mel. With a body of plain text or SSML, the
    query has the other fields, as for GET."""
    if (kind := media_type(request.headers)) in TEXT_TYPES:
        text = await text_body(request)
        if kind == SSML and not is_ssml(text):
            raise InputError(f"a body of type {SSML} must start with <speak")
        return _respond(from_query(SynthesisRequest, request, text=text), request)
    fields = await json_body(request)
    if request.query_params.keys() & SynthesisRequest.model_fields.keys():
        fields = from_query(SynthesisRequest, request).model_dump(exclude_unset=True) | fields
    if len(await request.body()) > LARGE_BYTES:  # thousands of phonemes would hold up the loop
        return _respond(await asyncio.to_thread(validated, SynthesisRequest, fields), request)
    return _respond(validated(SynthesisRequest, fields), request)


@router.get("/synthesize", **speech_route({}, query_of(SynthesisRequest), **OWN_REPLY))
async def synthesize_from_address(request: Request) -> Response:
    """The same, for a player that takes an address."""
    return _respond(from_query(SynthesisRequest, request), request)


@router.post(
    "/vocode",
    **speech_route({"application/octet-stream": BINARY}, query_of(VocodeRequest), **OWN_REPLY),
)
async def vocode(request: Request) -> Response:
    """Turn a mel into speech. The body is a .npy file of frames by bands, in the voice's
    convention."""
    fields, mel = from_query(VocodeRequest, request), read_npy(await request.body())
    render = _render(request, fields.stream, _wants_json(request))
    return SpeechResponse(fields.options, mel, fields.stream, render, "mel")
