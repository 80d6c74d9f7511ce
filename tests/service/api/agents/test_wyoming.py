"""Wyoming, through its own client, as Home Assistant calls it."""

import asyncio
import socket

import pytest
from wyoming.client import AsyncClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStop,
    SynthesizeVoice,
)

from tests.agents import ANSWER, LONG_ANSWER, tokens_of, whole_seconds, work_stops
from tests.servers import wait_until


def exchange(server, *steps):
    """Sends each event, and for each string reads up to an event of that type, or the end."""

    async def run():
        events = []
        async with AsyncClient.from_uri(server.wyoming) as client:
            for step in steps:
                if not isinstance(step, str):
                    await client.write_event(step if isinstance(step, Event) else step.event())
                while isinstance(step, str) and (event := await client.read_event()):
                    events.append(event)
                    if event.type == step:
                        break
        return events

    return asyncio.run(asyncio.wait_for(run(), 60))


def audio_of(events):
    return b"".join(event.payload for event in events if event.type == "audio-chunk")


def test_it_describes_its_voices(server):
    described, pong = exchange(server, Describe(), "info", Ping("hi"), "pong")
    [program] = Info.from_event(described).tts
    assert program.supports_synthesize_streaming and program.installed and pong.data["text"] == "hi"
    assert [(voice.name, voice.languages, voice.installed) for voice in program.voices] == [
        ("en-fastspeech2", ["en"], True),
        ("lj-fastspeech2", ["en"], True),
        ("lj-tacotron2", ["en"], True),
        ("de-fastspeech2", ["de"], True),
    ]


def test_requests_in_a_row_give_the_sound_of_http(server):
    chosen = SynthesizeVoice(name="lj-tacotron2", speaker="default")
    requests = Synthesize(ANSWER), Synthesize("Hello.", chosen)
    events = exchange(server, *requests, "audio-stop", "audio-stop")
    assert events[0].type == "audio-start"
    assert [events[0].data[name] for name in ("rate", "width", "channels")] == [22050, 2, 1]
    first = server.post(text=ANSWER, format="pcm").content
    assert (
        audio_of(events)
        == first + server.post(text="Hello.", format="pcm", voice=chosen.name).content
    )


def test_streamed_text_is_spoken_as_it_comes_and_only_once(server):
    chunks = [SynthesizeChunk(token) for token in tokens_of(ANSWER)]
    start = SynthesizeStart(SynthesizeVoice(language="en-GB"))
    ending = Synthesize(ANSWER), SynthesizeStop(), "synthesize-stopped"
    events = exchange(server, start, *chunks[:12], "audio-chunk", *chunks[12:], *ending)
    kinds = [event.type for event in events if event.type != "audio-chunk"]
    assert kinds == ["audio-start", "audio-stop", "synthesize-stopped"]
    assert len(audio_of(events)) / 44100 == pytest.approx(whole_seconds(server), abs=0.4)


def test_an_emoji_alone_is_a_short_silence(server):
    assert set(audio_of(exchange(server, Synthesize("🎉"), "audio-stop"))) == {0}


def test_a_hang_up_stops_the_work(server):
    with work_stops(server):
        exchange(server, SynthesizeStart(), SynthesizeChunk(LONG_ANSWER), "audio-chunk")


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (Synthesize("Hi.", SynthesizeVoice(name="nobody")), "lj-tacotron2"),
        (Synthesize("<speak>Open"), "SSML"),
        (Event("synthesize", {"text": 5}), "text"),
        (SynthesizeChunk("Hi."), "synthesize-start"),
    ],
)
def test_a_fault_is_named_and_ends_the_connection(server, event, cause):
    [error] = exchange(server, event, "nothing")
    assert error.type == "error" and cause in error.data["text"]


@pytest.mark.parametrize(
    "content",
    [b"POST / HTTP/1.1\r\n", b"[]\n", b"{}\n", b'{"type": 1, "data": 2}\n', b"[" * 9000 + b"\n"]
    + [
        b'{"type": "synthesize", "%s_length": 99999999999}\n' % part
        for part in (b"data", b"payload")
    ],
    ids=lambda content: content[:30],
)
def test_rubbish_ends_the_connection_at_once(server, content):
    with socket.create_connection(("127.0.0.1", server.wyoming.rpartition(":")[2]), 30) as own:
        own.sendall(content)
        answer = own.makefile("rb").read()
    assert (b"limit" in answer) == (b"_length" in content)
    assert not [line for line in server.log if '"level": "error"' in line]


def test_it_is_off_by_default_and_says_that_it_has_no_key(fp32_server, keyed_server):
    assert fp32_server.wyoming is None
    wait_until(lambda: any(f"{keyed_server.wyoming} is open" in line for line in keyed_server.log))
