import sys
from collections import defaultdict

import pytest

from recipes import kokoro
from recipes.distillation import make_manifest
from recipes.distillation.manifest import read_manifest

SPEAKERS = ["af_heart", "bm_george"]
SENTENCES = """\
Where did you put the ladder?
Is the kettle on the stove?
LJ001|The boat left at noon.
Nobody knew the way
She sells warm bread.
They said the old bridge fell down last winter.
We don't know who rang the bell.
Close the gate.
"""
HELD_OUT = """\
Suddenly the OLD bridge, fell down.

We don\u2019t know who rang first.
Close the gate!
Goodbye
"""


@pytest.fixture
def run_main(tmp_path, monkeypatch):
    def run(held_out, speakers=SPEAKERS):
        (tmp_path / "prompts.txt").write_text(SENTENCES, "utf-8")
        (tmp_path / "held-out.txt").write_text(held_out, "utf-8")
        arguments = ["prompts.txt", "--held-out", "held-out.txt", "--out", "manifest.jsonl"]
        monkeypatch.setattr(sys, "argv", ["make_manifest", *arguments, "--speakers", *speakers])
        make_manifest.main()
        return read_manifest(tmp_path / "manifest.jsonl")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(kokoro, "_load_vocabulary", lambda: defaultdict(int))  # it is a download
    return run


def test_manifest_excludes_held_out_texts(run_main):
    unfiltered = "\n".join(prompt.text for prompt in run_main("")).lower()
    filtered = "\n".join(prompt.text for prompt in run_main(HELD_OUT)).lower()
    for phrase in ("the old bridge fell down", "don't know who rang", "close the gate", "goodbye."):
        assert phrase in unfiltered
        assert phrase not in filtered
    assert "nobody knew the way" in filtered and "\n7.\n" in filtered


def test_manifest_gives_short_texts_to_every_speaker_and_marks_rises(run_main):
    prompts = run_main("")
    for text in ("Q.", "20.", "Yes."):
        assert {prompt.speaker for prompt in prompts if prompt.text == text} == set(SPEAKERS)
    has_rise = {prompt.text: prompt.has_rise for prompt in prompts}
    assert has_rise["Is the kettle on the stove?"]
    assert not has_rise["Where did you put the ladder?"]


def test_make_manifest_rejects_single_speaker(run_main, capsys):
    with pytest.raises(SystemExit):
        run_main("", ["af_heart"])
    assert "--speakers needs at least 2 names" in capsys.readouterr().err
