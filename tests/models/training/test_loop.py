import errno
import os
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest
import torch

from melserve.models.loading import load_vocoder, load_voice
from melserve.models.training import output
from melserve.models.training.checkpoint import read_checkpoint
from melserve.models.training.loop import Trainer
from melserve.models.training.objective import Objective
from melserve.service.cli import main
from tests.servers import COMMAND
from tests.training import arguments, train

# The first also trains its vocoder and that one's critic.
RUNS = [("fastspeech2", {"adapt_vocoder": True}), ("tacotron2", {}), ("vocoder", {})]


def assert_same_weights(one, other):
    weights = (read_checkpoint(folder).weights for folder in (one, other))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_twenty_steps_equal_ten_a_kill_and_ten(corpus, tmp_path):
    whole, broken, (model, settings) = tmp_path / "whole", tmp_path / "broken", RUNS[0]
    assert train(corpus, whole, model, "--steps", 20, **settings) == 0
    given = arguments(corpus, broken, model, "--steps", 20, save_seconds=0, **settings)
    with subprocess.Popen([*COMMAND, *given], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("step 10 of"))
        process.kill()
    assert 10 <= read_checkpoint(broken).step < 20
    assert train(corpus, broken, model, save_seconds=120) == 0
    assert_same_weights(broken, whole)


@pytest.fixture
def one_thread():
    """As torchrun gives each process. Another count rounds differently, whatever the sharing."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize(("model", "settings"), RUNS)
def test_two_processes_equal_one(corpus, tmp_path, model, settings):
    settings = settings | {"dropout": False, "freeze_batch_norm": True, "mixed_precision": False}
    assert train(corpus, tmp_path / "one", model, "--steps", 4, **settings) == 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = ["torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    given = arguments(corpus, tmp_path / "two", model, "--steps", 4, **settings)
    command = [sys.executable, "-m", *launcher, "--master-addr=127.0.0.1", *COMMAND[1:], *given]
    subprocess.run(command, check=True, timeout=300)
    one, two = (read_checkpoint(tmp_path / name).weights for name in ("one", "two"))
    gaps = torch.cat([(one[name] - two[name]).abs().flatten() for name in one])
    # Rounding can turn the sign of one of a vocoder's absolute errors, and so a few weights.
    assert (gaps > 1e-5).double().mean() <= (0 if model == "tacotron2" else 1e-4)


@pytest.mark.parametrize("model", ["tacotron2", "vocoder"])
def test_ctrl_c_saves_the_step_under_way_and_changes_nothing(corpus, tmp_path, monkeypatch, model):
    whole, broken, step = tmp_path / "whole", tmp_path / "broken", Trainer.step
    assert train(corpus, whole, model, "--steps", 6) == 0
    with monkeypatch.context() as patch:
        patch.setattr(
            Trainer, "step", lambda *both: signal.raise_signal(signal.SIGINT) or step(*both)
        )
        assert train(corpus, broken, model, "--steps", 6) == 130
    assert read_checkpoint(broken).step == 1
    assert train(corpus, broken, model) == 0
    assert_same_weights(broken, whole)


WITH_LOADERS = """
import sys
from melserve.models.training import loop
from melserve.service.cli import main

loop.LOADER_PROCESSES["cpu"] = 2  # as on a GPU
sys.exit(main(sys.argv[1:]))
"""


def test_a_signal_to_the_whole_group_saves_though_there_are_loaders(corpus, tmp_path):
    given = arguments(corpus, tmp_path / "out", "fastspeech2", "--steps", 10**6, save_seconds=0.5)
    command = [sys.executable, "-c", WITH_LOADERS, *given]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        steps = (line for line in process.stderr if line.startswith("step "))
        next(steps), next(steps), next(steps)
        descendants = psutil.Process(process.pid).children(recursive=True)
        loaders = [child for child in descendants if os.getpgid(child.pid) != process.pid]
        loader_parent_ids = [loader.ppid() for loader in loaders]
        os.killpg(process.pid, signal.SIGTERM)
        rest = process.stderr.read()
    # A loader exits with its parent, so that must not be a fork server, which the signal kills.
    assert loader_parent_ids == [process.pid] * 2
    assert "stopped and saved" in rest and "Traceback" not in rest


def test_a_full_disk_keeps_the_last_checkpoint(corpus, tmp_path, monkeypatch, capsys, steps):
    def fail_after_a_step(_):
        if len(steps) > 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail_after_a_step)
    out = tmp_path / "out"
    assert train(corpus, out, "vocoder", "--steps", 9, save_seconds=0) == 1
    assert "No space left" in capsys.readouterr().err and not list(out.glob(".*.partial"))
    assert read_checkpoint(out).step == 2 and load_vocoder(str(out))


def test_a_step_that_is_not_finite_is_counted_and_many_end_the_run(
    corpus, tmp_path, monkeypatch, steps
):
    bad, forward = {1}, Objective.forward

    def spoilt(objective, example):
        if len(steps) in bad:
            example.batch.mel.fill_(torch.nan)
        return forward(objective, example)

    monkeypatch.setattr(Objective, "forward", spoilt)
    assert train(corpus, tmp_path / "out", "tacotron2", "--steps", 3) == 0
    bad.update(range(30))
    assert train(corpus, tmp_path / "out", "tacotron2", "--steps", 30) == 1
    kept = read_checkpoint(tmp_path / "out")
    assert (kept.step, kept.skipped_steps) == (3, 1)
    assert all(weight.isfinite().all() for weight in kept.weights.values())


def test_out_never_overwrites_something_else(corpus, tmp_path, capsys):
    def refusal(out, model="vocoder", *options, **settings):
        assert train(corpus, out, model, "--steps", 2, *options, **settings) == 1
        return capsys.readouterr().err

    out = tmp_path / "out"
    assert "not empty" in refusal(corpus)
    assert train(corpus, out, "vocoder", "--steps", 1) == 0
    assert "--model vocoder" in refusal(out, "tacotron2")
    assert "another --from" in refusal(out, "vocoder", "--from", "lj-tacotron2")
    assert "another --config" in refusal(out, network={"width": 64})
    with output.claimed(out):
        assert "another run" in refusal(out)
    (corpus / "metadata.csv").write_text("c0|Other words.\n")
    assert "another corpus" in refusal(out)
    assert read_checkpoint(out).step == 1


@pytest.mark.parametrize("model", ["fastspeech2", "tacotron2", "vocoder"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_released_run_opens_whole_and_goes_on(corpus, tmp_path, model, version):
    """Commit 1384dad wrote those of version 2, on this corpus. Its FastSpeech2 adapts a vocoder."""
    with zipfile.ZipFile(Path(__file__).with_name(f"version-{version}.zip")) as archive:
        archive.extractall(tmp_path)
    out = tmp_path / model
    stored = torch.load(out / "checkpoint.pt", weights_only=True)
    assert (load_vocoder if model == "vocoder" else load_voice)(str(out))
    command = ["train", str(corpus), "--model", model, "--out", str(out), "--device", "cpu"]
    assert main(command) == 0
    run = read_checkpoint(out)
    torch.testing.assert_close(
        [*run.weights.values()], [*stored["weights"].values()], rtol=0, atol=0
    )
    for part, old in zip(run.optimizer, stored["optimizer"], strict=True):
        torch.testing.assert_close(part["state"], old["state"], rtol=0, atol=0)
    assert main([*command, "--steps", "3"]) == 0
    assert (stored["step"], read_checkpoint(out).step) == (2, 3)
