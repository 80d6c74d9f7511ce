"""From a synthesis to a reply: bytes or JSON, whole or streamed. All that a reply holds in memory
is counted, and it holds its audio once."""

import asyncio
import io
import json
from base64 import b64encode
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

import numpy as np
from pydantic_core import to_json

from melserve.models.errors import InputError
from melserve.service import limits
from melserve.service.api.reply_encoder import WORKING_BYTES, ReplyEncoder, stream_bytes
from melserve.service.api.schemas import Summary
from melserve.service.api.speech_response import Reply
from melserve.service.encoding import AudioEncoder, media_type_of
from melserve.service.engine.checks import LEAST_SHARE
from melserve.service.engine.chunk import Chunk, Floats
from melserve.service.engine.synthesis import Synthesis
from melserve.service.engine.text_queue import TextProgress

JSON_LINES = "application/x-ndjson"
WARNINGS_HEADER_BYTES = 2000  # proxies refuse replies whose headers pass 4 kB

File = list[bytearray]


def _items(values: list[Any]) -> bytes:
    """As they stand in a JSON array, each after a comma."""
    return b"," + to_json(values)[1:-1] if values else b""


def _timed_items(chunk: Chunk, name: str) -> bytes:
    if name == "words":
        return _items(
            [{"text": w.text, "start": w.start, "end": w.end, "span": w.span} for w in chunk.words]
        )
    entries = (own._asdict().items() for own in getattr(chunk, name))
    return _items([{k: v for k, v in own if v is not None or k == "word"} for own in entries])


def _number_items(values: Floats) -> list[bytes]:
    """A few rows at a time, so that other threads get the interpreter."""
    parts = (values[at : at + 64] for at in range(0, len(values), 64))
    return [_items(part.astype(np.float64).round(6).tolist()) for part in parts]


def _array(name: str, items: Iterable[bytes]) -> list[bytes]:
    first, *rest = [item for item in items if item] or [b","]
    return [f',"{name}":['.encode(), first[1:], *rest, b"]"]


def _base64(name: str, blocks: Iterable[bytes | bytearray]) -> Iterator[bytes]:
    yield f'"{name}":"'.encode()
    yield from map(b64encode, blocks)
    yield b'"'


class _Spoken:
    """One text's part of a reply, as it grows."""

    def __init__(
        self, synthesis: Synthesis, text: TextProgress, keeps_extras: bool = False
    ) -> None:
        """`keeps_extras` gathers what a stream would send beside each chunk."""
        self._synthesis, self.text, controls = synthesis, text, synthesis.controls
        self._encoder, mel = ReplyEncoder(synthesis), synthesis.voice.config.mel
        traces = synthesis.options.traces
        traces += ["step_times"] * ("alignments" in traces)
        self._traces: dict[str, list[bytes]] = {name: [] for name in traces}
        self.timed_names = ["words", "marks", *["phonemes"] * controls.with_phonemes]
        self.timed: dict[str, list[bytes]] = {name: [] for name in self.timed_names * keeps_extras}
        keeps_mel = keeps_extras and controls.with_mel
        self.mel = AudioEncoder("mel", mel, mel.sample_rate) if keeps_mel else None
        self._json_bytes = 0

    @property
    def size(self) -> int:
        return self._encoder.size + self._json_bytes + (self.mel.size if self.mel else 0)

    async def write(self, chunk: Chunk) -> bytes:
        for name, items in self.timed.items():
            items.append(_timed_items(chunk, name))
            self._json_bytes += len(items[-1])
        for name, items in self._traces.items():
            if (values := getattr(chunk, name)) is not None:
                items += (fresh := await asyncio.to_thread(_number_items, values))
                self._json_bytes += sum(map(len, fresh))
        if self.mel and chunk.mel is not None:
            self.mel.write(chunk.mel)
        return await self._encoder.write(chunk.data)

    async def finish(self) -> File:
        encoder = self._encoder
        del self._encoder  # a list's codecs together would take far more than its files
        return await encoder.finish()

    def summary(self) -> list[bytes]:
        """The fields of `Summary`, without the opening brace."""
        synthesis, text, mel = self._synthesis, self.text, self._synthesis.voice.config.mel
        totals = Summary(
            sample_rate=synthesis.sample_rate,
            duration=text.frames / mel.frame_rate,
            frames=text.frames,
            stop_reason=text.stop_reason,
            cut_spans=text.cut_spans,
            normalized_text=text.normalized_text,
            warnings=text.warnings,
            mel_convention=mel
            if synthesis.controls.with_mel or not synthesis.controls.audio
            else None,
        )
        traces = (part for trace in self._traces.items() for part in _array(*trace))
        return [totals.model_dump_json(exclude_none=True).encode()[1:-1], *traces, b"}"]


def _check_size(size: float) -> None:
    if size > limits.REPLY_BYTES:
        raise InputError(
            f"the reply is over the limit of {limits.REPLY_BYTES:,} bytes; stream it, choose a "
            "compressed format, or send the text in parts"
        )


