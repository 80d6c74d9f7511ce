import base64
import io
import json
import wave
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import soundfile

from melserve.models.audio.mel import MelConvention
from melserve.models.training.pitch import track_pitch
from melserve.service.api.schemas import Results, StreamLine, Summary
from tests.servers import metric

SENTENCE = "It took about nine days before the parcel reached us."
STRANGERS = [
    "Go on.",
    "Where did the long and winding road lead, once the mist had lifted from the valley?",
    "Seven ships sailed south. None came back.",
    "Close the garage door",
]
JSON = {"Accept": "application/json"}


def mel_of(result):
    return np.load(io.BytesIO(base64.b64decode(result["data"])))


def pcm_of(reply):
    return np.frombuffer(reply.content, "<i2") / np.float32(32768)


def decoded(content, format):
    options = {"format": "mulaw", "options": {"sample_rate": "8000"}} if format == "mulaw" else {}
    with av.open(io.BytesIO(content), **options) as file:
        frames = list(file.decode(audio=0))
    return np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate


@pytest.fixture(params=["server", "fp32_server"])
def either_server(request):
    return request.getfixturevalue(request.param)


def test_a_text_gives_a_wav_with_true_sizes(server, voice):
    reply = server.post(text=SENTENCE, voice=voice)
    assert reply.headers["content-type"] == "audio/wav"
    assert reply.headers["x-stop-reason"] == ("gate" if "tacotron" in voice else "duration")
    assert json.loads(reply.headers["x-warnings"]) == []
    with wave.open(io.BytesIO(reply.content)) as file:
        assert (file.getnchannels(), file.getsampwidth()) == (1, 2)
        assert file.getframerate() == int(reply.headers["x-sample-rate"]) == 22050
        assert file.getnframes() == 256 * int(reply.headers["x-frames"])
        assert 2 < file.getnframes() / 22050 < 5


def test_flac_and_pcm_hold_the_wavs_samples(server):
    wav, flac, pcm = (server.post(text=SENTENCE, format=f).content for f in ("wav", "flac", "pcm"))
    assert wav[44:] == pcm == soundfile.read(io.BytesIO(flac), dtype="int16")[0].tobytes()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "opus", "aac", "mulaw"])
def test_every_format_decodes_to_the_same_speech(server, format, stream):
    text = f"{SENTENCE} {STRANGERS[2]}"
    reply = server.post(text=text, format=format, stream=stream)
    samples, rate = decoded(reply.content, format)
    plain = pcm_of(server.post(text=text, format="pcm", sample_rate=rate))
    assert len(samples) / rate == pytest.approx(len(plain) / rate, abs=0.15)
    assert int(reply.headers["x-sample-rate"]) == {"opus": 24000, "mulaw": 8000}.get(format, 22050)
    size = len(samples) + len(plain)
    match = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(plain, size).conj()).max()
    assert match / np.linalg.norm(samples.astype(float)) / np.linalg.norm(plain) > 0.85
    assert server.post(text=text, format=format, stream=stream).content == reply.content


@pytest.mark.parametrize(
    "fields", [{}, {"sample_rate": 16000, "speed": 0.8}, {"speed": 1.7, "pitch": 1.2}]
)
def test_streamed_samples_equal_whole_ones(either_server, voice, fields):
    body = {"text": f"{STRANGERS[1]} {SENTENCE}", "voice": voice, "format": "pcm", **fields}
    whole, streamed = (pcm_of(either_server.post(**body, stream=flag)) for flag in (False, True))
    np.testing.assert_allclose(streamed, whole, atol=1e-3)


def test_a_streamed_wav_has_one_header(server):
    content = server.post(text=STRANGERS[2] * 2, stream=True).content
    assert content.count(b"RIFF") == 1
    assert content[4:8] == content[40:44] == b"\xff" * 4


def test_a_json_stream_has_chunks_with_words_and_then_the_reason(server, voice):
    reply = server.post(JSON, text=SENTENCE, voice=voice, stream=True, format="pcm")
    *chunks, last = map(json.loads, reply.text.splitlines())
    whole = server.result(text=SENTENCE, voice=voice)
    assert len(chunks) > 1
    assert [word for chunk in chunks for word in chunk["words"]] == whole["words"]
    assert sum(len(base64.b64decode(chunk["data"])) for chunk in chunks) == 512 * whole["frames"]
    assert last["stop_reason"] == whole["stop_reason"]


