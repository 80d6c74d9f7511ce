"""GPUs that cannot be used, at the start or later on."""

import sys

import pytest
import torch

import melserve
from melserve.models.errors import MelserveError
from melserve.service.engine.backends.device import choose_device, count_available_cores
from melserve.service.errors import UnavailableError
from tests.servers import ServerProcess, serving, unread

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update"


@pytest.fixture
def old_driver(monkeypatch):
    def fail():
        raise RuntimeError(OLD_DRIVER)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", lambda *_, **__: fail())


def test_auto_says_once_why_it_takes_the_cpu(old_driver, caplog):
    assert choose_device("auto").type == "cpu"
    [line] = caplog.messages
    assert "too old (found version 12020). Its CUDA 13" in line


def test_cuda_says_what_to_install(old_driver):
    with pytest.raises(MelserveError, match=r"too old.*install torch 2.14 for CUDA 12"):
        choose_device("cuda")


def kill_device(*_):
    raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered")


def test_a_fault_that_the_device_survives_fails_only_its_request(monkeypatch):
    with melserve.load("lj-fastspeech2", device="cpu") as tts:
        with monkeypatch.context() as broken, pytest.raises(torch.AcceleratorError):
            broken.setattr("melserve.service.engine.backends.eager.collate", kill_device)
            tts.synthesize("Go on.")
        assert tts.synthesize("Go on.").duration


def test_a_dead_device_turns_health_red_and_leaves_no_caller_waiting(monkeypatch):
    with melserve.load("lj-fastspeech2", device="cpu") as tts, serving(tts._engine) as client:
        monkeypatch.setattr("melserve.service.engine.backends.eager.collate", kill_device)
        monkeypatch.setattr(tts._engine.backend, "check_device", kill_device)
        assert client.get("/health").status_code == 200
        with pytest.raises(UnavailableError, match="has failed"):
            tts.synthesize("Go on.")
        assert [client.get(path).status_code for path in ("/health", "/ready")] == [503, 503]


DYING_SERVER = """
import sys, torch
from melserve.service import cli
from melserve.service.engine.backends import eager

def kill_device(*_):
    raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered")

eager.collate = eager.EagerBackend.check_device = kill_device
sys.exit(cli.main(sys.argv[1:]))
"""


def test_a_dead_device_ends_the_server():
    command = [sys.executable, "-c", DYING_SERVER]
    with ServerProcess("--workers", 1, command=command) as server, unread(server.url, "Go on."):
        assert server.process.wait(60) == 1
    assert "illegal memory access" in "".join(server.log)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "350000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_core_count_respects_cgroup_quota(tmp_path, monkeypatch, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr("melserve.service.engine.backends.device.CGROUP_DIRECTORY", tmp_path)
    assert count_available_cores() == expected
