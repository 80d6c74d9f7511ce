"""Choosing the device, and the backend for it."""

import logging
import os
import re
import warnings
from pathlib import Path

import torch

from melserve.models.errors import MelserveError
from melserve.service.engine.backends.cuda.backend import CudaBackend
from melserve.service.engine.backends.eager import EagerBackend
from melserve.service.engine.backends.onnx.backend import OnnxBackend
from melserve.service.settings import Precision

logger = logging.getLogger(__name__)

CGROUP_DIRECTORY = Path("/sys/fs/cgroup")
# The files that hold the quota and the period: cgroup v2's, and v1's.
CPU_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
MAX_CORES = 16  # for one process; more compute threads would mostly wait for the GIL


def _fault_of(gpu: torch.device) -> str | None:
    """Torch counts a GPU even where its driver is too old, or the card is, so a kernel must run."""
    with warnings.catch_warnings(action="ignore"):  # they say at length what the error says
        try:
            torch.ones(1, device=gpu).add_(1).item()
        except RuntimeError as error:
            cause = re.split(r"\n|\. ", str(error))[0]
            return (
                f"torch {torch.__version__} cannot use {gpu}: {cause}. Its CUDA 13 builds need "
                "driver 580 and a card from 2018 or later; for an older one, install torch 2.14 "
                "for CUDA 12.6, or build the image with --build-arg DEVICE=cuda --build-arg CUDA=12"
            )
    return None


def choose_device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,3})?", name):
        raise MelserveError(
            f"--device is auto, cpu, cuda or cuda:N, not {name!r}; "
            "only `melserve serve` also takes cuda:all or a list such as cuda:0,cuda:1"
        )
    gpus = 0 if name == "cpu" else torch.cuda.device_count()
    if name in ("auto", "cpu") and not gpus:
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0)
    if index >= gpus:
        remedy = (
            "Give a container its GPU with --gpus"
            if torch.version.cuda
            else "Install a CUDA build of torch"
        )
        raise MelserveError(
            f"--device {name}: torch {torch.__version__} sees {gpus} GPUs. "
            f"{remedy}, or choose --device cpu"
        )
    if not (fault := _fault_of(gpu := torch.device("cuda", index))):
        return gpu
    if name != "auto":
        raise MelserveError(f"--device {name}: {fault}")
    logger.warning("the CPU is used, since %s", fault)
    return torch.device("cpu")


def _read_thread_limit() -> int | None:
    match = re.match(r"[1-9]\d*", os.environ.get("OMP_NUM_THREADS", ""))
    return int(match[0]) if match else None


def limit_cores(count: int) -> None:
    """Make `core_count` return `count` in this process and its subprocesses."""
    os.environ["OMP_NUM_THREADS"] = str(count)


def count_available_cores() -> int:
    """Return OMP_NUM_THREADS if it is set, or else the cores within the container's CPU quota."""
    if thread_limit := _read_thread_limit():
        return thread_limit
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in CPU_QUOTA_FILES:
        paths = [CGROUP_DIRECTORY / name for name in names]
        if paths[0].exists():
            quota, period = " ".join(path.read_text() for path in paths).split()
            if quota not in ("max", "-1"):
                cores = min(cores or 1, int(quota) // int(period))
    return cores or 1


def core_count() -> int:
    """Return the number of cores that this process computes on."""
    return _read_thread_limit() or min(count_available_cores(), MAX_CORES)


def choose_backend(device: torch.device, precision: Precision) -> EagerBackend:
    if precision != "auto":
        return EagerBackend(device, rows_alone=precision == "fp32")
    return CudaBackend(device) if device.type == "cuda" else OnnxBackend(core_count())
