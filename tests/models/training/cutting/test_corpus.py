"""With the real Whisper, in its smallest size. Its results are cached from test to test."""

import shutil

import numpy as np
import pytest
import soundfile

from melserve.models.loading import load_voice
from melserve.models.training.checkpoint import read_checkpoint
from melserve.models.training.corpus.layouts import read_corpus
from melserve.models.training.cutting.whisper import Whisper
from melserve.service.cli import main
from tests.training import TEXTS, train

RATE, TINY = 22050, ("--transcriber", "openai/whisper-tiny")
WRITTEN = ["The boat left at noon.", "We paid $5, and went home.", "Nobody knew the way."]


def chords(seconds):
    times = np.arange(seconds * RATE) / RATE
    return 0.1 * sum(np.sin(2 * np.pi * hz * times) for hz in (220, 277, 330)) * (1 - times % 0.5)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch, own_cache):
    monkeypatch.setenv("MELSERVE_CACHE", str(tmp_path_factory.getbasetemp() / "cutting"))


@pytest.fixture
def talk(tmp_path, spoken):
    """Four sentences, one of them quiet, with music and a long silence."""
    one, two, _, _, three, four = (speech.samples for speech in spoken)
    pause = np.zeros(RATE)
    parts = [chords(3), pause, one, pause, two / 8, np.zeros(25 * RATE), three, pause, four, pause]
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in/talk.mp3", np.concatenate(parts), RATE)
    return tmp_path / "in/talk.mp3"


def cut(corpus, out, *options):
    return train(corpus, out, "fastspeech2", "--steps", 1, *TINY, *options)


def texts(out):
    return [clip.text for clip in read_corpus(out / "corpus")]


def test_a_recording_alone_gives_a_corpus_and_a_voice_and_resumes(talk, tmp_path, monkeypatch):
    out = tmp_path / "voice"
    command = ["train", str(talk), "--out", str(out), *TINY, "--steps"]
    assert main([*command, "1"]) == 0
    assert read_checkpoint(out).origin["from"] == "en-fastspeech2" and load_voice(str(out)).vocoder
    clips = read_corpus(out / "corpus")
    assert len(clips) >= 3 and "five dollars" in clips[1].text and clips[-1].text == TEXTS[5]
    sounds = [soundfile.read(clip.path)[0] for clip in clips]
    assert max(map(len, sounds)) < 3.5 * RATE and np.ptp([np.log(s.std()) for s in sounds]) < 0.4
    listed = out / "corpus/metadata.csv"
    listed.write_text(corrected := listed.read_text().replace("warm bread", "worm bread"))
    monkeypatch.delattr(Whisper, "transcribe")
    assert main([*command, "2"]) == 0
    assert listed.read_text() == corrected and read_checkpoint(out).step == 2
    assert cut(talk, tmp_path / "again") == 0  # what was transcribed is not transcribed again


def test_a_transcript_with_a_heading_and_a_gap_gives_the_texts(talk, tmp_path, capsys):
    cues = enumerate(["A Title", *WRITTEN], 1)
    srt = "".join(f"{n}\n00:00:0{n},000 --> 00:00:09,000\n{text}\n\n" for n, text in cues)
    talk.with_suffix(".en.srt").write_text(srt)
    out = talk.parent / "voice"
    for _ in range(2):  # its own clips, inside the folder, are not taken for recordings
        assert cut(talk.parent, out) == 0
    assert texts(out) == WRITTEN
    assert (
        "bread.\tits words are not in the transcript" in (out / "corpus/left-out.tsv").read_text()
    )
    talk.with_suffix(".en.srt").unlink()
    assert main(["train", str(talk), "--out", str(out)]) == 1
    assert "delete that folder" in capsys.readouterr().err and texts(out) == WRITTEN


def test_a_recording_that_is_added_leaves_the_corrections(talk, tmp_path, corpus):
    out = tmp_path / "voice"
    assert cut(talk.parent, out) == 0
    listed, before = out / "corpus/metadata.csv", len(texts(out))
    listed.write_text(listed.read_text().replace("warm", "worm").replace("|", "\t"))
    shutil.copy(corpus / "wavs/c3.wav", talk.parent)
    (talk.parent / "c3.txt").write_text(TEXTS[3])
    (talk.parent / "broken.mp3").write_text("not audio")
    assert cut(talk.parent, out) == 0
    assert len(texts(out)) == before + 1 and {TEXTS[3], "She sells worm bread."} < set(texts(out))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("music", "no speech was found in"),
        ("silence", "no speech was found in"),
        ("text", "talk.mp3 as audio"),
        ("transcript", "talk.txt is not of"),
        ("language", "give --language en"),
    ],
)
def test_what_cannot_be_used_is_named_before_training(talk, tmp_path, capsys, case, message):
    if case in ("music", "silence"):
        soundfile.write(talk, chords(8) * (case == "music"), RATE)
    elif case == "text":
        talk.write_text("not audio")
    elif case == "transcript":
        talk.with_suffix(".txt").write_text("The goat left us in June. Somebody knew the answer.")
    assert cut(talk, tmp_path / "voice", *["--language", "fi"] * (case == "language")) == 1
    assert message in capsys.readouterr().err and not list((tmp_path / "voice").glob("[!.]*"))
