"""The bundled German voice."""

import numpy as np
import pytest

import melserve
from benchmarks.questions import final_pitch
from melserve.models import loading
from melserve.models.text import registry

VOICE = "de-fastspeech2"


def test_the_default_server_reads_german_and_chooses_it_by_language(server):
    text = "Am 3. Mai kostet es 1,50 €."
    result = server.result(text=text, voice=VOICE)
    words = ["Am", "dritten", "Mai", "kostet", "es", "ein", "Euro", "fünfzig"]
    assert [word["text"] for word in result["words"]] == words
    assert text[slice(*result["words"][-1]["span"])] == "1,50 €" and not result["warnings"]
    body = {"input": text, "voice": "nova", "language": "de-AT", "response_format": "pcm"}
    own = server.post(text=text, voice=VOICE, format="pcm", sample_rate=24000)
    assert server.client.post("/v1/audio/speech", json=body).content == own.content


def test_a_yes_or_no_question_rises(tts):
    texts = ("Kommst du morgen", "Ist das dein Haus", "Hast du die Tür gesehen")
    pairs = (tts.synthesize([text + "?", text + "."], voice=VOICE) for text in texts)
    assert np.median([final_pitch(a.samples) - final_pitch(b.samples) for a, b in pairs]) > 2.5


def test_without_its_extra_it_is_no_default_and_says_what_to_install(monkeypatch):
    entry = registry.FRONT_ENDS["de"]._replace(libraries=("absent_library",))
    monkeypatch.setitem(registry.FRONT_ENDS, "de", entry)
    registry.language_of.cache_clear()
    assert loading.default_voices() == list(loading.ENGLISH_VOICES)
    with pytest.raises(melserve.MelserveError, match=r"pip install 'melserve\[de\]'"):
        melserve.load(VOICE, device="cpu")
