"""Worker counts, devices and cores, for simulated machines."""

import os
from collections import Counter

import pytest
import torch

from melserve.models.errors import MelserveError
from melserve.service.cli import parse
from melserve.service.engine.backends import device
from melserve.service.supervisor import planning

GIB = 2**30

# The probe forks, and pytest's process has threads.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture
def plan(monkeypatch, tmp_path):
    """Return a function that plans `options` for a machine with these resources."""

    def plan_for_machine(options="", cores=16, host_gib=128, gpu_gib=(), gpu_error=None):
        test_pid = os.getpid()

        def count_gpus():
            assert os.getpid() != test_pid, "the supervisor must not initialize CUDA"
            return len(gpu_gib)

        (tmp_path / "memory.max").write_text(f"{host_gib * GIB}\n")
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
        monkeypatch.setattr(device, "CGROUP_DIRECTORY", tmp_path)
        monkeypatch.setattr(device, "_fault_of", lambda _: gpu_error)
        monkeypatch.setattr(planning, "MEMORY_LIMIT_FILES", [tmp_path / "memory.max"])
        memory = planning.psutil.virtual_memory()._replace(available=256 * GIB)
        monkeypatch.setattr(planning.psutil, "virtual_memory", lambda: memory)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.cuda, "device_count", count_gpus)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (gpu_gib[gpu.index] * GIB, 0))
        return planning.plan_workers(parse(["serve", *options.split()]))

    return plan_for_machine


@pytest.mark.parametrize(
    ("options", "cores", "host_gib", "expected"),
    [
        ("", 2, 128, [2]),
        ("", 8, 128, [8]),
        ("", 9, 128, [5, 4]),
        ("", 64, 128, [8] * 8),
        ("", 64, 4, [16, 16]),
        ("", 64, 1, [16]),
        ("--workers 3", 8, 1, [3, 3, 2]),
        ("--workers 3", 2, 128, [1, 1, 1]),
    ],
)
def test_cpu_workers_divide_cores_within_host_memory(plan, options, cores, host_gib, expected):
    assert [worker.core_count for worker in plan(options, cores, host_gib)] == expected


def test_cpu_quota_limits_worker_count(plan, tmp_path):
    (tmp_path / "cpu.max").write_text("400000 100000\n")
    assert plan(cores=64) == [("cpu", 4)]


@pytest.mark.parametrize(
    ("options", "machine", "expected"),
    [
        ("", {"gpu_gib": [78, 78]}, {"cuda:0": 8}),
        ("--device cuda", {"gpu_gib": [78], "cores": 64}, {"cuda:0": 8}),
        ("--device cuda", {"gpu_gib": [78], "cores": 6}, {"cuda:0": 3}),
        ("--device cuda", {"gpu_gib": [78], "host_gib": 7}, {"cuda:0": 2}),
        ("--device cuda", {"gpu_gib": [15]}, {"cuda:0": 2}),
        ("--device cuda", {"gpu_gib": [3]}, {"cuda:0": 1}),
        ("--device cpu", {"gpu_gib": [78]}, {"cpu": 2}),
        ("--device cuda:all", {"gpu_gib": [78, 78]}, {"cuda:0": 4, "cuda:1": 4}),
        ("--device cuda:all", {"gpu_gib": [13, 78]}, {"cuda:0": 2, "cuda:1": 6}),
        ("--device cuda:all", {"gpu_gib": [78, 78], "cores": 2}, {"cuda:0": 1, "cuda:1": 1}),
        ("--device cuda:all --workers 3", {"gpu_gib": [1, 1]}, {"cuda:0": 2, "cuda:1": 1}),
        ("--device cuda:2,cuda:0", {"gpu_gib": [6, 78, 12]}, {"cuda:2": 2, "cuda:0": 1}),
        ("--workers 2", {"gpu_gib": [78], "gpu_error": "old driver"}, {"cpu": 2}),
    ],
)
def test_gpu_workers_fit_cores_and_memory(plan, options, machine, expected):
    assert Counter(worker.device for worker in plan(options, **machine)) == expected


@pytest.mark.parametrize(
    ("options", "machine", "cause"),
    [
        ("--device cuda:all", {}, "sees 0 GPUs"),
        ("--device cuda:0,cuda:1", {"gpu_gib": [78]}, "cuda:1: .* sees 1 GPUs"),
        ("--device cuda", {"gpu_gib": [78], "gpu_error": "old driver"}, "old driver"),
        ("--device cuda:0,cuda:1 --workers 1", {}, "--workers 1 is less than the 2 GPUs"),
        ("--device gpu", {}, "auto, cpu, cuda"),
    ],
)
def test_unusable_device_raises_its_cause(plan, options, machine, cause):
    with pytest.raises(MelserveError, match=cause):
        plan(options, **machine)


def test_cgroup_v1_memory_limit_applies_without_v2_file(tmp_path, monkeypatch):
    paths = [tmp_path / path.name for path in planning.MEMORY_LIMIT_FILES]
    monkeypatch.setattr(planning, "MEMORY_LIMIT_FILES", paths)
    (tmp_path / "memory.limit_in_bytes").write_text("4096\n")
    assert planning.get_available_host_bytes() == 4096
