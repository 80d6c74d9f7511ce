"""Requests as people type them, and as players send them."""

import io
import json

import numpy as np
import pytest
import soundfile

TEXT = "The café & bar is 50% full."


def test_every_form_gives_the_same_file(server):
    query, post = {"speed": "1.5", "format": "flac", "seed": "3"}, server.client.post
    fields = {"text": TEXT, "speed": 1.5, "format": "flac", "seed": 3}
    bodies = {
        "text/plain": TEXT.encode("utf-8-sig"),
        "Text/Plain; charset=ISO-8859-1": TEXT.encode("latin-1"),
        "text/markdown; charset=utf-16": TEXT.encode("utf-16"),
        "application/ssml+xml": f"<speak>{TEXT.replace('&', '&amp;')}</speak>",
        "application/json": json.dumps({"text": TEXT}),
    }
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    replies = [
        server.client.get("/synthesize", params=query | {"text": TEXT}),
        post("/synthesize", content=json.dumps(fields), headers=form),
        post("/synthesize", content=json.dumps(fields)),
    ]
    for kind, body in bodies.items():
        replies.append(
            post("/synthesize", params=query, content=body, headers={"Content-Type": kind})
        )
    assert {reply.content for reply in replies} == {server.post(**fields).content}


def test_a_query_may_stream_and_include(server):
    query = "/synthesize?text=Hello.&stream=true&include=phonemes,mel"
    line = server.client.get(query, headers={"Accept": "application/json"}).text.splitlines()[0]
    assert json.loads(line).keys() == {"data", "words", "marks", "phonemes", "mel"}


@pytest.mark.parametrize(
    ("query", "kind", "body", "cause"),
    [
        ("?speed=fast", "text/plain", b"Hi.", "speed"),
        ("?tempo=2", "text/plain", b"Hi.", "tempo: unknown field"),
        ("?text=Hi", "text/plain", b"Hi.", "query"),
        ("", "text/plain", b"caf\xe9", "UTF-8"),
        ("", "text/plain; charset=zlib", b"Hi.", "zlib"),
        ("", "application/ssml+xml", b"Hi.", "<speak"),
        ("", "application/x-www-form-urlencoded", b"Hi.", "text/plain"),
    ],
)
def test_a_fault_is_named(server, query, kind, body, cause):
    reply = server.client.post("/synthesize" + query, content=body, headers={"Content-Type": kind})
    assert reply.status_code == 422 and cause in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("asked", "part"),
    [("0-1", slice(2)), ("100000-", slice(100_000, None)), ("-10", slice(-10, None))],
)
def test_a_player_may_ask_for_a_part(server, asked, part):
    whole = server.post(text=TEXT * 2).content
    headers = {"Range": f"bytes={asked}"}
    reply = server.client.get("/synthesize", params={"text": TEXT * 2}, headers=headers)
    start, stop, _ = part.indices(len(whole))
    assert (reply.status_code, reply.content) == (206, whole[part])
    assert reply.headers["content-range"] == f"bytes {start}-{stop - 1}/{len(whole)}"


def test_alaw_is_g711_at_8_khz(server):
    layout = {"format": "RAW", "subtype": "ALAW", "samplerate": 8000, "channels": 1}
    heard, _ = soundfile.read(io.BytesIO(server.post(text=TEXT, format="alaw").content), **layout)
    expected, _ = soundfile.read(io.BytesIO(server.post(text=TEXT, sample_rate=8000).content))
    np.testing.assert_allclose(heard, expected, atol=0.02)
