"""The default backend on a CPU, beside the reference, on whole utterances."""

import logging
import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import torch

import melserve
from melserve.models.audio.mel import MelScale, mel_spectrogram
from melserve.models.fastspeech2.config import FastSpeech2Config, Scale, StackConfig
from melserve.models.loading import BUNDLED_VOICES, load_voice
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.training.pitch import track_pitch
from melserve.models.training.voice_setup import take_weights
from melserve.models.vocoders.hifigan import HifiGan, HifiGanConfig
from melserve.models.voice import Voice, VoiceConfig, build_network
from melserve.service.engine.backends.onnx import fourier, graphs, int8
from melserve.service.engine.preparation import stages_of
from oracles.cases import randomise
from tests.support import (
    assert_stream_and_batch_invariance,
    build_half_rate_voice,
    speak,
    untrained,
)

TEXTS = ["Go on.", "The kettle is on the stove, and nobody has come to take it off yet."]


def relative_error(fast, plain):
    return np.linalg.norm(fast - plain) / np.linalg.norm(plain)


def loudness(samples, convention):
    """By band, over every 16 frames, since the least change of pitch moves the samples."""
    mel = mel_spectrogram(torch.from_numpy(samples), convention)[2:-2]
    return torch.nn.functional.avg_pool1d((2 * mel).exp().T, 16).numpy() ** 0.25


def by_token(speech):
    """Each token's frames and their mean, since int8 rounds a few durations the other way."""
    [alignments] = speech.alignments
    frames = alignments.sum(0)
    return frames, alignments.T @ speech.mel / frames.clip(min=1)[:, None]


def check_fastspeech2(fast, plain):
    (frames, means), (true_frames, true_means) = by_token(fast), by_token(plain)
    assert abs(frames - true_frames).mean() < 0.02 * true_frames.mean()
    assert abs(means - true_means)[frames == true_frames].mean() < 0.05


@pytest.fixture(params=[63, 127])
def both_paths(request, monkeypatch, caplog):
    """Loads a voice on the fast path, with weights as on AVX2 or as with VNNI, and in fp32."""
    if request.param > int8.largest_weight():
        pytest.skip("needs VNNI")
    monkeypatch.setattr(int8, "largest_weight", lambda: request.param)
    with ExitStack() as stack:
        yield lambda voice: [
            stack.enter_context(melserve.load(voice, device="cpu", precision=precision))
            for precision in ("auto", "fp32")
        ]
    assert not caplog.get_records("call")


def test_the_bundled_fastspeech2s_mel_is_fp32s(both_paths):
    paths = both_paths("lj-fastspeech2")
    for fields in ({}, {"speed": 0.25, "pitch": 0.5}, {"pitch": 2}):
        traced = fields | {"format": "mel", "include": ["alignments"]}
        check_fastspeech2(*(tts.synthesize(TEXTS[1], **traced) for tts in paths))


def test_the_bundled_tacotron2_and_the_vocoder_sound_as_in_fp32(both_paths):
    paths = both_paths("lj-tacotron2")
    fast, plain = (tts.synthesize(TEXTS[1], format="mel") for tts in paths)
    assert abs(fast.mel - plain.mel).mean() < 0.01 and paths[0].precision == "int8"
    for fields in ({}, {"speed": 0.25, "pitch": 0.5}, {"speed": 4, "pitch": 2}):
        both = [tts.synthesize(TEXTS[1], **fields).samples for tts in paths]
        assert relative_error(*(loudness(own, plain.mel_convention) for own in both)) < 0.04
        (hz, voiced), (true_hz, _) = (track_pitch(own, plain.mel_convention) for own in both)
        assert np.median(abs(hz / true_hz - 1)[voiced]) < 0.005


def test_the_package_has_the_bundled_voices_graphs_and_no_others():
    """If this fails, run `make graphs`."""
    voices = [stages_of(load_voice(name)) for name in BUNDLED_VOICES]
    stages = [stage for own in voices for stage in (*own.network, own.vocode)]
    wanted = {graphs.places_of(stage)[0] for stage in stages}
    assert wanted == set(graphs.BUNDLED.iterdir())


