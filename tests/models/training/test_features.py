import os

import av
import numpy as np
import pytest
import soundfile

from melserve.models.audio.files import resample
from melserve.models.audio.mel import MelConvention
from melserve.models.errors import TrainingError
from melserve.models.training import features
from melserve.models.training.bandwidth import warn_of_narrowband_audio
from melserve.models.training.corpus.clip import Clip
from melserve.models.training.corpus.layouts import read_corpus
from melserve.models.training.cutting.sources import need_cutting
from tests.training import zero_middle


def prepare(path, **convention):
    skipped = []
    found = features.prepare_recordings([Clip("c", path, "")], MelConvention(**convention), skipped)
    return found[0] if found else skipped[0][1]


@pytest.mark.parametrize(
    ("suffix", "codec", "rate"),
    [("wav", "pcm_s24le", 96000), ("flac", "flac", 44100), ("mp3", "mp3", 32000),
     ("m4a", "aac", 44100), ("opus", "libopus", 48000), ("aiff", "pcm_s16be", 22050)],
)  # fmt: skip
def test_any_common_format_in_stereo_gives_the_same_features(corpus, spoken, suffix, codec, rate):
    samples = resample(spoken[0].samples, 22050, rate)
    frame = av.AudioFrame.from_ndarray(np.stack([1.5 * samples, 0.5 * samples]), "fltp", "stereo")
    frame.rate, frame.pts = rate, 0
    with av.open(corpus / f"other.{suffix}", "w") as file:
        stream = file.add_stream(codec, rate)
        file.mux([*stream.encode(frame), *stream.encode(None)])
    true, mel = (
        prepare(corpus / name).features().mel for name in ("wavs/c0.wav", f"other.{suffix}")
    )
    assert 0 <= len(mel) - len(true) + 1 <= 4
    assert (mel[: len(true) - 1] - true[:-1])[true[:-1] > -6].abs().mean() < 0.12


def test_the_cache_is_used_and_never_stale(corpus, spoken, monkeypatch):
    path = corpus / "wavs/c0.wav"
    first, stamp = prepare(path), path.stat()
    with monkeypatch.context() as patch:
        patch.delattr(features, "_extract")
        assert prepare(path) == first
    assert prepare(path, hop=128).frames > 1.9 * first.frames
    mel = first.features().mel
    first.features_path.write_bytes(b"")  # as a power cut may leave it
    assert prepare(path).features().mel.equal(mel)
    soundfile.write(path, spoken[0].samples / 2, 22050)
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert prepare(path).features().mel.max() < mel.max() - 0.6


def test_a_playlist_is_not_followed(corpus):
    (corpus / "list.wav").write_text("ffconcat version 1.0\nfile wavs/c0.wav\n")
    assert prepare(corpus / "list.wav").startswith("unreadable")


@pytest.mark.parametrize(
    ("suffix", "container", "codec", "rate"),
    [("g722", "g722", "g722", 16000), ("ulaw", "mulaw", "pcm_mulaw", 8000),
     ("sln16", "s16le", "pcm_s16le", 16000), ("au", "au", "pcm_s16be", 22050),
     ("unknown", "nut", "pcm_s16le", 22050)],
)  # fmt: skip
def test_listed_audio_is_decoded_in_any_format(tmp_path, spoken, suffix, container, codec, rate):
    samples = resample(spoken[0].samples, 22050, rate)
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.rate = rate
    frame.pts = 0
    with av.open(tmp_path / f"prompt.{suffix}", "w", container) as file:
        stream = file.add_stream(codec, rate, layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    (tmp_path / "list.txt").write_text("prompt: The boat left at noon.\n")
    [clip] = read_corpus(tmp_path / "list.txt")
    assert not need_cutting([clip])
    assert prepare(clip.path).frames == pytest.approx(spoken[0].frames, abs=3)


@pytest.mark.parametrize(
    ("recorded_rate", "stored_rate"), [(8000, 8000), (8000, 44100), (16000, 16000), (22050, 22050)]
)
def test_narrowband_warning_depends_on_signal(tmp_path, spoken, caplog, recorded_rate, stored_rate):
    samples = resample(
        resample(spoken[5].samples, 22050, recorded_rate), recorded_rate, stored_rate
    )
    soundfile.write(tmp_path / "clip.wav", samples, stored_rate)
    warn_of_narrowband_audio([prepare(tmp_path / "clip.wav")], 22050)
    assert ("like a telephone" in caplog.text) == (recorded_rate == 8000)


def test_features_corrupted_during_a_run_raise(corpus):
    recording = prepare(corpus / "wavs/c0.wav")
    zero_middle(recording.features_path)
    with pytest.raises(TrainingError, match="corrupted"):
        recording.features()
