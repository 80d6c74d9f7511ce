"""Speaking through the real engine, without HTTP."""

from types import SimpleNamespace

import numpy as np
import torch

import melserve
from melserve.models.loading import load_voice
from melserve.models.text.registry import new_text_config
from melserve.models.voice import Voice, VoiceConfig, build_network
from recipes.distillation.students import build_student


def speak(voice, texts, precision="fp32-batched", **fields):
    """All texts in one request. Each result has its mel, and its samples unless format is mel."""
    with melserve.load(voice, device="cpu", precision=precision) as tts:
        mels = tts.synthesize(list(texts), **fields | {"format": "mel"})
        audios = None if fields.get("format") == "mel" else tts.synthesize(list(texts), **fields)
    return [
        SimpleNamespace(**vars(own), mel=own.mel, samples=audios and audios[index].samples)
        for index, own in enumerate(mels)
    ]


def untrained(network, vocoder=None, **config):
    torch.manual_seed(0)
    config = VoiceConfig(network=network, text=new_text_config("characters"), **config)
    return Voice(config, build_network(config), vocoder)


def build_half_rate_voice():
    """Return en-fastspeech2 converted to frames_per_step=2 and filters_per_frame=1."""
    source = load_voice("en-fastspeech2")
    voice = build_student(source, "half-rate", source.config.speakers)
    # The conversion treats both frames of a step alike, which would hide their being swapped.
    torch.manual_seed(0)
    for layer in (voice.network.frame_merge, voice.network.projection):
        layer.weight.data *= 1 + 0.1 * torch.randn_like(layer.weight)
    return voice


def assert_stream_and_batch_invariance(tts, texts, tolerance):
    """Compare each text's samples, alone, with those of a batch and of a stream."""
    for text, batched in zip(texts, tts.synthesize(texts), strict=True):
        expected = tts.synthesize(text).samples
        streamed = np.concatenate([chunk.samples for chunk in tts.stream(text)])
        assert expected.std() > 0.01
        np.testing.assert_allclose(batched.samples, expected, atol=tolerance)
        np.testing.assert_allclose(streamed, expected, atol=tolerance)