async def _whole(synthesis: Synthesis, keeps_extras: bool) -> list[tuple[_Spoken, File]]:
    """Each text with its file. What it is expected to take is held from the start, so that a
    request is refused at once and not halfway."""
    expected = synthesis.expected_seconds * synthesis.byte_rate
    _check_size(LEAST_SHARE * expected)
    held = min(int(expected), limits.REPLY_BYTES)
    synthesis.hold(WORKING_BYTES + held)
    texts, done, done_bytes = synthesis.text_queue.texts, [], 0
    spoken = _Spoken(synthesis, texts[0], keeps_extras)
    async for chunk in synthesis:
        if texts[chunk.text_index] is not spoken.text:
            done_bytes += spoken.size
            done.append((spoken, await spoken.finish()))
            spoken = _Spoken(synthesis, texts[chunk.text_index], keeps_extras)
        await spoken.write(chunk)
        if (size := done_bytes + spoken.size) > held:
            _check_size(size)
            synthesis.hold(WORKING_BYTES + size)
    synthesis.hold(WORKING_BYTES + done_bytes + spoken.size)
    return [*done, (spoken, await spoken.finish())]


async def _blocks(blocks: Iterable[bytes | bytearray]) -> AsyncIterator[bytes]:
    for block in blocks:
        yield bytes(block)


def _warnings_header(warnings: list[str]) -> str:
    """A JSON array, which is ASCII and one line whatever the caller's text held."""
    kept = list(warnings)
    while len(header := json.dumps(kept).replace("\x7f", "\\u007f")) > WARNINGS_HEADER_BYTES:
        kept[-2:] = ["and more, which a JSON reply lists"]
    return header


async def whole_file(synthesis: Synthesis) -> Reply:
    [(spoken, file)] = await _whole(synthesis, keeps_extras=False)
    headers = {
        "Content-Length": str(sum(map(len, file))),
        "X-Sample-Rate": str(synthesis.sample_rate),
        "X-Stop-Reason": spoken.text.stop_reason,
        "X-Frames": str(spoken.text.frames),
        "X-Warnings": _warnings_header(spoken.text.warnings),
    }
    if not synthesis.controls.audio:
        headers["X-Mel-Convention"] = synthesis.voice.config.mel.model_dump_json()
    return Reply(media_type_of(synthesis.options.format), headers, _blocks(file or [b""]))


async def json_results(synthesis: Synthesis) -> Reply:
    """The shape of `Results`. A file becomes base64 only as it is sent."""
    results, size = [], len(b'{"results":[]}') - 1
    for spoken, file in await _whole(synthesis, keeps_extras=True):
        files = {"data": file} | ({"mel": spoken.mel.finish()} if spoken.mel else {})
        timed = (part for items in spoken.timed.items() for part in _array(*items))
        fields = [*timed, b",", *spoken.summary()]
        results.append((files, fields))
        size += 1 + sum(map(len, fields))
        size += sum(len(f',"{n}":""') + 4 * -(-sum(map(len, own)) // 3) for n, own in files.items())

    def blocks() -> Iterator[bytes]:
        for index, (files, fields) in enumerate(results):
            for place, file in enumerate(files.items()):
                yield b"," if place else b",{" if index else b'{"results":[{'
                yield from _base64(*file)
            yield from fields
        yield b"]}"

    return Reply("application/json", {"Content-Length": str(size)}, _blocks(blocks()))


def _stream(synthesis: Synthesis, media_type: str, blocks: AsyncIterator[bytes]) -> Reply:
    headers = {"X-Sample-Rate": str(synthesis.sample_rate), "X-Accel-Buffering": "no"}
    return Reply(media_type, headers, blocks)


async def _streamed(
    synthesis: Synthesis, spoken: _Spoken
) -> AsyncIterator[tuple[bytes, Chunk | None]]:
    """The new bytes of the file with their chunk, and then its last bytes."""
    synthesis.hold(held := stream_bytes(synthesis))
    async for chunk in synthesis:
        data = await spoken.write(chunk)
        if synthesis.controls.trace:
            synthesis.hold(held + spoken.size)
        yield data, chunk
    yield b"".join(await spoken.finish()), None


async def audio_stream(synthesis: Synthesis) -> Reply:
    parts = _streamed(synthesis, _Spoken(synthesis, synthesis.text_queue.texts[0]))
    blocks = (data async for data, _ in parts if data)
    reply = _stream(synthesis, media_type_of(synthesis.options.format), blocks)
    warnings = await asyncio.to_thread(synthesis.early_warnings)  # beside the first sentence's work
    headers = {**reply.headers, "X-Warnings": _warnings_header(warnings)}
    return reply._replace(headers=headers, has_stop_reason=False)


def _line(data: bytes, chunk: Chunk | None, timed_names: Iterable[str]) -> Iterator[bytes]:
    yield from (b"{", *_base64("data", [data]))
    for name in timed_names:
        yield from _array(name, [_timed_items(chunk, name)] if chunk else [])
    if chunk and chunk.mel is not None:
        np.save(file := io.BytesIO(), np.ascontiguousarray(chunk.mel))
        yield from (b",", *_base64("mel", [file.getvalue()]))
    yield b"}\n"


async def json_lines(synthesis: Synthesis) -> Reply:
    """Lines in the shape of `StreamLine`, and then one of `Summary`."""

    async def lines() -> AsyncIterator[bytes]:
        spoken = _Spoken(synthesis, synthesis.text_queue.texts[0])
        async for data, chunk in _streamed(synthesis, spoken):
            if data or chunk:
                yield b"".join(_line(data, chunk, spoken.timed_names))
        for part in (b"{", *spoken.summary(), b"\n"):
            yield part

    return _stream(synthesis, JSON_LINES, lines())
