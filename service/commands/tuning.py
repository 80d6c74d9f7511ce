"""Every setting that holds for a whole process. Only the commands call this, since a program that
imports melserve has its own ideas of them."""

import ctypes
import platform
import sys
import threading
import time

import torch

from melserve.service.engine.backends.device import core_count
from melserve.service.engine.engine import Engine
from melserve.service.settings import SpeakingSettings

MOST_TORCH_THREADS = 8  # these networks' products are too small to feed more
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# Spare memory goes back after this long at rest, and this often under load, where it costs time.
IDLE_SECONDS, RELEASE_SECONDS = 2, 15
FREED_BYTES = 2**27  # it also goes back at once when replies have let go of this much


def _keep_scratch_memory() -> None:
    """By default glibc hands a step's memory back, and the next step faults it in again."""
    if GLIBC:
        GLIBC.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 512 * 2**20)


def tune_for_training() -> None:
    torch.set_num_threads(min(torch.get_num_threads(), core_count(), MOST_TORCH_THREADS))
    torch.set_flush_denormal(True)  # values that fade towards zero would slow a CPU many times
    _keep_scratch_memory()


def tune_for_judging() -> None:
    torch.set_num_threads(min(core_count(), MOST_TORCH_THREADS))
    _keep_scratch_memory()


def tune_for_speaking(settings: SpeakingSettings) -> None:
    """Call it before starting threads, or each will keep spare memory of its own."""
    # On the fast path each core has a worker, and a team of torch's threads would fight them.
    torch.set_num_threads(
        1 if settings.precision == "auto" else min(core_count(), MOST_TORCH_THREADS)
    )
    # A worker gives up the interpreter at every stage, and must get it back soon.
    sys.setswitchinterval(0.0005)
    _keep_scratch_memory()
    if GLIBC:
        GLIBC.mallopt(M_ARENA_MAX, 1)


def release_memory_regularly(engine: Engine) -> None:
    def release() -> None:
        released, idle_looks, most_held = time.monotonic(), 0, 0
        while True:
            time.sleep(IDLE_SECONDS / 8)
            idle_looks = 0 if len(engine.workers.scheduler) else idle_looks + 1
            held = engine.admission.held_bytes
            most_held = max(most_held, held)
            is_due = idle_looks % 16 == 8 or time.monotonic() - released > RELEASE_SECONDS
            if is_due or most_held - held > FREED_BYTES:
                released, most_held = time.monotonic(), held
                if GLIBC:
                    GLIBC.malloc_trim(0)  # the holes that arrays of ever new sizes leave
                if idle_looks:
                    engine.backend.release_memory()

    threading.Thread(target=release, name="melserve-memory", daemon=True).start()
