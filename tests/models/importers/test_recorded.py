"""Small cases that each toolkit's own code made; `python -m oracles --record` renews them."""

import json

import pytest
import torch

from melserve.models.loading import load_voice
from melserve.models.voice import write_voice
from oracles.compare import TOLERANCE, errors_of, load_case_voice
from tests.models.checkpoints import RECORDED, needs_espeak, recorded

CASES = sorted(path.stem for path in RECORDED.glob("*.zip"))


def test_every_installable_toolkit_has_a_case():
    toolkits = (
        "coqui espnet jik876 nvidia paddlespeech parakeet parallel speechbrain torchaudio "
        "transformers"
    )
    assert {name.split("-")[0] for name in CASES} == set(toolkits.split())


@pytest.mark.parametrize("name", CASES)
def test_equals_the_toolkit(name, tmp_path):
    if "espeak" in name:
        needs_espeak()
    errors = errors_of(recorded(name, tmp_path).parent)
    assert max(errors.values()) <= TOLERANCE, errors


@pytest.mark.parametrize("name", ["coqui-tacotron2-gradual", "espnet-joint-conformer-latest"])
def test_an_imported_voice_is_stored_exactly(name, tmp_path):
    files = recorded(name, tmp_path)
    voice = load_case_voice(files, json.loads((files.parent / "case.json").read_text()))
    write_voice(tmp_path / "out", voice)
    stored = load_voice(str(tmp_path / "out"))
    assert stored.config == voice.config
    for ours, theirs in ((stored.network, voice.network), (stored.vocoder, voice.vocoder)):
        if theirs is not None:
            assert ours.config == theirs.config
            torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
