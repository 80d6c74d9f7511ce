import asyncio

import pytest

from tests.agents import ANSWER, LONG_ANSWER, socket_url, tokens_of, whole_seconds, work_stops

pytest.importorskip("pipecat", reason="run by `make clients`")
import aiohttp
from pipecat.frames import frames
from pipecat.services.cartesia.tts import CartesiaHttpTTSService, CartesiaTTSService
from pipecat.services.openai.tts import OpenAITTSService
from pipecat.services.tts_service import TextAggregationMode
from pipecat.tests.utils import SleepFrame, run_test

KINDS = ["sentences", "tokens", "cartesia-http", "openai"]


def service_of(server, kind, session, voice=None):
    if kind == "openai":
        settings = OpenAITTSService.Settings(voice=voice or "alloy")
        return OpenAITTSService(api_key="sesame", base_url=f"{server.url}/v1", settings=settings)
    if kind == "cartesia-http":
        return CartesiaHttpTTSService(
            api_key="sesame", base_url=server.url, aiohttp_session=session
        )
    mode = TextAggregationMode.TOKEN if kind == "tokens" else TextAggregationMode.SENTENCE
    url = socket_url(server.url)
    return CartesiaTTSService(api_key="sesame", url=url, text_aggregation_mode=mode)


def answer(text):
    tokens = map(frames.LLMTextFrame, tokens_of(text))
    return [frames.LLMFullResponseStartFrame(), *tokens, frames.LLMFullResponseEndFrame()]


def run(server, kind, sent, voice=None):
    """The frames that leave the pipeline."""

    async def pipeline():
        async with aiohttp.ClientSession() as session:
            service = service_of(server, kind, session, voice)
            return await run_test(service, frames_to_send=sent, start_timeout=60)

    down, up = asyncio.run(pipeline())
    assert not [frame for frame in up if isinstance(frame, frames.ErrorFrame)]
    return down


def seconds_of(down):
    sounds = (frame for frame in down if isinstance(frame, frames.TTSAudioRawFrame))
    return sum(len(frame.audio) / 2 / frame.sample_rate for frame in sounds)


def heard(down):
    """What the agent's memory is told was spoken."""
    return [frame for frame in down if isinstance(frame, frames.TTSTextFrame)]


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_is_spoken_to_its_end(server, kind):
    down = run(server, kind, answer(ANSWER))
    assert seconds_of(down) == pytest.approx(whole_seconds(server), rel=0.15)
    assert "".join("".join(frame.text for frame in heard(down)).split()) == "".join(ANSWER.split())
    if kind in ("sentences", "tokens"):
        *_, say, goodbye = heard(down)
        assert (say.text.strip(), goodbye.text.strip()) == ("say", "goodbye.")
        assert 0.1 < (goodbye.pts - say.pts) / 1e9 < 0.6


def test_a_voice_of_ours_goes_by_a_stock_name(server):
    own = server.post(
        {"X-API-Key": "sesame"}, text="Hello.", voice="onyx", format="pcm", sample_rate=24000
    )
    down = run(server, "openai", answer("Hello."), voice="onyx")
    assert b"".join(getattr(frame, "audio", b"") for frame in down) == own.content


@pytest.mark.parametrize("kind", KINDS)
def test_an_interruption_stops_the_work_and_the_next_turn_speaks(server, kind):
    long = frames.TTSSpeakFrame(LONG_ANSWER)
    sent = [long, SleepFrame(1.0), frames.InterruptionFrame(), SleepFrame(0.2), *answer("Go on.")]
    with work_stops(server):
        down = run(server, kind, sent)
    [cut] = [at for at, frame in enumerate(down) if isinstance(frame, frames.InterruptionFrame)]
    assert seconds_of(down[cut:]) == pytest.approx(whole_seconds(server, "Go on."), abs=0.05)


def test_the_guides_example_speaks(from_the_guide):
    async def pipeline():
        service = from_the_guide("pipecat")
        return await run_test(service, frames_to_send=answer("Hello there."), start_timeout=60)

    assert seconds_of(asyncio.run(pipeline())[0]) > 0.5
