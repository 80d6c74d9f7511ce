import signal
import subprocess
import sys

from melserve.models.loading import load_voice
from melserve.service.cli import main

# Blocks after the vocoder and the weights have been written, and before config.json is.
BLOCKED_IMPORT = """
import signal, sys
from melserve.models import storage
from melserve.service.cli import main

replacing = storage.replacing

def block_before_config(path):
    if path.name == "config.json" and path.parent.name != "vocoder":
        print("blocked", flush=True)
        signal.pause()
    return replacing(path)

storage.replacing = block_before_config
main(sys.argv[1:])
"""


def test_import_refuses_concurrent_import_and_recovers_from_kill(tmp_path, capsys):
    arguments = ["import", "lj-fastspeech2", "--out", str(tmp_path)]
    command = [sys.executable, "-c", BLOCKED_IMPORT, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"blocked\n"
            assert main(arguments) == 1
            assert "another run is writing" in capsys.readouterr().err
        finally:
            process.send_signal(signal.SIGKILL)
    assert main(["import", "lj-tacotron2", "--out", str(tmp_path)]) == 0
    assert load_voice(str(tmp_path)).config.network.kind == "tacotron2"


def test_import_does_not_delete_files_that_it_did_not_write(tmp_path):
    (tmp_path / "weights.safetensors").write_text("old")
    assert main(["import", "lj-fastspeech2", "--out", str(tmp_path)]) == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
