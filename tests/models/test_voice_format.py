"""A stored voice records whether it has a vocoder, and voices of format version 1 still open."""

import json
import shutil

import pytest

from melserve.models.errors import VoiceError
from melserve.models.loading import BUNDLE, load_voice, voice_name, voices_in
from melserve.models.voice import write_voice
from melserve.service.settings import SourceSettings
from melserve.service.sources import read_voices


@pytest.fixture(scope="module")
def voice():
    return load_voice("en-fastspeech2")


@pytest.fixture
def directory(voice, tmp_path):
    write_voice(tmp_path / "main", voice)
    return tmp_path / "main"


def convert_to_version_1(directory):
    for path in directory.rglob("config.json"):
        fields = json.loads(path.read_text())
        fields.pop("has_vocoder", None)
        path.write_text(json.dumps(fields | {"format_version": 1}))


def test_voice_without_its_recorded_vocoder_is_rejected(directory):
    shutil.rmtree(directory / "vocoder")
    with pytest.raises(VoiceError, match="lacks its vocoder/ directory"):
        load_voice(str(directory))


def test_version_1_voice_opens_unchanged_and_saves_as_version_2(voice, directory, tmp_path):
    convert_to_version_1(directory)
    migrated = load_voice(str(directory))
    assert migrated.config == voice.config
    write_voice(tmp_path / "migrated", migrated)
    for name in ("weights.safetensors", "vocoder/weights.safetensors"):
        assert (tmp_path / "migrated" / name).read_bytes() == (directory / name).read_bytes()
    fields = json.loads((tmp_path / "migrated/config.json").read_text())
    assert (fields["format_version"], fields["has_vocoder"]) == (2, True)


def test_version_1_voice_without_vocoder_opens_with_warning(directory, caplog):
    convert_to_version_1(directory)
    shutil.rmtree(directory / "vocoder")
    assert load_voice(str(directory)).vocoder
    assert "the bundled vocoder is used" in caplog.text


def test_voice_that_records_no_vocoder_opens_without_warning(caplog):
    assert load_voice(str(BUNDLE / "lj-fastspeech2")).vocoder
    assert "bundled vocoder" not in caplog.text


def test_voice_with_only_its_vocoder_copied_is_listed(directory, tmp_path):
    (tmp_path / "partial/vocoder").mkdir(parents=True)
    assert voices_in(str(tmp_path)) == [directory, tmp_path / "partial"]


def test_voice_name_does_not_follow_symlink(tmp_path, monkeypatch):
    (tmp_path / "v1").mkdir()
    (tmp_path / "current").symlink_to("v1")
    assert voice_name(f"{tmp_path}/current/") == "current"
    monkeypatch.chdir(tmp_path / "v1")
    assert voice_name(".") == "v1"


def test_voice_named_before_its_directory_comes_first(directory, tmp_path):
    (tmp_path / "anna").symlink_to(directory)
    assert list(read_voices([str(directory), str(tmp_path)], SourceSettings())) == ["main", "anna"]
