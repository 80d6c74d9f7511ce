"""Phonemes out and in, the mel beside the audio, and `/vocode`."""

import io
import json
from base64 import b64decode
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.service import limits

TEXT = "Dr. Vale paid $40.25 for it. Shall we go?\n\nYes, we shall."
JSON = {"Accept": "application/json"}
FRAME = 256 / 22050


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def array_of(text):
    return np.load(io.BytesIO(b64decode(text)))


def phonemes_of(server, text=TEXT, **fields):
    return server.result(text=text, include=["phonemes"], **fields)["phonemes"]


def test_phonemes_label_the_alignments_and_the_words(server, voice):
    result = server.result(text=TEXT, voice=voice, include=["phonemes", "alignments"])
    phonemes, words = result["phonemes"], result["words"]
    sizes = [len(list(own)) for _, own in groupby(phonemes, lambda entry: entry["piece"])]
    assert sizes == [size for size, _ in groupby(map(len, result["alignments"]))]
    assert [own["symbol"] for own in phonemes if own["word"] == 1] == ["V", "EY1", "L"]
    for place, word in enumerate(words):
        own = [entry for entry in phonemes if entry["word"] == place]
        assert (own[0]["start"], own[-1]["end"]) == (word["start"], word["end"])
    assert phonemes[-1]["end"] == pytest.approx(result["duration"])
    assert len(result["step_times"]) == len(result["alignments"])
    assert result["step_times"][-1] == pytest.approx(result["duration"], abs=5 * FRAME)
    assert ("pitch" in phonemes[0]) == ("fastspeech2" in voice)
    assert 120 < np.median([own.get("pitch", 200) for own in phonemes]) < 300


def test_a_stream_has_the_same_phonemes_and_mel(server, voice):
    fields = {"text": TEXT, "voice": voice, "include": ["phonemes", "mel"]}
    whole = server.result(**fields)
    *lines, _ = map(json.loads, server.post(JSON, stream=True, **fields).text.splitlines())
    assert [own for line in lines for own in line["phonemes"]] == whole["phonemes"]
    mel = np.concatenate([array_of(line["mel"]) for line in lines if "mel" in line])
    alone = np.load(io.BytesIO(server.post(text=TEXT, voice=voice, format="mel").content))
    for other in (mel, alone):
        np.testing.assert_array_equal(array_of(whole["mel"]), other)
    assert whole["data"] == server.result(text=TEXT, voice=voice)["data"]
    assert whole["mel_convention"]["bands"] == 80


def test_cut_speech_keeps_every_token_and_names_the_lost_words(server, voice):
    text = "One two three four five six. Seven."
    fields = {"text": text, "voice": voice, "include": ["phonemes"]}
    cut = server.result(max_decoder_steps=20, **fields)
    assert len(cut["phonemes"]) == len(server.result(**fields)["phonemes"])
    assert {own["word"] for own in cut["phonemes"]} == {None, *range(len(cut["words"]))}
    assert text[slice(*cut["cut_spans"][0])].endswith("five six")
    assert server.result(**fields)["cut_spans"] == []


@pytest.mark.parametrize("fields", [{}, {"speed": 1.3, "pitch": 1.6, "energy": 0.5, "seed": 3}])
@pytest.mark.parametrize(
    "text", [TEXT, "word after word " * 30, '<speak>A<break time="1s"/>B</speak>']
)
def test_its_own_phonemes_give_its_own_audio(server, voice, text, fields):
    own = server.result(text=text, voice=voice, include=["phonemes"], **fields)
    again = server.result(phonemes=own["phonemes"], voice=voice, include=["phonemes"], **fields)
    assert again["data"] == own["data"]
    assert [entry["word"] for entry in again["phonemes"]] == [e["word"] for e in own["phonemes"]]


def test_symbols_alone_are_enough(server, voice):
    text = "Hello there. Go on!"
    symbols = [own["symbol"] for own in phonemes_of(server, text, voice=voice)]
    expected = server.post(text=text, voice=voice).content
    assert server.post(phonemes=symbols, voice=voice).content == expected
    assert server.post(phonemes=[s for s in symbols if s != "^"], voice=voice).content == expected
    cat = server.result(phonemes=["K", "AE1", "T"], voice=voice)
    assert cat["data"] == server.result(text="Cat.", voice=voice)["data"]
    assert [(word["text"], word["span"]) for word in cat["words"]] == [("K AE1 T", [0, 3])]
    assert server.result(phonemes=["K", "AE1", "T", " "] * 120, voice=voice)["duration"] > 20


def test_fastspeech2_obeys_an_edited_list(server):
    def held(**changes):
        phonemes = phonemes_of(server, "Go on.")
        vowel = next(own for own in phonemes if own["symbol"] == "OW1")
        vowel |= {"end": vowel["start"] + 0.5} | changes
        result = server.result(phonemes=phonemes, format="pcm", include=["phonemes"])
        [heard] = [own for own in result["phonemes"] if own["symbol"] == "OW1"]
        assert heard["end"] - heard["start"] == pytest.approx(0.5, abs=FRAME)
        start = int((heard["start"] + 0.1) * 22050)
        return np.frombuffer(b64decode(result["data"]), "<i2")[start : start + 4096].astype(float)

    def pitch_of(samples):
        return 22050 / (
            60 + np.correlate(samples, samples, "full")[len(samples) + 59 :][:120].argmax()
        )

    for hertz in (170, 260):
        assert pitch_of(held(pitch=hertz)) == pytest.approx(hertz, rel=0.12)
    assert held(energy=1.5).std() > 1.5 * held(energy=0.15).std()


