import csv
import json

import numpy as np
import pytest
import soundfile
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from melserve.models.loading import load_vocoder, load_voice
from melserve.models.text.frontend import FrontEnd
from melserve.models.training import monitor
from melserve.models.training import train as training
from melserve.models.training.checkpoint import read_checkpoint
from melserve.models.training.pitch import track_pitch
from melserve.models.training.plan import default_start
from melserve.models.voice import write_voice
from melserve.service.cli import main
from oracles.compare import load_case_voice
from tests.models.checkpoints import recorded
from tests.models.importers import test_ming024
from tests.servers import ServerProcess
from tests.support import speak
from tests.training import TEXTS, TINY, train


@pytest.mark.parametrize("model", ["fastspeech2", "tacotron2", "vocoder"])
def test_the_loss_falls_and_the_result_speaks(corpus, tmp_path, steps, model):
    out = tmp_path / "out"
    assert train(corpus, out, model, "--steps", 30, warm_up_steps=2, rate=0.01) == 0
    losses = [next(iter(terms.values())) for terms in steps]
    assert np.mean(losses[-5:]) < 0.85 * np.mean(losses[:5])
    voice = load_voice("lj-fastspeech2", str(out)) if model == "vocoder" else load_voice(str(out))
    assert speak(voice, ["Hello."], max_decoder_steps=20)[0].samples.any()


def test_config_file_sets_frames_per_step_and_filters_per_frame(corpus, tmp_path, steps):
    vocoder_directory = tmp_path / "vocoder"
    network = TINY["vocoder"] | {"filters_per_frame": 1}
    assert train(corpus, vocoder_directory, "vocoder", "--steps", 1, network=network) == 0
    options = ("--steps", 2, "--vocoder", vocoder_directory)
    settings = {"network": TINY["fastspeech2"] | {"frames_per_step": 2}, "adapt_vocoder": True}
    assert train(corpus, tmp_path / "voice", "fastspeech2", *options, **settings) == 0
    assert len(steps) == 3 and all(steps)
    voice = load_voice(str(tmp_path / "voice"))
    assert voice.config.network.frames_per_step == 2
    assert voice.vocoder.config.filters_per_frame == 1
    assert speak(voice, ["Hello."], max_decoder_steps=20)[0].samples.any()


def test_a_named_model_starts_from_scratch_and_no_model_from_the_languages_voice(corpus, tmp_path):
    command = ["train", str(corpus), "--out", str(tmp_path / "out"), "--steps", "1"]
    assert main([*command, "--model", "fastspeech2"]) == 0
    run = read_checkpoint(tmp_path / "out")
    assert run.origin["from"] is None and not run.settings["adapt_vocoder"]
    assert default_start("en-GB") == default_start("xx") == "en-fastspeech2"


def test_minutes_become_a_step_count_that_the_checkpoint_keeps(corpus, tmp_path):
    assert train(corpus, tmp_path / "out", "vocoder", "--minutes", 0.02) == 0
    first = read_checkpoint(tmp_path / "out")
    assert train(corpus, tmp_path / "out", "vocoder", "--minutes", 0.02) == 0
    assert first.step == first.total_steps == read_checkpoint(tmp_path / "out").step


def test_from_starts_at_a_voices_weights_and_adapts_its_vocoder(corpus, tmp_path):
    options = ("--from", "lj-tacotron2", "--steps", 1)
    assert train(corpus, tmp_path / "voice", "auto", *options) == 0
    assert train(corpus, tmp_path / "vocoder", "vocoder", *options) == 0
    assert train(corpus, tmp_path / "kept", "tacotron2", *options, "--vocoder", "lj-tacotron2") == 0
    assert train(corpus, tmp_path / "other", "fastspeech2", *options) == 1
    start, voice = load_voice("lj-tacotron2"), load_voice(str(tmp_path / "voice"))
    pairs = [
        (voice.network.heads, start.network.heads),
        (voice.vocoder.filter_head, start.vocoder.filter_head),
        (load_vocoder(str(tmp_path / "vocoder")).filter_head, start.vocoder.filter_head),
    ]
    for tuned, old in pairs:
        assert 0 < (tuned.weight - old.weight).abs().max() < 1e-2
    kept = load_vocoder(str(tmp_path / "kept"))
    assert kept.filter_head.weight.equal(start.vocoder.filter_head.weight)


