import signal
import socket
import subprocess
import sys

import psutil
import pytest
import torch

from melserve.service.cli import main, parse
from melserve.service.healthcheck import check, server_arguments
from tests.servers import COMMAND, ServerProcess, wait_until


def test_every_option_is_also_a_variable_and_the_command_line_wins(monkeypatch):
    monkeypatch.setenv("MELSERVE_VOICE", "a, b")
    monkeypatch.setenv("MELSERVE_PORT", "9000")
    monkeypatch.setenv("MELSERVE_MAX_QUEUED_REQUESTS", "3")
    options = parse(["serve"])
    assert (options.voice, options.port, options.max_queued_requests) == (["a", "b"], 9000, 3)
    options = parse(["serve", "--voice", "c", "--port=1"])
    assert (options.voice, options.port, options.host) == (["c"], 1, "127.0.0.1")


def test_worker_options_are_read_from_variables(monkeypatch):
    assert (parse(["serve"]).workers, parse(["serve"]).log_level) == ("auto", "info")
    monkeypatch.setenv("MELSERVE_WORKERS", "4")
    monkeypatch.setenv("MELSERVE_DEVICE", "cuda:0, cuda:2")
    monkeypatch.setenv("MELSERVE_LOG_LEVEL", "error")
    settings = parse(["serve"])
    assert (settings.workers, settings.device, settings.log_level) == (4, "cuda:0,cuda:2", "error")


def test_single_worker_runs_without_supervisor():
    with ServerProcess("--workers", 1, "--voice", "lj-fastspeech2") as server:
        assert not psutil.Process(server.process.pid).children()
        assert server.find_log_entries("ready")[0]["workers"] == 1


def test_the_port_that_kubernetes_injects_is_ignored(monkeypatch):
    monkeypatch.setenv("MELSERVE_PORT", "tcp://service:80")
    assert parse(["serve"]).port == 8000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--voice", "nobody"], "nobody"),
        (["--device", "gpu"], "auto, cpu, cuda"),
        (["--device", f"cuda:{torch.cuda.device_count()}"], "GPUs"),
        (["--voice", "lj-tacotron2", "--voice", "lj-tacotron2"], "two voices"),
        (["--api-key", ""], "empty"),
        (["--api-key-file", "/dev/null"], "empty"),
    ],
)
def test_a_bad_start_ends_with_its_cause(capsys, options, cause):
    assert main(["serve", "--port", "0", "--workers", "1", *options]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--port", "70000"], "--port: "),
        (["serve", "--request-timeout", "soon"], "--request-timeout: "),
        (["serve", "--workers", "0"], "--workers: expected auto or an integer from 1"),
        (["serve", "--workers", "many"], "--workers: expected auto or an integer from 1"),
        (["serve", "--device", "cuda:0,cpu"], "--device: expected distinct GPUs"),
        (["serve", "--device", "cuda:1,cuda:1"], "--device: expected distinct GPUs"),
        (["serve", "--log-level", "loud"], "--log-level: invalid choice"),
        (["serve", "--hint", "rate"], "rate is not KEY=VALUE"),
        (["train", "c", "--model=vocoder", "--out=o", "--steps=1", "--minutes=1"], "not both"),
        (["train", "c", "--model=vocoder", "--out=o", "--language=german!"], "language code"),
    ],
)
def test_a_bad_option_is_named(capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        parse(arguments)
    assert cause in capsys.readouterr().err


def test_the_images_health_check_follows_the_servers_own_port(server, tmp_path):
    port = server.url.rpartition(":")[2]
    commands = ["sh\0-c\0serve\0", f"python3\0/opt/bin/melserve\0serve\0--port\0{port}\0"]
    for number, command in zip((1, 7), commands, strict=True):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "cmdline").write_text(command)
    assert check(server_arguments(tmp_path)) is None
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "no answer" in check(["serve", "--port", str(closed.getsockname()[1])])


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        ended = subprocess.run([*COMMAND, "serve", "--port", port], capture_output=True, text=True)
    assert ended.returncode == 1 and f"cannot listen on 127.0.0.1:{port}" in ended.stderr


def test_sigterm_turns_ready_red_and_finishes_what_was_accepted(tmp_path):
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbfsecret  # the shop\r\n\r\n# old\r\n")
    (tmp_path / "words.txt").write_text("tomato K AE1 T\n")
    options = ["--api-key-file", tmp_path / "keys", "--lexicon", tmp_path / "words.txt"]
    with ServerProcess("--voice", "mine=lj-fastspeech2", *options) as server:
        assert server.post(text="Hi.").status_code == 401
        server.client.headers["Authorization"] = "Bearer secret"
        assert server.post(text="Tomato.", voice="mine").content == server.post(text="Cat.").content
        # Unread, a stream this large holds its request open.
        body = {"text": "Here is more to read. " * 100, "stream": True, "sample_rate": 96000}
        with server.client.stream("POST", "/synthesize", json=body) as accepted:
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: server.client.get("/ready").status_code == 503)
            assert len(accepted.read()) > 100 * 96000 * 2
        assert server.process.wait(60) == 0


def test_sigterm_during_start_up_exits_with_status_0():
    program = (
        "import os, signal, sys; from melserve.service import cli; "
        "cli.import_module = lambda _: os.kill(os.getpid(), signal.SIGTERM); cli.main(['serve'])"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