def test_gaps_are_pauses_and_what_cannot_be_obeyed_is_told(server):
    phonemes = phonemes_of(server, "Go on now.")
    moved = [own | {"start": own["start"] + 1, "end": own["end"] + 1} for own in phonemes[4:]]
    result = server.result(phonemes=phonemes[:4] + moved, speed=2)
    assert result["words"][1]["start"] == pytest.approx(moved[0]["start"], abs=FRAME)
    assert ["speed" in own for own in result["warnings"]] == [True]
    assert len(server.result(phonemes=phonemes, voice="lj-tacotron2")["warnings"]) == 3


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("QQ", "'QQ'"),
        (5, "phonemes[1]"),
        ({"symbol": "T", "start": 1}, "both"),
        ({"symbol": "T", "start": 2, "end": 1}, "before"),
        ({"symbol": "T", "pitch": 0}, "pitch from"),
        ({"symbol": "T", "energy": 1e300}, "energy from"),
        ({"symbol": "T", "length": 1}, "phonemes[1].length: unknown field"),
        ({"symbol": "T", "start": 0, "end": 500}, "seconds"),
    ],
)
def test_a_bad_phoneme_is_named(server, entry, cause):
    reply = server.post(phonemes=["K", entry])
    assert reply.status_code == 422 and cause in reply.json()["error"]["message"]


def test_text_and_phonemes_exclude_each_other(server):
    assert "not both" in server.post(text="Hi.", phonemes=["K"]).json()["error"]["message"]
    assert server.post(phonemes=["K"] * (limits.PHONEMES + 1)).status_code == 422


SYMBOLS = st.sampled_from(["^", "_", " ", ".", ",", "K", "AE1"])
TIMES = st.tuples(st.floats(0, 2), st.floats(0, 0.3))
ENTRIES = st.builds(
    lambda entry, times: entry | ({"start": times[0], "end": sum(times)} if times else {}),
    st.fixed_dictionaries(
        {"symbol": SYMBOLS},
        optional={
            "word": st.integers(0, 2),
            "piece": st.integers(0, 1),
            "pitch": st.floats(5, 5000),
        },
    ),
    st.none() | TIMES,
)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.lists(ENTRIES | SYMBOLS, min_size=1, max_size=6), st.sampled_from(["lj-tacotron2", None]))
def test_any_list_of_known_symbols_speaks(server, phonemes, voice):
    result = server.result(phonemes=phonemes, voice=voice, include=["phonemes"])
    assert len(result["phonemes"]) >= len(phonemes) and result["frames"]


@pytest.mark.parametrize(
    "query", [{}, {"format": "alaw", "seed": 7}, {"format": "pcm", "stream": True}]
)
def test_its_own_mel_gives_its_own_audio(server, voice, query):
    mel = server.post(text=TEXT, voice=voice, format="mel", seed=query.get("seed", 0)).content
    reply = server.client.post("/vocode", params=query | {"voice": voice}, content=mel)
    assert reply.content == server.post(text=TEXT, voice=voice, **query).content


def test_a_mel_shows_where_a_long_sentence_was_cut(server):
    text = "word after word " * 30
    reply = server.client.post("/vocode", content=server.post(text=text, format="mel").content)
    assert reply.content == server.post(text=text).content


def test_a_mel_as_other_programs_save_it(server):
    mel = np.load(io.BytesIO(server.post(text="Hello.", format="mel").content))
    for other in (mel[None], mel.astype(">f8"), np.asfortranarray(mel)):
        assert (
            server.client.post("/vocode", content=npy(other)).content
            == server.post(text="Hello.").content
        )
    for other in (
        mel.astype(np.float16),
        mel[:1],
        mel * 0 + 14.9,
        mel * 0 - 39,
        np.tile(mel, (300, 1)),
    ):
        reply = server.client.post("/vocode?format=pcm", content=npy(other))
        assert len(reply.content) == 512 * len(other)


QUIET = np.full((9, 80), -5, np.float32)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (npy(QUIET.T), 422, "transpose"),
        (npy(QUIET[:, :40]), 422, "80 bands"),
        (npy(QUIET[0]), 422, "shape is (80,)"),
        (npy(QUIET[:0]), 422, "one frame"),
        (npy(QUIET.astype(np.int16)), 422, "int16"),
        (npy(np.array([{}])), 422, "object"),
        (npy(np.where(np.arange(9)[:, None] == 4, np.nan, QUIET)), 422, "frame 4 has a NaN"),
        (npy(QUIET * 16), 422, "decibels"),
        (npy(QUIET)[:-8], 422, "header"),
        (npy(QUIET).replace(b"(9, 80), }       ", b"(99999999, 80), }"), 422, "header"),
        (b"", 422, ".npy"),
        (b"[[0.5]]", 422, ".npy"),
        (bytes(limits.MEL_BYTES + 1), 413, "limit"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_mel_is_named(server, body, status, cause):
    reply = server.client.post("/vocode", content=body)
    assert reply.status_code == status and cause in reply.json()["error"]["message"]
