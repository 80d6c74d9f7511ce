import base64
import io
import json
import wave

import av
import openai
import pytest
import soundfile


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


def speech(client, **fields):
    return client.audio.speech.create(
        **{"model": "tts-1", "voice": "alloy", "input": "Good morning to you."} | fields
    ).content


@pytest.mark.parametrize("format", [None, "opus", "aac", "flac", "wav"])
def test_the_client_gets_each_format(client, format):
    content = speech(client, **({"response_format": format} if format else {}))
    with av.open(io.BytesIO(content)) as file:
        assert file.format.name == {None: "mp3", "opus": "ogg"}.get(format, format)
        assert 0.7 < sum(f.samples / f.sample_rate for f in file.decode(audio=0)) < 2.5


def test_pcm_is_24_khz_and_streams(client, server):
    fields = {"model": "x", "voice": "nova", "input": "Hello there.", "response_format": "pcm"}
    with client.audio.speech.with_streaming_response.create(**fields) as reply:
        content = b"".join(reply.iter_bytes())
    duration = server.result(text="Hello there.")["duration"]
    assert len(content) / 2 / 24000 == pytest.approx(duration, abs=0.001)


def test_voices_speed_and_our_own_fields(client):
    plain = speech(client, response_format="pcm")
    assert speech(client, response_format="pcm", voice={"id": "en-fastspeech2"}) == plain
    assert speech(client, response_format="pcm", instructions="Be calm.") == plain
    assert speech(client, response_format="pcm", voice="lj-tacotron2") != plain
    assert len(speech(client, response_format="pcm", speed=2)) < 0.55 * len(plain)
    assert len(speech(client, response_format="pcm", extra_body={"max_decoder_steps": 5})) < 3000


def test_events_carry_the_same_audio(client):
    lines = speech(client, stream_format="sse").decode().split("\n\n")[:-1]
    *deltas, done = (json.loads(line.removeprefix("data: ")) for line in lines)
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == speech(client)
    assert done["type"] == "speech.audio.done" and done["usage"]["total_tokens"] > 0


def test_errors_fill_the_clients_exceptions(client):
    with pytest.raises(openai.UnprocessableEntityError) as empty:
        speech(client, input=" ")
    assert (empty.value.param, empty.value.type) == ("input", "invalid_request_error")
    assert empty.value.request_id
    with pytest.raises(openai.NotFoundError, match="lj-fastspeech2"):
        speech(client, voice="nobody")


@pytest.mark.parametrize("text", ["...", "---", "🎉", "这是中文。", "<speak>🎉</speak>"])
def test_nothing_to_speak_is_a_short_silence(client, text):
    samples, rate = soundfile.read(io.BytesIO(speech(client, input=text, response_format="flac")))
    assert 0 < len(samples) < rate / 2 and not samples.any()
    assert speech(client, input=text)


@pytest.mark.parametrize(
    "fields",
    [{}, {"speed": None, "voice": None}, {"language": "en", "lang_code": "a"}, {"speed": "1.0"}],
)
def test_what_other_clients_send_is_spoken(client, server, fields):
    body = json.dumps({"input": "Good morning to you."} | fields)
    assert server.client.post("/v1/audio/speech", content=body).content == speech(client)


def test_wav_and_flac_have_true_lengths_unless_they_take_long(client, server):
    text = "Good morning to you, and to all who are with you today. " * 30
    frames = 256 * server.result(text=text)["frames"]
    with wave.open(io.BytesIO(speech(client, input=text, response_format="wav"))) as file:
        assert file.getnframes() == frames
    flac = speech(client, input=text, response_format="flac")
    assert len(soundfile.read(io.BytesIO(flac))[0]) == frames
    for fields in ({"input": text * 50}, {"input": "Hi.", "stream": True}):
        body = fields | {"response_format": "wav"}
        with server.client.stream("POST", "/v1/audio/speech", json=body) as reply:
            assert next(reply.iter_bytes(44))[40:] == b"\xff" * 4


def test_the_lists(client, server):
    assert client.models.retrieve("tts-1").id == "tts-1"
    with pytest.raises(openai.NotFoundError, match="tts-1-hd"):
        client.models.retrieve("whisper-1")
    assert "tts-1" in [model.id for model in client.models.list()]
    assert {"id": "tts-1"} in server.client.get("/v1/audio/models").json()["models"]
    listed = server.client.get("/v1/audio/voices").json()["voices"]
    assert {"id": "lj-tacotron2", "name": "lj-tacotron2"} in listed