@pytest.mark.parametrize("format", ["mel", "pcm"])
def test_speech_is_the_same_alone_in_a_list_and_among_strangers(either_server, voice, format):
    def values(result):
        if format == "mel":
            return mel_of(result)
        return np.frombuffer(base64.b64decode(result["data"]), "<i2") / np.float32(32768)

    server, fields = either_server, {"voice": voice, "format": format, "seed": 7}
    texts = [SENTENCE, *STRANGERS, *(f"{SENTENCE[:-1]}, and {text}" for text in STRANGERS[:2])]
    alone = [values(server.result(text=text, **fields)) for text in texts]
    listed = map(values, server.post(text=texts, **fields).json()["results"])
    bodies = [{"text": text, **fields} for text in texts]
    others = [{"text": text, "voice": voice, "max_decoder_steps": 9} for text in texts]
    with ThreadPoolExecutor(10) as pool:
        crowd = list(pool.map(lambda body: server.result(**body), bodies + others))
    for own, in_list, in_crowd in zip(alone, listed, crowd, strict=False):
        np.testing.assert_allclose(in_list, own, atol=1e-3)
        np.testing.assert_allclose(values(in_crowd), own, atol=1e-3)


def test_a_mel_comes_with_its_convention(server):
    reply = server.post(text=STRANGERS[2], format="mel")
    mel = np.load(io.BytesIO(reply.content))
    assert (mel.dtype, mel.shape) == (np.float32, (int(reply.headers["x-frames"]), 80))
    assert json.loads(reply.headers["x-mel-convention"])["max_hz"] == 8000
    assert server.post(text=STRANGERS[2]).headers["x-frames"] == reply.headers["x-frames"]


def test_json_needs_to_be_the_only_accepted_type(server):
    axios = server.post({"Accept": "application/json, text/plain, */*"}, text="Hello.")
    assert axios.content == base64.b64decode(server.result(text="Hello.")["data"])


def test_words_have_times_and_spans(server, voice):
    text = "Pay **$5** today. Then rest."
    result = server.result(text=text, voice=voice)
    words = result["words"]
    assert [text[slice(*w["span"])] for w in words] == ["Pay", "$5", "$5", "today", "Then", "rest"]
    times = [time for word in words for time in (word["start"], word["end"])]
    assert times == sorted(times) and times[-1] <= result["duration"] + 1e-6
    assert all(word["end"] - word["start"] > 0.08 for word in words)
    samples = soundfile.read(io.BytesIO(base64.b64decode(result["data"])))[0]
    for word in words:
        assert samples[int(word["start"] * 22050) : int(word["end"] * 22050)].std() > 0.01


def test_a_seed_repeats_exactly_and_another_differs(server):
    fields = {"text": " ".join(STRANGERS) * 9, "voice": "lj-tacotron2", "format": "mel"}
    first, again, other = (server.post(**fields, seed=seed).content for seed in (1, 1, 2))
    assert first == again != other


def test_the_limit_cuts_speech_and_says_so(server, voice):
    result = server.result(text=SENTENCE, voice=voice, max_decoder_steps=10)
    assert result["stop_reason"] == "max_steps"
    assert result["frames"] == (30 if "tacotron" in voice else 10)
    assert len(result["words"]) < 4


def test_a_given_threshold_applies_from_the_first_step(server):
    fields = {"text": SENTENCE, "voice": "lj-tacotron2", "include": ["stop_logits", "alignments"]}
    at_once = server.result(**fields, stop_threshold=0, max_decoder_steps=1)
    assert (at_once["frames"], at_once["stop_reason"]) == (3, "gate")
    assert server.result(**fields, stop_threshold=1)["stop_reason"] == "attention"
    plain = server.result(**fields, stop_threshold=1, guard=False, max_decoder_steps=200)
    assert (plain["frames"], plain["stop_reason"]) == (600, "max_steps")
    gated = server.result(**fields, guard=False)
    assert max(gated["stop_logits"][:-1]) <= 0 < gated["stop_logits"][-1]
    assert len(gated["alignments"]) == gated["frames"] // 3
    np.testing.assert_allclose(np.sum(gated["alignments"], 1), 1, atol=1e-3)


