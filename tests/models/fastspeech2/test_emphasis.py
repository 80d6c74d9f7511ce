from dataclasses import replace

import numpy as np
import torch

import melserve
from melserve.models.fastspeech2.emphasis import FormantEmphasis
from melserve.models.loading import load_voice


def test_formants_are_deepened_and_the_level_the_tilt_and_the_harmonics_stay():
    ripples = torch.cos(2 * torch.pi * torch.arange(80) / torch.tensor([[1e9], [160], [12], [3]]))
    gains = FormantEmphasis(0.5, 80)(ripples).norm(dim=1) / ripples.norm(dim=1)
    np.testing.assert_allclose(gains, [1, 1, 1.42, 1], atol=0.03)
    assert torch.equal(FormantEmphasis(0, 80)(ripples), ripples)


def test_the_default_voices_mel_has_its_emphasis():
    voice = load_voice("en-fastspeech2")
    config = voice.config.model_copy(update={"formant_emphasis": 0})
    with melserve.load(replace(voice, config=config)) as without, melserve.load(voice) as tts:
        plain, mel = (own.synthesize("Hello there.", format="mel").mel for own in (without, tts))
    assert np.abs(mel - plain).max() > 0.05
    np.testing.assert_allclose(mel, FormantEmphasis(0.1, 80)(torch.tensor(plain)), atol=1e-4)
