"""`melserve` with hooks that a test controls through files in the working directory.

`hold-N` delays worker N's preparation of voices while it exists, and `fail-N` makes it fail.
`break-device` makes the next engine step fail as a lost GPU does. Every device name means the CPU.
"""

import logging
import sys
import time
from pathlib import Path

import torch

from melserve.models.errors import VoiceError
from melserve.service import cli, logs
from melserve.service.engine import engine
from melserve.service.engine.backends import eager
from melserve.service.engine.backends.device import core_count
from melserve.service.supervisor import process

original_prepare = engine.prepare
original_collate = eager.collate


def prepare(*args):
    index = logs._process_fields["worker"]
    while Path(f"hold-{index}").exists():
        time.sleep(0.01)
    if Path(f"fail-{index}").exists():
        raise VoiceError("simulated failure")
    return original_prepare(*args)


def check_device(*_):
    if Path("break-device").exists():
        raise torch.AcceleratorError("simulated CUDA error")


def collate(*args):
    check_device()
    return original_collate(*args)


def choose_device(name):
    fields = {"device": name, "core_count": core_count()}
    logging.getLogger("melserve").info("device chosen", extra={"fields": fields})
    return torch.device("cpu")


engine.prepare = prepare
engine.choose_device = choose_device
eager.collate = collate
eager.EagerBackend.check_device = check_device
process.MAX_MISSED_HEARTBEATS = 8
sys.exit(cli.main(sys.argv[1:]))
