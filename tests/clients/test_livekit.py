import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.agents import ANSWER, LONG_ANSWER, tokens_of, whole_seconds, work_stops

pytest.importorskip("livekit.agents", reason="run by `make clients`")
import aiohttp
from livekit.agents.tts import StreamAdapter
from livekit.agents.types import USERDATA_TIMED_TRANSCRIPT
from livekit.agents.utils import http_context
from livekit.plugins import cartesia, openai

KINDS = ["cartesia", "tts-1", "gpt-4o-mini-tts"]  # the last takes its audio as events


@asynccontextmanager
async def engine(server, kind):
    async with aiohttp.ClientSession() as session:
        if kind == "cartesia":
            own = cartesia.TTS(api_key="sesame", base_url=server.url, http_session=session)
        else:
            own = openai.TTS(api_key="sesame", base_url=f"{server.url}/v1", model=kind)
        async with own:
            yield own


def stream_of(tts):
    """As an agent's session gets one."""
    return (tts if tts.capabilities.streaming else StreamAdapter(tts=tts)).stream()


async def speak(tts, text):
    async with stream_of(tts) as stream:
        for token in tokens_of(text):
            stream.push_text(token)
        stream.end_input()
        return [event.frame async for event in stream]


def seconds_of(frames):
    return sum(frame.duration for frame in frames)


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_is_spoken_to_its_end(server, kind, caplog):
    async def run():
        async with engine(server, kind) as tts:
            return await speak(tts, ANSWER), await speak(tts, "")

    frames, _ = asyncio.run(run())
    assert seconds_of(frames) == pytest.approx(whole_seconds(server), rel=0.15)
    timed = [text for frame in frames for text in frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, ())]
    assert "".join(timed).split() == ANSWER.split()
    assert not [own for own in caplog.records if own.levelname in ("WARNING", "ERROR")]
    if kind == "cartesia":  # once a word has missed, each comes with a blank after it
        assert timed[-1] == " goodbye."
        assert timed[-1].end_time == pytest.approx(seconds_of(frames), abs=0.4)


def test_cartesias_whole_texts(server):
    async def run():
        async with engine(server, "cartesia") as tts:
            return await tts.synthesize(ANSWER).collect()

    assert asyncio.run(run()).duration == pytest.approx(whole_seconds(server), abs=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_an_interruption_stops_the_work_and_the_next_turn_speaks(server, kind):
    async def run():
        async with engine(server, kind) as tts:
            with work_stops(server):
                async with (
                    stream_of(tts) if kind == "cartesia" else tts.synthesize(LONG_ANSWER) as own
                ):
                    if kind == "cartesia":
                        own.push_text(LONG_ANSWER[:20_000])
                    await anext(own)
                assert seconds_of(await speak(tts, "Go on, please.")) > 0.5

    asyncio.run(run())


def test_the_guides_example_speaks(from_the_guide):
    async def run():
        async with http_context.open(), from_the_guide("livekit") as tts:
            return await speak(tts, "Hello there.")

    assert seconds_of(asyncio.run(run())) > 0.5
