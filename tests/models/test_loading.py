import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
import torch

from melserve.models.audio.files import read_mono
from melserve.models.audio.mel import MelConvention, mel_spectrogram
from melserve.models.errors import VoiceError
from melserve.models.importers.files import hub
from melserve.models.loading import (
    BUNDLED_VOCODER,
    choose_vocoder,
    load_start,
    load_vocoder,
    load_voice,
    voice_name,
)
from melserve.models.vocoders.converted import Converted
from melserve.models.vocoders.hifigan import HifiGan
from melserve.models.vocoders.source_filter import SourceFilter
from melserve.models.vocoders.typical_speech import ESPNET_MEL, LJ_SPEECH_SCALE
from melserve.models.voice import write_voice
from tests.models.checkpoints import real_checkpoints, recorded


@pytest.fixture
def checkpoint(tmp_path):
    return recorded("nvidia-tacotron2", tmp_path) / "tacotron2_statedict.pt"


@pytest.fixture
def hifigan(tmp_path):
    return recorded("jik876-narrow-v3", tmp_path)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_of_a_checkpoint_and_of_a_voice(kind, checkpoint, tmp_path):
    voice = load_voice(str(checkpoint))
    write_voice(tmp_path / "stored/voice", voice)
    for folder in (checkpoint.parent, tmp_path / "stored"):
        archive = shutil.make_archive(tmp_path / "packed", kind, folder)
        assert load_voice(archive).config == voice.config
        assert voice_name(archive) == "packed"


def test_a_fault_within_an_archive_names_the_archive(checkpoint, tmp_path):
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    archive = shutil.make_archive(tmp_path / "packed", "zip", checkpoint.parent)
    with pytest.raises(VoiceError, match=f"^{archive}/{checkpoint.name} is truncated"):
        load_voice(archive)


def test_a_folder_may_hold_a_voice_and_a_vocoder_but_not_two_voices(checkpoint, hifigan):
    folder = checkpoint.parent
    shutil.copytree(hifigan, folder / "hifigan")
    (folder / "latest").symlink_to(checkpoint)
    assert isinstance(load_voice(str(folder), str(folder)).vocoder, HifiGan)
    shutil.copy(checkpoint, folder / "older.pt")
    with pytest.raises(VoiceError, match=r"several checkpoints .*older\.pt"):
        load_voice(str(folder))


def test_folders_with_nothing_to_load(tmp_path):
    with pytest.raises(VoiceError, match="neither a bundled voice"):
        load_voice(str(tmp_path / "absent"))
    with pytest.raises(VoiceError, match="holds no checkpoint"):
        load_voice(str(tmp_path))
    (tmp_path / "model.ckpt").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(VoiceError, match="Git LFS pointer"):
        load_voice(str(tmp_path))
    (tmp_path / "meta.yaml").write_text("files: {model_file: ../model.pth}")
    with pytest.raises(VoiceError, match="outside its folder"):
        load_voice(str(tmp_path))


def test_a_voice_and_a_vocoder_are_told_apart(checkpoint, hifigan):
    with pytest.raises(VoiceError, match="is a vocoder, not a voice"):
        load_voice(str(hifigan))
    with pytest.raises(VoiceError, match="no vocoder of its own"):
        load_vocoder(str(checkpoint))
    assert isinstance(load_start(str(BUNDLED_VOCODER)), SourceFilter)
    assert load_start(str(checkpoint)).config.network.kind == "tacotron2"


def test_a_joint_pack_lends_its_vocoder(tmp_path):
    vocoder = load_vocoder(str(recorded("espnet-joint-conformer-latest", tmp_path)))
    assert vocoder.config.strides == (3, 2)


def test_a_vocoder_that_does_not_fit_is_refused_by_field(checkpoint, hifigan):
    with pytest.raises(VoiceError, match=r"max_hz 8000\.0, and the voice's has 7600"):
        load_voice(str(checkpoint), str(hifigan), hints={"mel.max_hz": "7600"})
    hints = {"mel.max_hz": "7600", "vocoder.mel.max_hz": "7600"}
    assert load_voice(str(checkpoint), str(hifigan), hints=hints).vocoder.mel.max_hz == 7600
    with pytest.raises(VoiceError, match="min_hz"):
        choose_vocoder(ESPNET_MEL, str(BUNDLED_VOCODER), None)


