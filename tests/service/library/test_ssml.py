"""What SSML does to the sound."""

import json

import numpy as np
import pytest

import melserve
from melserve.models.fastspeech2.config import SMALL
from melserve.models.voice import SpeakerTraits
from tests.support import untrained

PLAIN = "I never said marmalade was there."


def changed(attributes):
    return PLAIN.replace("marmalade", f"<prosody {attributes}>marmalade</prosody>")


def samples_of(speech, word):
    _, start, end, *_ = speech.words[word]
    return speech.samples[round(start * speech.sample_rate) : round(end * speech.sample_rate)]


def pitch_of(speech, word):
    """The median over frames of the lag at which the sound best repeats."""
    frames = np.lib.stride_tricks.sliding_window_view(samples_of(speech, word), 1024)[::256]
    repeats = np.fft.irfft(np.abs(np.fft.rfft(frames, 2048)) ** 2)[:, 40:200]
    return speech.sample_rate / np.median(40 + repeats.argmax(1))


def test_a_word_can_be_slower_louder_or_higher_with_no_pause(tts, voice):
    plain = tts.synthesize(PLAIN, voice=voice)
    slow, soft, high = tts.synthesize(
        [changed('rate="50%"'), changed('volume="-12dB"'), changed('pitch="+40%"')], voice=voice
    )
    for own in (slow, soft, high):
        assert own.normalized_text == plain.normalized_text
        assert len(samples_of(own, 2)) == pytest.approx(len(samples_of(plain, 2)), abs=256)
    assert len(samples_of(slow, 3)) == pytest.approx(2 * len(samples_of(plain, 3)), abs=512)
    assert soft.frames == high.frames == plain.frames
    levels = [samples_of(soft, at).std() / samples_of(plain, at).std() for at in (1, 3)]
    assert levels == pytest.approx([1, 0.25], abs=0.03)
    pitches = [pitch_of(high, at) / pitch_of(plain, at) for at in (1, 3)]
    assert pitches == pytest.approx([1, 1.4], abs=0.12)


def test_a_stream_has_the_same_sound_and_marks(tts, voice):
    text = changed('rate="70%" pitch="+50%" volume="loud"').replace("was", '<mark name="a"/>was')
    text = f'<mark name="start"/>Well. {text}<mark name="b"/><break time="1s"/><mark name="end"/>'
    whole = tts.synthesize(text, voice=voice)
    times = [whole.words[0].start, whole.words[5].start, whole.duration - 1, whole.duration]
    assert [mark.name for mark in whole.marks] == ["start", "a", "b", "end"]
    assert [mark.time for mark in whole.marks] == pytest.approx(times, abs=0.01)
    chunks = list(tts.stream(iter(text), voice=voice))
    assert [mark for chunk in chunks for mark in chunk.marks] == whole.marks
    streamed = np.concatenate([chunk.samples for chunk in chunks])
    np.testing.assert_allclose(streamed, whole.samples, atol=1e-3)
    assert len(tts.synthesize(text, voice=voice, format="mel").mel) == whole.frames


def test_a_factor_that_the_voice_cannot_apply_is_passed_over(tts):
    fields = {"voice": "lj-tacotron2", "format": "mel"}
    speech = tts.synthesize(changed('pitch="high"'), **fields)
    np.testing.assert_array_equal(speech.mel, tts.synthesize(PLAIN, **fields).mel)
    assert "pitch" in speech.warnings[0]


def test_a_voice_is_chosen_by_name_or_by_traits():
    traits = {
        "ann": SpeakerTraits(gender="female", accent="en-US"),
        "bo": SpeakerTraits(gender="male", accent="en-GB"),
        "cy": SpeakerTraits(gender="male", accent="en-US"),
    }
    voice = untrained(SMALL, speakers=tuple(traits), speaker_traits=traits)
    for weights in (own for name, own in voice.network.named_parameters() if "speaker" in name):
        weights.data.normal_()
    with melserve.load(voice, device="cpu", precision="fp32") as tts:
        mels = {name: tts.synthesize("Hi.", format="mel", speaker=name).mel for name in traits}
        for own, attributes, chosen, warns in [
            ("ann", 'name="cy"', "cy", False),
            ("ann", 'gender="male"', "bo", False),
            ("cy", 'gender="male"', "cy", False),
            ("ann", 'gender="male" language="en-US"', "cy", False),
            ("bo", 'name="voice"', "bo", False),
            ("bo", 'name="Joanna"', "bo", True),
            ("bo", 'language="en-AU"', "bo", True),
        ]:
            speech = tts.synthesize(f"<voice {attributes}>Hi.</voice>", format="mel", speaker=own)
            assert [name for name in mels if np.array_equal(mels[name], speech.mel)] == [chosen]
            assert bool(speech.warnings) == warns


def test_replies_have_the_marks_and_a_stream_its_warnings(server):
    text = 'One. Two. Three <mark name="a"/>four 🎉'
    result = server.result(text=text)
    assert result["marks"] == [{"name": "a", "time": result["words"][3]["start"]}]
    lines = server.post({"Accept": "application/json"}, text=text, stream=True).text.splitlines()
    assert [mark for line in lines[:-1] for mark in json.loads(line)["marks"]] == result["marks"]
    streamed = server.post(text=text, stream=True)
    assert json.loads(streamed.headers["x-warnings"]) == result["warnings"] != []
    long = server.post(text="A. " + " " * 1000 + text, stream=True)
    assert "JSON stream" in json.loads(long.headers["x-warnings"])[-1]
