"""What a resumed run does with edited and corrupted files."""

import json
import shutil

import pytest

from melserve.models.errors import TrainingError
from melserve.models.loading import load_voice
from melserve.models.training.output import save_voice
from melserve.models.training.settings import read_config_file
from tests.training import train, zero_middle

EDITS = {
    "speaker_traits": {"default": {"gender": "male", "accent": "en-GB"}},
    "question_rise": 3.0,
    "formant_emphasis": 0.25,
}


def test_resume_preserves_config_edits(corpus, tmp_path, capsys, caplog):
    output_directory = tmp_path / "out"
    config_path = output_directory / "config.json"
    assert train(corpus, output_directory, "fastspeech2", "--steps", 1) == 0
    expected = json.loads(config_path.read_text()) | EDITS
    config_path.write_text(json.dumps(expected))
    for step_count in (1, 2):  # a finished run, and one that continues
        assert train(corpus, output_directory, "fastspeech2", "--steps", step_count) == 0
        assert json.loads(config_path.read_text()) == expected

    voice = load_voice(str(output_directory))
    invalid_config = json.dumps(expected | {"question_rise": 99})
    config_path.write_text(invalid_config)
    assert train(corpus, output_directory, "fastspeech2", "--steps", 3) == 1
    assert "question_rise" in capsys.readouterr().err
    save_voice(output_directory, voice)  # as if it had been edited during the run
    assert config_path.read_text() == invalid_config and "but not the voice" in caplog.text


def test_resume_recomputes_corrupted_cache_and_rejects_corrupted_checkpoint(
    corpus, tmp_path, capsys, caplog
):
    expected_directory = tmp_path / "expected"
    actual_directory = tmp_path / "actual"
    assert train(corpus, expected_directory, "fastspeech2", "--steps", 1) == 0
    shutil.copytree(expected_directory, actual_directory)
    assert train(corpus, expected_directory, "fastspeech2", "--steps", 2) == 0
    entries = {path: path.read_bytes() for path in (tmp_path / "cache").glob("*/*")}
    for path in entries:
        zero_middle(path)
    assert train(corpus, actual_directory, "fastspeech2", "--steps", 2) == 0
    assert "fail their checksum" in caplog.text
    assert all(path.read_bytes() == content for path, content in entries.items())

    zero_middle(actual_directory / "checkpoint.pt")
    assert train(corpus, actual_directory, "fastspeech2", "--steps", 3) == 1
    assert "fails its checksum" in capsys.readouterr().err
    expected_weights = (expected_directory / "weights.safetensors").read_bytes()
    assert (actual_directory / "weights.safetensors").read_bytes() == expected_weights


def test_read_config_file_rejects_duplicate_key(tmp_path):
    (tmp_path / "config.yaml").write_text("loss:\n  mel: 2\nrate: 0.1\nloss:\n  pitch: 0\n")
    with pytest.raises(TrainingError, match="line 4 repeats the key loss"):
        read_config_file(tmp_path / "config.yaml")