def test_the_default_vocoder_follows_the_mel(caplog):
    assert isinstance(choose_vocoder(MelConvention(), None, None), SourceFilter)
    assert isinstance(choose_vocoder(ESPNET_MEL, None, None), Converted)
    assert choose_vocoder(MelConvention(bands=10), None, None) is None
    normalised = choose_vocoder(ESPNET_MEL.model_copy(update={"normalised": True}), None, None)
    assert normalised.config.scale == LJ_SPEECH_SCALE
    assert "assuming LJ Speech's" in caplog.text


def test_hints_replace_assumptions(checkpoint, caplog):
    assert load_voice(str(checkpoint)).config.text.kind == "characters"
    assert "assuming tokens=characters" in caplog.text
    assert "assuming a mel with sample_rate=22050" in caplog.text
    hints = {"tokens": "phonemes", "max_tokens": "99", "heads": "2"}
    text = load_voice(str(checkpoint), hints=hints).config.text
    assert (text.kind, text.max_tokens) == ("phonemes", 99)
    assert "the hint heads does not apply" in caplog.text


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"colour": "red"}, "unknown hint 'colour'; the hints are tokens"),
        ({"tokens": "words"}, "hint tokens=words"),
        ({"mel.hop": "9999"}, "hop, window and fft_size"),
        ({"config": "absent.yaml"}, "cannot read absent.yaml"),
        ({"vocoder.mel.hop": "256"}, "needs --vocoder"),
    ],
)
def test_bad_hints(hints, message, tmp_path):
    with pytest.raises(VoiceError, match=message):
        load_voice(str(recorded("parakeet-characters", tmp_path)), hints=hints)


def test_hub_addresses(checkpoint, monkeypatch):
    def download(repository, revision, **_):
        if (repository, revision) != ("owner/name", "v1.0"):
            raise OSError("404 Client Error\nand much more")
        return str(checkpoint.parent)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    for address in ("hf://owner/name@v1.0", f"hf://owner/name@v1.0/{checkpoint.name}"):
        assert load_voice(address).config.network.kind == "tacotron2"
        assert voice_name(address) == "name"
    with pytest.raises(VoiceError, match=r"cannot download hf://owner/other: 404 Client Error$"):
        load_voice("hf://owner/other")
    for address in ("hf://name", "hf://owner/name/../other"):
        with pytest.raises(VoiceError, match="not of the form"):
            load_voice(address)


def test_a_hub_path_brings_only_its_own_weights(checkpoint, monkeypatch):
    wanted = ["a[1]/model.pth", "a[1]/config.json", "dump/raw/org/train/spk2sid"]
    asked = {}

    def download(_, **options):
        asked.update(options)
        return str(checkpoint.parent)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    for path in ("a[1]", "a[1]/model.pth"):
        hub.download(f"hf://owner/name/{path}")
        files = [*wanted, "b/model.pth", "a1/model.pth", "train.json", "a[1]/sample.wav"]
        patterns = {key: asked[key] for key in ("allow_patterns", "ignore_patterns")}
        assert list(huggingface_hub.utils.filter_repo_objects(files, **patterns)) == wanted


def test_importers_are_loaded_only_when_needed():
    code = "import sys, melserve.models.loading; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"huggingface_hub", "melserve.models.importers.families"} & set(modules)


def test_the_real_hifigan_v2_gives_its_mel_back():
    vocoder = load_vocoder(str(real_checkpoints() / "hifigan-lj-v2"))
    clip = read_mono(Path(real_checkpoints().parent, "ljspeech-mini/wavs/LJ001-0002.wav"), 22050)
    mel = mel_spectrogram(torch.from_numpy(clip), vocoder.mel)
    with torch.no_grad():
        samples, _ = vocoder(mel[None], torch.tensor([len(mel)]), None)
    # Its frames lie half a hop later than ours.
    assert (mel_spectrogram(samples[0, 128:], vocoder.mel) - mel).abs().mean() < 0.35