def test_a_fine_tuned_voice_needs_no_export_and_no_cache(monkeypatch, caplog, voice):
    start = load_voice(voice)
    fields = start.config.model_dump() | {"speakers": ("low", "high"), "speaker_traits": {}}
    fields["mel_scale"] = MelScale(mean=(-5.2,), std=(2.1,))
    if "fastspeech2" in voice:
        fields["network"]["pitch"]["scale"] = Scale(mean=4.8, std=0.3, log=True)
    tuned = Voice(config := VoiceConfig(**fields), build_network(config), start.vocoder)
    take_weights(tuned, start)
    monkeypatch.setattr(graphs, "export", None)
    monkeypatch.setenv("MELSERVE_CACHE", os.devnull)
    options = {"format": "mel", "speaker": "high", "include": ["alignments"]}
    options |= {"pitch": 1.2} if "fastspeech2" in voice else {"max_decoder_steps": 40}
    [fast], [plain] = (
        speak(tuned, TEXTS[1:], precision, **options) for precision in ("auto", "fp32")
    )
    assert not caplog.records
    if "fastspeech2" in voice:
        check_fastspeech2(fast, plain)
    else:
        assert abs(fast.mel - plain.mel).mean() < 0.01


def conformer():
    """Small, but for its convolutions, which are large enough for int8."""
    stack = StackConfig(blocks=("conformer",), hidden=2800, positions="legacy_relative")
    voice = untrained(FastSpeech2Config(width=64, encoder=stack, decoder=stack, postnet=None))
    voice.network.duration.output.weight.data.zero_()
    voice.network.duration.output.bias.data.fill_(1.1)
    config = HifiGanConfig(
        width=16, strides=(16, 16), stride_kernels=(32, 32), block_kernels=(3,),
        dilations=((1, 3),), padding="reflect", edge_frames=2,
    )  # fmt: skip
    voice.vocoder = randomise(HifiGan(config, voice.config.mel))
    return voice


def espnet_tacotron2():
    """Return an untrained voice whose mel is a sustained vowel, the loudest frame of a sentence.

    The light vocoder estimates the pitch from the mel. For a flat mel that estimate is arbitrary,
    so any rounding would move the harmonics.
    """
    [speech] = speak(load_voice("lj-tacotron2"), TEXTS[1:], "fp32", format="mel")
    vowel = speech.mel[np.exp(speech.mel).sum(1).argmax()]
    mel_scale = MelScale(mean=tuple(vowel.tolist()), std=(1.0,))
    variants = {"attend_first": True, "uniform_first_weights": True, "zoneout": 0.1, "gates": 2}
    network = Tacotron2Config(encoder_layers=1, reduction=2, postnet_input="frame", **variants)
    return untrained(network, load_voice("lj-fastspeech2").vocoder, mel_scale=mel_scale)


@pytest.mark.parametrize("make", [conformer, espnet_tacotron2])
def test_other_shapes_are_exported_once_and_give_fp32s_speech(monkeypatch, caplog, make):
    voice, fields = make(), {"max_decoder_steps": 150, "stop_threshold": 1, "guard": False}
    caplog.set_level(logging.INFO, "melserve")
    with melserve.load(voice, device="cpu") as tts:
        assert tts.precision == "int8"
        for format in ("mel", "wav"):
            listed, alone = (
                tts.synthesize(own, format=format, **fields) for own in (TEXTS, TEXTS[0])
            )
            assert listed[0].encode() == alone.encode()
        streamed = np.concatenate([chunk.samples for chunk in tts.stream(TEXTS[1], **fields)])
        np.testing.assert_allclose(streamed, listed[1].samples, atol=1e-3)
    assert ["exporting" in record.message for record in caplog.records] == [True]
    monkeypatch.setattr(graphs, "export", None)
    [fast], [plain] = (speak(voice, TEXTS[1:], own, **fields) for own in ("auto", "fp32"))
    mel_mean = np.array(voice.config.mel_scale.mean)
    assert relative_error(fast.mel - mel_mean, plain.mel - mel_mean) < 0.02
    both = (loudness(own.samples, voice.config.mel) for own in (fast, plain))
    assert relative_error(*both) < 0.04


