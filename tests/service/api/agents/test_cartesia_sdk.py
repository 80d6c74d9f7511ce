"""Cartesia's own Python client."""

import io

import pytest
import soundfile
from cartesia import AuthenticationError, Cartesia

from tests.agents import ANSWER, LONG_ANSWER, tokens_of, whole_seconds, work_stops

VOICE = {"mode": "id", "id": "6ccbfb76-1fc6-48f7-b71d-91ac6298247b"}
FLOATS = {"container": "raw", "encoding": "pcm_f32le", "sample_rate": 44100}


def client_of(server, key="sesame"):
    """With one address alone, it would call Cartesia's own host."""
    socket_url = server.url.replace("http", "ws")
    return Cartesia(api_key=key, base_url=server.url, websocket_base_url=socket_url, max_retries=0)


@pytest.fixture
def connection(keyed_server):
    with client_of(keyed_server) as client, client.tts.websocket_connect() as own:
        yield own


def seconds_of(events):
    return sum(len(event.audio) for event in events if event.type == "chunk") / 4 / 44100


def test_an_answer_is_spoken_to_its_end(keyed_server, connection):
    context = connection.context(voice=VOICE, add_timestamps=True, timeout=60)
    for token in tokens_of(ANSWER):
        context.push(token)
    context.no_more_inputs()
    events = list(context.receive())
    words = [w for own in events if own.type == "timestamps" for w in own.word_timestamps.words]
    assert words == ANSWER.split() and events[-1].type == "done"
    assert seconds_of(events) == pytest.approx(whole_seconds(keyed_server), abs=0.4)


def test_an_interruption_stops_the_work_and_the_next_turn_speaks(keyed_server, connection):
    with work_stops(keyed_server):
        context = connection.context(voice=VOICE, timeout=60)
        context.push(LONG_ANSWER)
        next(context.receive())
        context.cancel()
    context = connection.context(voice=VOICE, timeout=60)
    context.push("Go on.", continue_=False)
    own = [event for event in context.receive() if event.context_id == context._context_id]
    assert seconds_of(own) == pytest.approx(whole_seconds(keyed_server, "Go on."), abs=0.01)


def test_bytes(keyed_server):
    fields = {"model_id": "sonic-3", "transcript": ANSWER, "voice": VOICE}
    fields["output_format"] = FLOATS | {"container": "wav"}
    with client_of(keyed_server) as client:
        file = soundfile.info(io.BytesIO(client.tts.generate(**fields).read()))
    assert file.duration == pytest.approx(whole_seconds(keyed_server), abs=0.01)
    with client_of(keyed_server, "wrong") as client, pytest.raises(AuthenticationError):
        client.tts.generate(**fields)
