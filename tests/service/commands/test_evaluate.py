import json

import pytest

from melserve.service.cli import main

TEXTS = "a|The children walked home after school.\r\n\r\nb|Please open the window.\r\n"


def test_the_judges_find_a_bundled_voice_clear(tmp_path, capsys, voice):
    (tmp_path / "texts.txt").write_text(TEXTS)
    assert main(["evaluate", voice, "--texts", str(tmp_path / "texts.txt")]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["texts"], report["stop_failures"]) == (2, 0)
    assert report["word_error_percent"] <= 20 and report["predicted_mos"] > 3.3


@pytest.mark.parametrize("line", ["c1|", "c1|The boat left at noon.|ann"])
def test_evaluate_rejects_line_whose_last_column_is_not_text(tmp_path, capsys, line):
    (tmp_path / "texts.txt").write_text(f"c0|It is 5.|It is five.\n{line}\n")
    assert main(["evaluate", "lj-fastspeech2", "--texts", str(tmp_path / "texts.txt")]) == 1
    assert "line 2: expected" in capsys.readouterr().err