def test_gate_controls_on_a_voice_without_one_only_warn(server):
    result = server.result(text="Hello.", stop_threshold=0.1, guard=False)
    assert len(result["warnings"]) == 2
    assert result["data"] == server.result(text="Hello.")["data"]


def test_speed_pitch_and_energy_are_factors(server, voice):
    def measure(**fields):
        samples = pcm_of(server.post(text=SENTENCE, voice=voice, format="pcm", **fields))
        hz, voiced = track_pitch(samples, MelConvention())
        return np.array([len(samples), np.median(hz[voiced]), samples.std()])

    plain = measure()
    assert (measure(speed=2) / plain)[:2] == pytest.approx([0.5, 1], rel=0.06)
    assert (measure(pitch=1.25) / plain)[:2] == pytest.approx([1, 1.25], rel=0.06)
    assert (measure(pitch=0.7) / plain)[:2] == pytest.approx([1, 0.7], rel=0.06)
    assert measure(energy=0.5) / plain == pytest.approx([1, 1, 0.5], rel=0.02)


def test_loudness_is_even_and_nothing_clips(server, voice):
    levels = [
        np.percentile(abs(pcm_of(server.post(text=text, voice=voice, format="pcm"))), 99)
        for text in STRANGERS
    ]
    assert max(levels) / min(levels) < 2.2
    assert abs(pcm_of(server.post(text=SENTENCE, voice=voice, format="pcm", energy=4))).max() < 0.99


@pytest.mark.parametrize("text", ["No", "a", "Yes!", "You sold the boat?!?!", "florbinator"])
def test_short_texts_come_out_whole(server, voice, text):
    result = server.result(text=text, voice=voice)
    assert result["stop_reason"] in ("gate", "duration", "attention")
    assert len(result["words"]) == len(text.split())
    assert 0.15 < result["duration"] < 2.2


def test_200_words_without_punctuation_come_out_whole(server, voice):
    text = "the quiet river ran past our old mill and then " * 20
    result = server.result(text=text, voice=voice)
    assert [word["text"].lower() for word in result["words"]] == text.split()
    assert result["stop_reason"] != "max_steps"
    assert 40 < result["duration"] < 90
    assert all(word["end"] > word["start"] for word in result["words"] if len(word["text"]) > 3)


def test_ssml_breaks_are_silence_of_that_length(server):
    def duration(seconds):
        return server.result(text=f'<speak>One.<break time="{seconds}s"/>Two.</speak>')["duration"]

    assert duration(3) - duration(1) == pytest.approx(2, abs=0.02)


def test_a_requests_lexicon_changes_only_that_request(server):
    def say(text, **fields):
        return server.result(text=text, **fields)["data"]

    before = say("Tomato.")
    assert say("Tomato.", lexicon={"tomato": "K AE1 T"}) == say("Cat.")
    assert say("Tomato.") == before


def test_warnings_stay_text_in_their_header(server):
    reply = server.post(text="Saved 🎉 ────\r\nX-Evil: 1 日本語")
    assert json.loads(reply.headers["x-warnings"])
    assert "x-evil" not in reply.headers


def test_a_list_is_batched_but_for_the_reference_and_the_metric_says_which(server, fp32_server):
    def mean_rows(server):
        def totals():
            parts = ("sum", "count")
            return np.array([metric(server.client, f"batch_size_{part}") for part in parts])

        before = totals()
        assert len(server.post(text=["Go on."] * 12, voice="lj-tacotron2").json()["results"]) == 12
        return np.divide(*totals() - before)

    assert mean_rows(server) > mean_rows(fp32_server) == 1


def test_json_replies_have_their_documented_shapes(server, voice):
    fields = {"voice": voice, "include": ["alignments"]}
    texts = ['Say "é" twice. Then stop.', '<speak><break time="1s"/>Go.</speak>']
    results = Results.model_validate_json(server.post(text=texts, **fields).content).results
    *lines, last = server.post(JSON, text=texts[0], stream=True, **fields).text.splitlines()
    assert all(StreamLine.model_validate_json(line).data for line in lines)
    assert Summary.model_validate_json(last).alignments == results[0].alignments
    assert [result.words[0].start >= 1 - 0.01 for result in results] == [False, True]
