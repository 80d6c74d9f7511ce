"""Voices unlike the bundled ones: untrained, at the reference sizes, without a vocoder."""

from itertools import cycle

import numpy as np
import pytest
import torch

import melserve
from melserve.models.audio.mel import mel_spectrogram
from melserve.models.fastspeech2.config import FastSpeech2Config
from melserve.models.loading import load_voice
from melserve.models.tacotron2.config import SMALL, Tacotron2Config
from melserve.models.text.frontend import FrontEnd
from melserve.service.engine.backends.eager import EagerBackend
from melserve.service.engine.batching import collate
from melserve.service.engine.controls import Controls
from melserve.service.engine.piece import ActivePiece
from melserve.service.engine.preparation import stages_of
from tests.support import speak, untrained

TEXTS = ["Go on.", "A much longer sentence keeps it company in the batch."]


@pytest.mark.parametrize("network", [Tacotron2Config(), FastSpeech2Config()], ids=lambda n: n.kind)
def test_reference_sizes_give_the_same_mel_alone_and_batched(network):
    with melserve.load(untrained(network), device="cpu", precision="fp32-batched") as tts:
        fields = {"format": "mel", "max_decoder_steps": 40}
        alone, batched = tts.synthesize(TEXTS[0], **fields), tts.synthesize(TEXTS, **fields)
    np.testing.assert_allclose(batched[0].mel, alone.mel, atol=1e-3)


@pytest.mark.parametrize("stop_logit", [-20, 20])
def test_the_guard_walks_a_lost_network_through_its_text(stop_logit):
    voice = untrained(SMALL)
    voice.network.heads.bias.data[-1] = stop_logit
    fields = {"format": "mel", "include": ["alignments"]}
    [guarded], [plain] = (speak(voice, TEXTS[1:], guard=flag, **fields) for flag in (True, False))
    assert guarded.stop_reason == ("gate" if stop_logit > 0 else "attention")
    assert len(guarded.words) == len(TEXTS[1].split())
    assert guarded.alignments[0][-1].argmax() > len(TEXTS[1]) - 5
    assert plain.stop_reason == ("gate" if stop_logit > 0 else "max_steps")
    assert (len(plain.alignments[0]) == 1) == (stop_logit > 0)


@pytest.mark.parametrize("speed", [1.0, 0.7])
def test_a_streams_windows_give_what_one_whole_run_does(voice, speed):
    with melserve.load(voice, device="cpu", precision="fp32-batched") as tts:
        whole = [chunk.samples for chunk in tts.stream(TEXTS[1], speed=speed, live=False)]
        streamed = [chunk.samples for chunk in tts.stream(TEXTS[1], speed=speed)]
    assert len(whole) < len(streamed)
    np.testing.assert_allclose(np.concatenate(streamed), np.concatenate(whole), atol=5e-3)


def test_a_piece_may_have_other_padding_at_every_call(voice):
    loaded = load_voice(voice)
    stages, text = stages_of(loaded), FrontEnd(loaded.config.text).transcript(TEXTS[1])

    def samples(paddings):
        piece, made = ActivePiece(text, stages, Controls(max_steps=45), (32, 32)), []
        _, call = piece.advance(None)
        while call:
            inputs = collate([call], next(paddings))
            outputs = EagerBackend(torch.device("cpu")).run_on_device(call.stage.run, inputs)
            chunks, call = piece.advance([output[0] for output in outputs])
            made += [chunk.data for chunk in chunks]
        return np.concatenate(made)

    np.testing.assert_allclose(samples(cycle([64, 1, 24])), samples(cycle([1])), atol=5e-3)


def test_griffin_lim_serves_a_voice_without_a_vocoder():
    voice = load_voice("lj-fastspeech2")
    voice.vocoder = None
    for speech in speak(voice, TEXTS):
        heard = mel_spectrogram(torch.from_numpy(speech.samples), voice.config.mel)[:-1].numpy()
        assert abs(heard - speech.mel).mean() < 0.3


@pytest.mark.parametrize("vocoder", ["own", "griffin-lim"])
def test_a_piece_longer_than_the_largest_chunk_comes_out_whole(voice, vocoder):
    loaded = load_voice(voice)
    loaded.vocoder = loaded.vocoder if vocoder == "own" else None
    text = "A much longer sentence keeps it company in the batch for a good while."
    [speech] = speak(loaded, [text], speed=0.25)
    assert len(speech.samples) == 256 * len(speech.mel) > 256 * 1100
