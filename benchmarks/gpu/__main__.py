"""Checks and times melserve on a GPU, offline, and writes a report. --device cpu rehearses it."""

import argparse
import inspect
import os
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import torch

from benchmarks.gpu import checks, speed, stages
from melserve.models.errors import MelserveError
from melserve.service.engine.backends.device import choose_device

PARTS = {
    "stages": stages.check_stages,
    "serving": checks.check_serving,
    "bursts": checks.check_bursts,
    "memory": checks.check_memory,
    "train": checks.check_training,
    "speed": speed.measure_http,
    "peers": speed.measure_peers,
}
PART_TIMEOUT_SECONDS = 900


def run_part(name):
    """Run it in a new process, since a fault on a GPU spoils all that follows in the same one.

    Return whether it passed, and its section of the report.
    """
    command = [sys.executable, "-u", "-m", "benchmarks.gpu", *sys.argv[1:], "--only", name]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            output, errors = process.communicate(timeout=PART_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            output, _ = process.communicate()
            errors = f"It was stopped after {PART_TIMEOUT_SECONDS} s.\n"
    verdict = "FAILED" if process.returncode else "passed"
    details = output + (errors[-4000:] if process.returncode else "")
    title = f"## {name}: {verdict} in {time.perf_counter() - start:.0f} s"
    return (
        not process.returncode,
        f"{title}\n\n{inspect.getdoc(PARTS[name])}\n\n```\n{details}```\n",
    )


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--requests", type=int, help="in the bursts")
    parser.add_argument("--works", nargs="+", help="the voices whose speed is measured")
    parser.add_argument("--workers", type=int, nargs="+", help="default: 1 4 8")
    parser.add_argument("--seconds", type=float, help="for each load; default: 3")
    parser.add_argument("--report", type=Path, default=Path("build/gpu-report.md"))
    parser.add_argument("--only", choices=PARTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.is_rehearsal = options.device == "cpu"
    options.works = options.works or (speed.WORKS[:1] if options.is_rehearsal else speed.WORKS)
    options.workers = options.workers or ([2] if options.is_rehearsal else [1, 4, 8])
    options.seconds = options.seconds or (1 if options.is_rehearsal else 3)
    return options


def main():
    options = parse_options()
    try:
        device = choose_device(options.device)
    except MelserveError as error:
        return str(error)
    options.device = str(device)
    if options.only:
        return PARTS[options.only](options)
    hardware = "a CPU, as a rehearsal whose timings mean nothing"
    if not options.is_rehearsal:
        processor = torch.cpu.get_capabilities().get("cpu_name")
        hardware = (
            f"{torch.cuda.get_device_name(device)}, with {os.cpu_count()} cores of {processor}"
        )
    sections = [f"# melserve with torch {torch.__version__} on {hardware}\n"]
    failure_count = 0
    options.report.parent.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        has_passed, section = run_part(name)
        print(section, flush=True)
        sections.append(section)
        failure_count += not has_passed
        options.report.write_text("\n".join(sections))
    print(f"{failure_count} of {len(options.parts)} parts failed. The report is {options.report}.")
    return int(bool(failure_count))


if __name__ == "__main__":
    sys.exit(main())
