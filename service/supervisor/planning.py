"""Resolves `--workers` and `--device` to a device and a core count for each worker process."""

import logging
import math
import multiprocessing
import sys
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from melserve.models.errors import MelserveError
from melserve.service.engine.backends.device import MAX_CORES, choose_device, count_available_cores
from melserve.service.settings import ServeSettings

MEMORY_LIMIT_FILES = (
    Path("/sys/fs/cgroup/memory.max"),  # cgroup v2
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),  # cgroup v1
)
# Beyond this core count, the threads of one process contend for the GIL.
MAX_CORES_PER_CPU_WORKER = 8
CORES_PER_GPU_WORKER = 2
MAX_WORKERS_PER_GPU = 8
DEVICE_BYTES_PER_WORKER = 6 * 2**30
# The documented bound of a process at its limits, and that plus CUDA's libraries.
HOST_BYTES_PER_CPU_WORKER = 2 * 2**30
HOST_BYTES_PER_GPU_WORKER = 3 * 2**30


class WorkerPlan(NamedTuple):
    device: str
    core_count: int

    def apply_to(self, settings: ServeSettings) -> ServeSettings:
        return settings.model_copy(update={"device": self.device})


def get_available_host_bytes() -> int:
    """Return the host's available memory, capped by the container's limit."""
    available_bytes: int = psutil.virtual_memory().available
    limits = [path.read_text().strip() for path in MEMORY_LIMIT_FILES if path.exists()]
    return min([available_bytes, *(int(limit) for limit in limits if limit != "max")])


def _measure_free_gpu_bytes(device_names: list[str]) -> dict[str, int]:
    if device_names == ["cuda:all"]:
        # Without any GPU, choose_device raises the error for cuda:0.
        device_names = [f"cuda:{index}" for index in range(torch.cuda.device_count() or 1)]
    devices = [choose_device(name) for name in device_names]
    return {
        str(device): torch.cuda.mem_get_info(device)[0]
        for device in devices
        if device.type == "cuda"
    }


def _send_free_gpu_bytes(device_names: list[str], sender: Connection) -> None:
    try:
        sender.send(_measure_free_gpu_bytes(device_names))
    except MelserveError as error:
        sender.send(error)
    logging.shutdown()  # a forked process exits without flushing its log


def probe_gpus(device_names: list[str]) -> dict[str, int]:
    """Return the free bytes of each GPU, or nothing if `auto` resolves to the CPU.

    The query runs in a child process, because CUDA is unusable after a fork from a process that
    has initialized it.
    """
    if device_names == ["cpu"] or (device_names == ["auto"] and not torch.version.cuda):
        return {}
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_free_gpu_bytes, args=(device_names, sender))
    with receiver, sender:
        process.start()
        process.join()
        if process.exitcode:
            raise MelserveError(f"the query of the GPUs failed with exit code {process.exitcode}")
        result: dict[str, int] | MelserveError = receiver.recv()
    if isinstance(result, MelserveError):
        raise result
    return result


def choose_worker_devices(
    free_gpu_bytes: Mapping[str, int], core_count: int, host_bytes: int
) -> list[str]:
    """Return the device of each worker for `--workers auto`. Every GPU gets at least one."""
    if not free_gpu_bytes:
        worker_count = min(
            math.ceil(core_count / MAX_CORES_PER_CPU_WORKER),
            host_bytes // HOST_BYTES_PER_CPU_WORKER,
        )
        return ["cpu"] * max(1, worker_count)
    devices = [
        device
        for round_index in range(MAX_WORKERS_PER_GPU)
        for device, free_bytes in free_gpu_bytes.items()
        if round_index < max(1, free_bytes // DEVICE_BYTES_PER_WORKER)
    ]
    worker_count = min(core_count // CORES_PER_GPU_WORKER, host_bytes // HOST_BYTES_PER_GPU_WORKER)
    return devices[: max(len(free_gpu_bytes), worker_count)]


def _assign_devices(settings: ServeSettings, core_count: int) -> list[str]:
    device_names = settings.device.split(",")
    if len(device_names) == 1 and settings.device != "cuda:all":
        # A fork without exec is not safe on macOS, and Windows has none.
        prefers_one_process = core_count < 2 * CORES_PER_GPU_WORKER or sys.platform != "linux"
        if settings.workers == 1 or (settings.workers == "auto" and prefers_one_process):
            return device_names
    if settings.workers == "auto":
        free_gpu_bytes = probe_gpus(device_names)
        return choose_worker_devices(free_gpu_bytes, core_count, get_available_host_bytes())
    # The workers must all resolve `auto` to the same device. They validate other names themselves.
    if settings.device in ("auto", "cuda:all"):
        device_names = list(probe_gpus(device_names)) or ["cpu"]
    if settings.workers < len(device_names):
        raise MelserveError(
            f"--workers {settings.workers} is less than the {len(device_names)} GPUs of "
            f"--device {settings.device}; each GPU needs a worker"
        )
    return [device_names[index % len(device_names)] for index in range(settings.workers)]


def plan_workers(settings: ServeSettings) -> list[WorkerPlan]:
    """Return a plan for each worker, without initializing CUDA in this process."""
    core_count = count_available_cores()
    devices = _assign_devices(settings, core_count)
    share, remainder = divmod(core_count, len(devices))
    shares = [share + 1 if index < remainder else share for index in range(len(devices))]
    return [
        WorkerPlan(device, min(max(1, share), MAX_CORES))
        for device, share in zip(devices, shares, strict=True)
    ]
