import os
import signal
import subprocess
import sys

import pytest

from melserve.models import atomic_files
from melserve.models.output_files import open_output

WRITER = """
import os, sys
from pathlib import Path
from melserve.models.output_files import open_output
with open_output(Path(sys.argv[1])) as file:
    file.write(b"?ew")
    file.seek(0)
    file.write(b"n")
    file.flush()
    if sys.argv[2:]:
        os.kill(os.getpid(), int(sys.argv[2]))
"""


def run_writer(*arguments, **options):
    return subprocess.run([sys.executable, "-c", WRITER, *map(str, arguments)], **options)


def test_killed_writer_leaves_only_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    assert run_writer(tmp_path / "out", int(signal.SIGKILL)).returncode == -signal.SIGKILL
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_descriptor_path_appends_to_redirected_file(tmp_path, path):
    (tmp_path / "log").write_text("old ")
    with (tmp_path / "log").open("ab") as log:
        run_writer(path, stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "old new"


def test_named_pipe_receives_content(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    descriptor = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as reader:
        run_writer(tmp_path / "pipe", check=True)
        assert reader.read() == b"new"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a file's owner")
def test_replaced_file_keeps_owner_group_and_symlink(tmp_path):
    (tmp_path / "target").touch()
    os.chown(tmp_path / "target", 1234, 5678)
    (tmp_path / "link").symlink_to("target")
    run_writer(tmp_path / "link", check=True)
    status = (tmp_path / "target").stat()
    assert (status.st_uid, status.st_gid, status.st_size) == (1234, 5678, 3)


@pytest.mark.parametrize("flag", [os.O_TMPFILE, 0], ids=["anonymous", "named"])
def test_open_output_replaces_file_only_on_success(tmp_path, monkeypatch, flag):
    monkeypatch.setattr(atomic_files, "O_TMPFILE", flag)
    path = tmp_path / ("n" * 255)
    with open_output(path) as file:
        file.write(b"first")
    with pytest.raises(ZeroDivisionError), open_output(path) as file:
        file.write(b"second")
        raise ZeroDivisionError
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"first"
