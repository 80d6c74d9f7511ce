import io
import subprocess

import av
import numpy as np
import pytest
import soundfile

from melserve.service import limits
from melserve.service.cli import main
from melserve.service.commands import say
from tests.servers import COMMAND

TEXT = '"Dr. Vale paid $40.25," she said. Is 3 < 5 & more?'


def test_standard_input_is_spoken(tmp_path):
    command = [*COMMAND, "say", "-", "-o", tmp_path / "out.flac", "--speed", "0.5"]
    subprocess.run(command, input="\ufeffHello there.\r\n".encode(), check=True)
    info = soundfile.info(tmp_path / "out.flac")
    assert info.format == "FLAC" and 1.2 < info.duration < 3


def test_a_dash_is_standard_output(capsysbinary):
    assert main(["say", "Hello.", "-o", "-"]) == 0
    assert soundfile.info(io.BytesIO(capsysbinary.readouterr().out)).format == "WAV"


def test_a_file_that_is_written_over_keeps_its_mode(tmp_path):
    (path := tmp_path / "private.wav").touch(0o600)
    assert main(["say", "Hello.", "-o", str(path)]) == 0
    assert path.stat().st_mode & 0o777 == 0o600 and path.stat().st_size > 10_000


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_captions_show_the_written_text_and_a_player_reads_them(tmp_path, suffix):
    captions = tmp_path / f"out{suffix}"
    assert main(["say", TEXT, "-o", str(tmp_path / "out.npy"), "--captions", str(captions)]) == 0
    with av.open(captions) as file:
        cues = [packet for packet in file.demux() if packet.size]
        end = float((cues[-1].pts + cues[-1].duration) * cues[-1].time_base)
    second = {".srt": "Is 3 ‹ 5 & more?", ".vtt": "Is 3 &lt; 5 &amp; more?"}[suffix]
    assert [bytes(cue).decode() for cue in cues] == ['"Dr. Vale paid $40.25," she said.', second]
    assert end == pytest.approx(len(np.load(tmp_path / "out.npy")) * 256 / 22050, abs=0.3)


def test_captions_of_ssml_show_the_text_as_read(tmp_path):
    text = (
        '<?xml version="1.0"?><speak>Salt &amp; <sub alias="pepper">P</sub>. '
        'Then &quot;<prosody rate="slow">stir</prosody>&quot;, and<break time="9ms"/>eat.</speak>'
    )
    captions = tmp_path / "out.srt"
    assert main(["say", text, "-o", str(tmp_path / "out.alaw"), "--captions", str(captions)]) == 0
    assert captions.read_text().splitlines()[2::4] == ["Salt & P.", 'Then "stir", and eat.']


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["🎉"], "speak"), (["Hi.", "--speed", "9"], "--speed"), (["Hi.", "--captions", "a"], ".vtt")],
)
def test_a_failure_names_its_cause_and_leaves_the_file(tmp_path, capsys, arguments, cause):
    (tmp_path / "out.wav").write_text("old")
    assert main(["say", *arguments, "-o", str(tmp_path / "out.wav")]) == 1
    assert cause in capsys.readouterr().err
    assert (tmp_path / "out.wav").read_text() == "old"


def test_import_saves_a_voice_that_sounds_the_same_and_overwrites_nothing(tmp_path):
    command = ["import", "lj-tacotron2", "--out", str(tmp_path / "copy")]
    assert (main(command), main(command)) == (0, 1)
    for name, voice in (("a.wav", "lj-tacotron2"), ("b.wav", str(tmp_path / "copy"))):
        assert main(["say", "Hello.", "--voice", voice, "-o", str(tmp_path / name)]) == 0
    assert (tmp_path / "a.wav").read_bytes() == (tmp_path / "b.wav").read_bytes()


def test_input_file_exceeds_request_limits(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(limits, "AUDIO_SECONDS", 1)
    monkeypatch.setattr(say, "PROGRESS_LOG_SECONDS", 1)
    caplog.set_level("INFO")
    padding = " " * limits.TEXT_CHARACTERS
    (tmp_path / "book.txt").write_text(f"\ufeffThe café opens.\r\n{padding}\r\nIt closes at 5.")
    (tmp_path / "book.ssml").write_text(f"<speak>The café opens.{padding}It closes at 5.</speak>")
    for name in ("book.txt", "book.ssml"):
        outputs = ["-o", str(tmp_path / "out.wav"), "--captions", str(tmp_path / "out.srt")]
        assert main(["say", "--input", str(tmp_path / name), *outputs]) == 0
        cues = (tmp_path / "out.srt").read_text().splitlines()[2::4]
        assert cues == ["The café opens.", "It closes at 5."]
        assert soundfile.info(tmp_path / "out.wav").duration > 2
    assert "% of the text" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["chapter.txt"], "pass --input chapter.txt"),
        (["--input", "absent.txt"], "cannot read absent.txt"),
        (["--input", "chapter.txt"], "chapter.txt, line 2 is not UTF-8"),
        (["--input", "out.wav"], "--input and --output are the same file"),
    ],
)
def test_invalid_input_is_reported_and_nothing_is_written(
    tmp_path, monkeypatch, capsys, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chapter.txt").write_bytes(b"One.\nCaf\xe9.")
    assert main(["say", "-o", "out.wav", *arguments]) == 1
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["chapter.txt"]


@pytest.mark.parametrize("full_name", ["out.mp3", "out.srt"])
def test_full_disk_preserves_old_outputs(tmp_path, full_name):
    """Runs in a private mount namespace, with one of the outputs on a full tmpfs."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this user may not create a mount namespace")
    script = """
        mkdir full && mount -t tmpfs -o size=4k tmpfs full && ln -s full/old $0
        echo old | tee out.mp3 > out.srt
        "$@"
        echo $? && cat out.mp3 out.srt && ls -A full
    """
    command = [*COMMAND, "say", "Hello.", "-o", "out.mp3", "--captions", "out.srt"]
    process = subprocess.run(
        [*unshare, "sh", "-c", script, full_name, *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert process.stdout.split() == ["1", "old", "old", "old"]
    assert process.stderr == f"melserve: [Errno 28] No space left on device: '{full_name}'\n"
