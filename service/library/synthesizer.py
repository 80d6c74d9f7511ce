"""`melserve.load`: the engine inside a Python program."""

import asyncio
import copy
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any, Self, overload

import numpy as np
import torch
from numpy.typing import ArrayLike

from melserve.models.errors import MelserveError
from melserve.models.voice import Voice
from melserve.service.engine.chunk import Chunk
from melserve.service.engine.engine import Engine
from melserve.service.engine.mels import check_array
from melserve.service.engine.synthesis import Synthesis
from melserve.service.engine.voice import VoiceInfo
from melserve.service.library.fork_guard import ForkGuard
from melserve.service.library.speech import Speech
from melserve.service.library.stream import SpeechStream, TextSource
from melserve.service.request import (
    Content,
    SpeechOptions,
    SynthesisRequest,
    VocodeRequest,
    characters_in,
    validated,
)
from melserve.service.settings import EngineSettings
from melserve.service.sources import read_own_lexicon, read_voices

ROUTE = "python"
VoiceSource = str | os.PathLike[str]
Texts = str | Sequence[str] | None


class Synthesizer:
    """Any number of threads and event loops may share one. Their requests share its batches."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.device, self.precision = str(engine.backend.device), engine.precision
        self.voices: Mapping[str, VoiceInfo] = {
            name: own.info for name, own in engine.voices.items()
        }
        self._is_closed = False
        self._fork_guard = ForkGuard()
        weakref.finalize(self, engine.abandon)

    def close(self) -> None:
        """Ends its threads, and any request that is still under way."""
        self._is_closed = True
        if not self._fork_guard.is_forked:  # a child may have inherited a held lock
            self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def _start(self, options: SpeechOptions, stream: bool, content: Content | None) -> Synthesis:
        self._fork_guard.check_process()
        if self._is_closed:
            raise MelserveError("this synthesizer has been closed")
        characters = 0 if content is None else characters_in(content)
        return self._engine.start(options, ROUTE, stream, characters)

    def _speak(self, options: SpeechOptions, content: Content) -> list[Speech]:
        with self._start(options, False, content) as synthesis:
            synthesis.submit(content)
            return _speeches(synthesis, synthesis)

    async def _speak_async(self, options: SpeechOptions, content: Content) -> list[Speech]:
        with self._start(options, False, content) as synthesis:
            if synthesis.is_quick_to_submit(content):
                synthesis.submit(content)
            else:
                await asyncio.to_thread(synthesis.submit, content)
            chunks = [chunk async for chunk in synthesis]
        if len(chunks) < 64:
            return _speeches(synthesis, chunks)
        return await asyncio.to_thread(_speeches, synthesis, chunks)

    @overload
    def synthesize(self, text: str | None = None, **fields: Any) -> Speech: ...
    @overload
    def synthesize(self, text: list[str] | tuple[str, ...], **fields: Any) -> list[Speech]: ...
    def synthesize(self, text: Texts = None, **fields: Any) -> Speech | list[Speech]:
        """`fields` are those of `POST /synthesize`, such as `phonemes` in place of the text. A
        list of texts gives a list."""
        speeches = self._speak(*_text_request(text, fields))
        return speeches if isinstance(text, list | tuple) else speeches[0]

    @overload
    async def asynthesize(self, text: str | None = None, **fields: Any) -> Speech: ...
    @overload
    async def asynthesize(
        self, text: list[str] | tuple[str, ...], **fields: Any
    ) -> list[Speech]: ...
    async def asynthesize(self, text: Texts = None, **fields: Any) -> Speech | list[Speech]:
        """The same, without holding the event loop. Cancelling its task stops its work."""
        speeches = await self._speak_async(*_text_request(text, fields))
        return speeches if isinstance(text, list | tuple) else speeches[0]

    def vocode(self, mel: ArrayLike, **fields: Any) -> Speech:
        """The sound of a mel [frames, bands]. `fields` are those of `POST /vocode`."""
        return self._speak(*_mel_request(mel, fields))[0]

    async def avocode(self, mel: ArrayLike, **fields: Any) -> Speech:
        return (await self._speak_async(*_mel_request(mel, fields)))[0]

    def stream(self, text: TextSource = None, *, live: bool = True, **fields: Any) -> SpeechStream:
        """Chunks of speech from a text, from an iterable of its fragments, or from `push`.

        A `live` stream starts quickly and stays ahead of a listener. Otherwise it is made as a
        whole reply is, which is faster in all.
        """
        if isinstance(text, str) or "phonemes" in fields:
            if text is not None and not isinstance(text, str):
                raise MelserveError("give stream() fragments or phonemes, and not both")
            options, whole = _text_request(text, fields)
            return SpeechStream(self._start(options, live, whole), None, whole, self)
        synthesis = self._start(validated(SpeechOptions, fields), live, None)
        return SpeechStream(synthesis, text, None, self)


def _check_whole(request: SynthesisRequest | VocodeRequest) -> None:
    if request.stream:
        raise MelserveError("leave out stream=True; stream() gives speech in chunks")


def _text_request(text: object, fields: Mapping[str, Any]) -> tuple[SpeechOptions, Content]:
    given = {**fields, "text": text}
    listed = {name: list(own) for name, own in given.items() if isinstance(own, tuple)}
    _check_whole(request := validated(SynthesisRequest, given | listed))
    return request, request.content


def _mel_request(mel: ArrayLike, fields: Mapping[str, Any]) -> tuple[SpeechOptions, Content]:
    _check_whole(request := validated(VocodeRequest, fields))
    values = mel.detach().cpu().float() if isinstance(mel, torch.Tensor) else mel
    return request.options, check_array(np.asarray(values))


def _speeches(synthesis: Synthesis, chunks: Iterable[Chunk]) -> list[Speech]:
    by_text = groupby(chunks, lambda chunk: chunk.text_index)
    return [
        Speech(synthesis, synthesis.text_queue.texts[index], list(own)) for index, own in by_text
    ]


def _read(
    voice: VoiceSource | Sequence[VoiceSource] | Voice | None, settings: EngineSettings
) -> dict[str, Voice]:
    if isinstance(voice, Voice):
        return {"voice": copy.deepcopy(voice)}  # its owner may go on training it
    sources = [voice] if isinstance(voice, str | os.PathLike) else voice or []
    with torch.random.fork_rng([]):  # building a network draws numbers
        return read_voices([os.fspath(source) for source in sources], settings)


def load(
    voice: VoiceSource | Sequence[VoiceSource] | Voice | None = None, **options: Any
) -> Synthesizer:
    """`voice` is what `--voice` takes, or a list of such; by default, the bundled voices.

    `options` are those of `melserve serve` that do not concern HTTP, such as `device`,
    `precision`, `vocoder` and `lexicon`.
    """
    settings = validated(EngineSettings, options)
    with ThreadPoolExecutor(1) as loader:  # a thread that has used torch keeps a team of threads
        voices = loader.submit(_read, voice, settings).result()
    engine = Engine(settings)
    try:
        engine.load(voices, read_own_lexicon(settings, voices)).result()
    except BaseException:
        engine.close()
        raise
    return Synthesizer(engine)
