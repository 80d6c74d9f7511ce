"""The bundled speakers: their traits, the names that choose them, and their questions."""

import numpy as np
import pytest

from benchmarks.questions import final_pitch
from melserve.models.loading import load_voice
from melserve.models.voice import VoiceConfig

SPEAKERS = {
    "af_heart": {"gender": "female", "accent": "en-US"},
    "am_michael": {"gender": "male", "accent": "en-US"},
    "bf_emma": {"gender": "female", "accent": "en-GB"},
    "bm_george": {"gender": "male", "accent": "en-GB"},
}


def test_voices_gives_each_speakers_traits(server):
    voices = {own["name"]: own for own in server.client.get("/voices").json()["voices"]}
    assert voices["en-fastspeech2"]["speaker_traits"] == SPEAKERS
    assert voices["lj-tacotron2"]["speaker_traits"] == {}


@pytest.mark.parametrize(
    ("fields", "speaker"),
    [
        ({}, "af_heart"),
        ({"voice": "nova"}, "af_heart"),
        ({"voice": "Onyx"}, "am_michael"),
        ({"voice": "fable"}, "bm_george"),
        ({"voice": "nova", "language": "en-GB"}, "bf_emma"),
        ({"voice": "echo", "language": "en"}, "am_michael"),
    ],
)
def test_a_stock_name_chooses_a_fitting_speaker(server, fields, speaker):
    body = {"input": "Go on.", "response_format": "pcm", **fields}
    own = server.post(text="Go on.", speaker=speaker, format="pcm", sample_rate=24000)
    assert server.client.post("/v1/audio/speech", json=body).content == own.content


def test_traits_of_a_speaker_who_is_not_there_are_refused():
    fields = load_voice("lj-tacotron2").config.model_dump()
    with pytest.raises(ValueError, match="'anna', who is not among"):
        VoiceConfig.model_validate(fields | {"speaker_traits": {"anna": {"gender": "female"}}})


@pytest.mark.parametrize(
    "fields", [{"voice": "lj-fastspeech2"}, *({"speaker": name} for name in SPEAKERS)], ids=str
)
def test_a_yes_or_no_question_rises(tts, fields):
    def rise(*texts):
        pairs = (tts.synthesize([text + "?", text + "."], **fields) for text in texts)
        return np.median([final_pitch(a.samples) - final_pitch(b.samples) for a, b in pairs])

    assert rise("Did you lock the door", "Is it your own", "Are you going home") > 2.5
    assert rise("Is there a cheaper ticket", "Do you take sugar", "Should I bring a jacket") > 2


def test_another_question_keeps_the_pitch_that_the_network_predicts(tts):
    def is_untouched(text):
        speech = tts.synthesize(text, include=["phonemes"])
        plain = tts.synthesize(phonemes=[own.symbol for own in speech.phonemes])
        return np.array_equal(plain.samples, speech.samples)

    assert is_untouched("Why did you lock the door?")
    assert not is_untouched("Did you lock the door?")


def test_a_questions_own_phonemes_give_its_own_audio(tts):
    speech = tts.synthesize("Are you going home?", include=["phonemes"])
    np.testing.assert_array_equal(tts.synthesize(phonemes=speech.phonemes).samples, speech.samples)