@pytest.mark.parametrize(
    "case",
    ["nvidia-tacotron2", "espnet-tacotron2", "espnet-conformer-legacy", "transformers-speakers",
     "coqui-tacotron2-gradual", "parakeet-gateless", "ming024"],
)  # fmt: skip
def test_any_imported_voice_can_be_fine_tuned(corpus, tmp_path, steps, case):
    if case == "ming024":  # with pitch and energy by frame
        start = load_voice(test_ming024.save(tmp_path, test_ming024.random_weights(361), "frame"))
    else:
        files = recorded(case, tmp_path)
        start = load_case_voice(files, json.loads((files.parent / "case.json").read_text()))
    write_voice(tmp_path / "start", start)
    options = ("--from", tmp_path / "start", "--steps", 2)
    assert train(corpus, tmp_path / "out", start.config.network.kind, *options) == 0
    voice = load_voice(str(tmp_path / "out"))
    assert all(steps) and not voice.config.mel.normalised
    assert speak(voice, ["Hello."], max_decoder_steps=20)[0].samples.any()


def test_a_vocoder_that_converts_another_rate_adapts_too(corpus, tmp_path, steps):
    mel = {"sample_rate": 24000, "hop": 300, "fft_size": 2048, "window": 1200, "log": "log10"}
    out = tmp_path / "out"
    assert train(corpus, out, "fastspeech2", "--steps", 1, mel=mel, adapt_vocoder=True) == 0
    assert steps[0]["vocoder_mel"] < 3
    assert type(load_voice(str(out)).vocoder).__name__ == "Converted"


@pytest.mark.parametrize(("model", "count"), [("fastspeech2", 80), ("tacotron2", 60)])
def test_two_speakers_are_trained_and_served(corpus, tmp_path, model, count):
    start = load_voice(f"lj-{model}")
    for index, speech in enumerate(speak(load_voice("lj-fastspeech2"), TEXTS, pitch=0.55)):
        soundfile.write(corpus / f"wavs/low{index}.wav", speech.samples, 22050)
    lines = [f"c{i}|{text}|ann\nlow{i}|{text}|bo\n" for i, text in enumerate(TEXTS)]
    (corpus / "metadata.csv").write_text("".join(lines))
    options = ("--from", f"lj-{model}", "--vocoder", f"lj-{model}", "--steps", count)
    out = tmp_path / "pair"
    assert train(corpus, out, model, *options, rate=0.002, warm_up_steps=5, batch_frames=800) == 0
    medians = []
    with ServerProcess("--voice", out) as server:
        assert server.client.get("/voices").json()["voices"][0]["speakers"] == ["ann", "bo"]
        for speaker in ("ann", "bo"):
            reply = server.post(text=TEXTS[0], speaker=speaker, format="pcm")
            samples = np.frombuffer(reply.content, "<i2") / np.float32(32768)
            hz, voiced = track_pitch(samples, start.config.mel)
            medians.append(np.median(hz[voiced]))
    assert medians[1] < 0.8 * medians[0]


@pytest.mark.parametrize(
    ("tokens", "line", "symbols"),
    [
        ("characters", "Ёж и кот ждут Анну.", "^ёж и кот ждут анну."),
        ("phonemes", "ʃøːn {tS a} Sa!", "^ʃøːn tSa Sa!"),
    ],
)
def test_another_language_is_read_as_written(corpus, tmp_path, tokens, line, symbols):
    (corpus / "metadata.csv").write_text(f"c0|{line}\nc1|{line}\n", "utf-8")
    options = ("--language", "ru", "--tokens", tokens, "--steps", 1)
    assert train(corpus, tmp_path / "out", "fastspeech2", *options) == 0
    voice, warnings = load_voice(str(tmp_path / "out")), []
    front_end = FrontEnd(voice.config.text)
    piece = next(front_end.pieces(line, warnings))
    assert "".join(voice.config.text.symbols[token] for token in piece.tokens) == symbols
    assert not warnings and speak(voice, [line])[0].samples.any()
    list(front_end.pieces(f"{line} 7", warnings))
    assert warnings == ["Could not speak '7'; it was left out."]
    assert (
        next(front_end.with_lexicon({"7": line}).pieces("7", [])).tokens[:-1] == piece.tokens[:-1]
    )


