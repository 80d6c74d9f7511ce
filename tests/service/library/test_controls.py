"""Phonemes and mels through the Python API, also on voices unlike the bundled ones."""

import asyncio

import numpy as np
import pytest
import torch
from prometheus_client import generate_latest

import melserve
from melserve.models.fastspeech2.config import SMALL, VarianceConfig
from melserve.models.loading import load_voice
from melserve.models.text.registry import new_text_config
from melserve.models.voice import Voice, VoiceConfig, build_network

TEXT = "Is it late? No, it is not."


def test_a_speech_can_be_made_again_from_its_phonemes_or_its_mel(tts, voice):
    speech = tts.synthesize(TEXT, voice=voice, include=["phonemes", "mel"])
    entries = [own._asdict() for own in speech.phonemes]
    others = [
        tts.synthesize(phonemes=speech.phonemes, voice=voice),
        asyncio.run(tts.asynthesize(phonemes=entries, voice=voice)),
        tts.vocode(speech.mel, voice=voice),
        asyncio.run(tts.avocode(torch.tensor(speech.mel, requires_grad=True), voice=voice)),
    ]
    for other in others:
        np.testing.assert_array_equal(other.samples, speech.samples)
    chunks = list(tts.stream(phonemes=entries, voice=voice, include=["phonemes", "mel"]))
    np.testing.assert_array_equal(np.concatenate([own.samples for own in chunks]), speech.samples)
    assert [p.symbol for own in chunks for p in own.phonemes] == [e["symbol"] for e in entries]
    assert sum(len(own.mel) for own in chunks) == len(speech.mel)
    assert speech.encode("mel").endswith(speech.mel.tobytes())


def test_faults_name_their_cause(tts):
    for cause, call in {
        "transpose": lambda: tts.vocode(np.zeros((80, 9))),
        "int64": lambda: tts.vocode([[1] * 80]),
        "speed": lambda: tts.vocode(np.zeros((9, 80)), speed=2),
        "limit": lambda: tts.vocode(np.zeros((2 * 10**6, 1), np.float16)),
        "include": lambda: tts.synthesize("Hi.").mel,
        "not both": lambda: tts.stream(["Hi."], phonemes=["K"]),
        "send a text": tts.synthesize,
    }.items():
        with pytest.raises(melserve.MelserveError, match=cause):
            call()


@pytest.mark.parametrize(
    ("network", "text"),
    [
        ({}, {"start": None, "end": "^", "spacing": "written"}),
        ({}, {"start": None, "blank": "_", "spacing": "spaced"}),
        ({"pitch": VarianceConfig(level="frame"), "energy": VarianceConfig(buckets=8)}, {}),
    ],
)
def test_other_toolkits_variants_take_their_own_phonemes(network, text):
    torch.manual_seed(0)
    tokens = new_text_config("phonemes").model_copy(update=text)
    config = VoiceConfig(network=SMALL.model_copy(update=network), text=tokens)
    voice = Voice(config, build_network(config), None)
    with melserve.load(voice, device="cpu", precision="fp32") as tts:
        own = tts.synthesize(TEXT, format="mel", include=["phonemes"])
        assert (own.phonemes[0].pitch is None) == bool(network)
        np.testing.assert_array_equal(
            tts.synthesize(phonemes=own.phonemes, format="mel").mel, own.mel
        )
        bare = tts.synthesize(phonemes=["K", "AE1", "T"], format="mel", include=["phonemes"])
        cat = tts.synthesize("Cat.", format="mel", include=["phonemes"])
    assert [own.symbol for own in bare.phonemes] == [own.symbol for own in cat.phonemes]


def test_griffin_lim_takes_a_long_mel_in_steps(tts):
    voice = load_voice("lj-fastspeech2")
    voice.vocoder = None
    mel = np.tile(tts.synthesize("Hello there.", format="mel").mel, (30, 1))[:2100]
    with melserve.load(voice, device="cpu", precision="fp32") as plain:
        assert len(plain.vocode(mel).samples) == 256 * 2100
        assert (
            'reason="duration",voice="voice"} 2.0'
            in generate_latest(plain._engine.metrics.registry).decode()
        )
        with pytest.raises(melserve.MelserveError, match="pitch"):
            plain.vocode(mel, pitch=1.2)