def test_half_rate_voice_is_stream_and_batch_invariant(caplog):
    fields = {"format": "mel", "include": ["alignments"]}
    with melserve.load(build_half_rate_voice(), device="cpu") as tts:
        assert tts.precision == "int8"
        assert_stream_and_batch_invariance(tts, TEXTS, 1e-3)
        actual = tts.synthesize(TEXTS[1], **fields)
    check_fastspeech2(actual, *speak(build_half_rate_voice(), TEXTS[1:], "fp32", **fields))
    assert "no fast path" not in caplog.text


@pytest.fixture
def exports(monkeypatch, tmp_path):
    """The package's graphs are hidden, and an export gives them at once. Lists the exported."""
    names, bundled = [], graphs.BUNDLED

    def export(batch, processes):
        names.extend(lowered.stage.name for lowered in batch)
        return [
            graphs._read(bundled / graphs.places_of(lowered.stage)[0].name) for lowered in batch
        ]

    monkeypatch.setattr(graphs, "BUNDLED", tmp_path / "none")
    monkeypatch.setattr(graphs, "export", export)
    monkeypatch.setenv("MELSERVE_CACHE", str(tmp_path / "cache"))
    return names


def precision_of(voice="lj-fastspeech2"):
    with melserve.load(voice, device="cpu") as tts:
        assert tts.synthesize("Hello.").samples.any()
        return tts.precision


def test_a_damaged_graph_is_made_again(exports, tmp_path):
    assert precision_of() == precision_of() == "int8" and len(exports) == 3
    cut, flipped, _ = (tmp_path / "cache/graphs").iterdir()
    cut.write_bytes(cut.read_bytes()[:500])
    content = bytearray(flipped.read_bytes())
    content[700] ^= 1
    flipped.write_bytes(content)
    assert precision_of() == precision_of() == "int8" and len(exports) == 5


def test_an_unwritable_cache_or_a_failed_export_stops_nothing(exports, monkeypatch, caplog):
    monkeypatch.setenv("MELSERVE_CACHE", os.devnull)
    assert precision_of() == "int8" and "make MELSERVE_CACHE writable" in caplog.text

    def fail(batch, processes):
        raise ChildProcessError("no such operator")

    monkeypatch.setattr(graphs, "export", fail)
    assert precision_of() == "fp32" and "no such operator" in caplog.text


def test_a_stage_that_disagrees_with_fp32_is_dropped_with_a_log_line(monkeypatch, caplog):
    monkeypatch.setattr(int8, "HEADROOM", 0.1)
    precision_of()
    assert all(f"no fast path for the {name}" in caplog.text for name in ("decoder", "vocoder"))


@pytest.mark.parametrize("size", [512, 600, 320, 34])
def test_the_fourier_transforms_as_products_are_torchs(size):
    torch.manual_seed(0)
    samples, spectrum = (
        torch.randn(2, 3, size),
        torch.randn(2, 3, size // 2 + 1, dtype=torch.cfloat),
    )
    ours = torch.complex(*fourier.real_fft(samples))
    torch.testing.assert_close(ours, torch.fft.rfft(samples), atol=1e-4, rtol=1e-4)
    ours = fourier.inverse_real_fft(spectrum.real, spectrum.imag)
    torch.testing.assert_close(ours, torch.fft.irfft(spectrum), atol=1e-5, rtol=1e-4)


def test_onnx_runtime_sends_and_stores_no_telemetry(tmp_path):
    """With its telemetry on, it writes a device's identifier under the home folder."""
    variables = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    variables |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    program = (
        "import melserve, os; melserve.load; assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    subprocess.run([sys.executable, "-c", program], env=variables, check=True)
    assert not list(tmp_path.iterdir())