def test_just_the_bad_clips_are_listed_and_left_out(corpus, tmp_path, caplog, spoken):
    wavs = corpus / "wavs"
    (wavs / "c0.wav").unlink()
    (wavs / "c1.wav").write_text("not audio")
    soundfile.write(wavs / "c2.wav", np.zeros(22050), 22050)
    soundfile.write(wavs / "c3.wav", np.stack([spoken[3].samples.repeat(2)] * 2, 1), 44100)
    soundfile.write(wavs / "c4.wav", spoken[4].samples[:3000], 22050)
    soundfile.write(wavs / "c6.wav", np.tile(spoken[4].samples[::22], 30), 1000, "PCM_U8")
    soundfile.write(wavs / "c7.wav", spoken[4].samples, 22050)
    with (corpus / "metadata.csv").open("a") as file:
        file.write("c6|Again.\nc7|\n=c8|Gone.\n")
    assert train(corpus, tmp_path / "out", "fastspeech2", "--steps", 1) == 0
    with (tmp_path / "out/skipped.tsv").open() as file:
        reasons = {row["clip"]: row["reason"] for row in csv.DictReader(file, delimiter="\t")}
    causes = {"c0": "missing", "c1": "unreadable", "c2": "silent", "c4": "does not fit"}
    causes |= {"c6": "too long", "c7": "nothing to speak", "'=c8": "missing"}
    assert reasons.keys() == causes.keys() and all(causes[n] in reasons[n] for n in causes)
    assert "skipping c0: missing" in caplog.text and "training on 2 clips" in caplog.text


def test_tensorboard_and_the_attention_warning(corpus, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(monitor, "FOCUS_STEPS", 10)
    monkeypatch.setattr(training, "CLIPS_FOR_EACH_HELD_OUT", 5)
    assert train(corpus, tmp_path / "out", "tacotron2", "--steps", 10, loss={"attention": 0}) == 0
    tags = EventAccumulator(str(tmp_path / "out/tensorboard")).Reload().Tags()
    assert {"training/stop", "validation/after_postnet"} <= set(tags["scalars"])
    assert set(tags["images"]) == {"mel/made", "mel/recorded", "alignment"}
    assert set(tags["audio"]) == {"audio/made", "audio/recorded"}
    assert "attention has not formed by step 10" in caplog.text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"los": {}}, "los: unknown field"),
        ({"loss": {"mel": -1}}, "loss.mel"),
        ({"network": {"encoder": {"hiden": 3}}}, "network.encoder.hiden"),
        ({"network": {"decoder": {"depthwise_kernel": 4}}}, "depthwise_kernel must be odd"),
        ({"network": {"width": 30}}, "width must be a multiple"),
        ({"mel": {"hop": 5000}}, "hop"),
    ],
)
def test_a_bad_config_names_its_key(corpus, tmp_path, capsys, settings, cause):
    assert train(corpus, tmp_path / "out", "fastspeech2", **settings) == 1
    assert cause in capsys.readouterr().err


def test_a_loss_weight_of_zero_leaves_its_predictor_alone(corpus, tmp_path):
    heads = []
    for count in (1, 3):
        options = {"loss": {"pitch": 0}, "weight_decay": 0}
        assert train(corpus, tmp_path / "out", "fastspeech2", "--steps", count, **options) == 0
        weights = read_checkpoint(tmp_path / "out").weights
        heads.append(
            [weights[f"acoustic.{n}.predictor.output.weight"] for n in ("pitch", "energy")]
        )
    assert list(map(torch.equal, *heads)) == [True, False]
