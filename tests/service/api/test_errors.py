import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.service import limits
from melserve.service.request import SynthesisRequest

JSON_BODY = {"Content-Type": "application/json"}


def error_of(reply, status):
    assert reply.status_code == status, reply.text
    assert reply.headers["x-request-id"]
    assert reply.json()["error"].keys() == {"message", "type", "param", "code"}
    return reply.json()["error"]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"text": ""}, "text"),
        ({"text": "🎉 ────"}, "text"),
        ({"text": 5}, "text"),
        ({"text": []}, "text"),
        ({"text": ["Fine.", 5]}, "text[1]"),
        ({"text": ["Fine.", "Fine.", "Fine.", "  "]}, "text[3]"),
        ({"text": "a" * (limits.TEXT_CHARACTERS + 1)}, "text"),
        ({"text": ["a"] * (limits.LIST_LENGTH + 1)}, "text"),
        ({"text": "<speak>Open"}, "text"),
        ({"tempo": 2}, "tempo"),
        ({"format": "ogg"}, "format"),
        ({"speed": 0}, "speed"),
        ({"speed": "2"}, "speed"),
        ({"pitch": float("nan")}, "pitch"),
        ({"stop_threshold": 1.5}, "stop_threshold"),
        ({"max_decoder_steps": 0}, "max_decoder_steps"),
        ({"seed": -1}, "seed"),
        ({"format": "opus", "sample_rate": 22050}, "sample_rate"),
        ({"format": "mel", "sample_rate": 16000}, "sample_rate"),
        ({"format": "mel", "stream": True}, "stream"),
        ({"text": ["One."], "stream": True}, "stream"),
        ({"text": "Slowly now. " * 16_000, "speed": 0.25, "sample_rate": 96000}, "text"),
        ({"text": "Finely now. " * 16_000, "sample_rate": 96000}, "text"),
        ({"include": ["alignments"]}, "include"),
        ({"text": ["One."], "include": ["stop_logits"]}, "include"),
        ({"voice": "lj-tacotron2", "format": "mel", "pitch": 1.2}, "pitch"),
        ({"lexicon": {"hello": ""}}, "lexicon"),
        ({"lexicon": {f"w{n}": "a" for n in range(2 * limits.LEXICON_ENTRIES)}}, "lexicon"),
        ({f"k{n}": n for n in range(100_000)}, "k0"),
    ],
)
def test_bad_input_is_a_422_that_names_the_field(server, fields, param):
    body = json.dumps({"text": "Hello."} | fields)
    error = error_of(server.client.post("/synthesize", content=body, headers=JSON_BODY), 422)
    assert error["param"] == param
    assert len(error["message"]) < 300


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff\xfe\xfd", b'{"text": "\\ud800"}', b"[" * 100_000]
)
def test_a_malformed_body_is_a_4xx(server, body):
    reply = server.client.post("/synthesize", content=body, headers=JSON_BODY)
    assert reply.status_code in (400, 422) and error_of(reply, reply.status_code)


def test_a_missing_content_type_is_named(server):
    reply = server.client.post("/synthesize", data={"text": "Hello."})
    assert "Content-Type" in error_of(reply, 422)["message"]


@pytest.mark.parametrize("name", ["nobody", "/etc/passwd", "hf://owner/name"])
def test_an_unknown_voice_is_a_404_that_lists_the_known(server, name):
    assert "lj-tacotron2" in error_of(server.post(text="Hi.", voice=name), 404)["message"]
    assert error_of(server.post(text="Hi.", speaker=name), 404)["param"] == "speaker"


def test_unknown_routes_and_methods_have_the_same_shape(server):
    error_of(server.client.get("/nowhere"), 404)
    error_of(server.client.put("/synthesize"), 405)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_a_413(server, chunked):
    parts = [b" " * 2**20] * 5
    body = iter(parts) if chunked else b"".join(parts)
    error_of(server.client.post("/synthesize", content=body, headers=JSON_BODY), 413)


VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-2, 2**65),
    st.floats(0, 5),
    st.text(max_size=12),
    st.sampled_from(["mel", "mp3", "opus", "lj-tacotron2", 8000, 44100]),
    st.lists(st.text(max_size=8), max_size=3),
    st.dictionaries(st.text(max_size=5), st.text(max_size=8), max_size=2),
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.text(max_size=40),
    st.dictionaries(st.sampled_from(sorted(SynthesisRequest.model_fields)), VALUES, max_size=2),
)
def test_no_request_gives_a_5xx(server, text, fields):
    assert server.post(**{"text": text} | fields).status_code in (200, 404, 422)
