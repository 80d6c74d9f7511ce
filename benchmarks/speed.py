"""melserve through HTTP, and each peer in process, in turn in one run.

Speeds are seconds of speech a second; latencies are the median / p99.
"""

import argparse
import gc
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache, partial

import psutil
import torch

from benchmarks import peers
from benchmarks.clients import http_client, memory_mb
from benchmarks.measure import aside, joined, measure
from benchmarks.works import prepare_work
from melserve.models.loading import ENGLISH_VOICES
from melserve.service.encoding import MEDIA_TYPES
from melserve.service.engine.backends.device import choose_device
from tests.servers import ServerProcess, wait_until

LENGTHS = {"short": 15, "ordinary": 100, "very long": 20_000}


def contests(name, characters, device):
    """Our format and clients, and the ways to run the peer, of which its best counts."""
    cores = torch.get_num_threads()
    if name in ENGLISH_VOICES and "fastspeech2" in name:
        yield "wav", 1, [("Piper", peers.piper, 1)]
        crowd = [
            ("Piper, threads", peers.piper, cores),
            ("Piper, processes", peers.piper_process, cores),
        ]
        yield "wav", 16, crowd
    elif name == "tacotron2":
        for rows in (1, 16):
            peer = cache(partial(peers.torchaudio_tacotron2, rows, characters, device))
            yield "mel", rows, [(f"torchaudio, batch {rows}", peer, 1)]
    elif name == "conformer":
        for rows in (1, 16) if device.type == "cuda" else (1,):  # a CPU gains nothing from a batch
            for format in ("mel", "wav"):
                peer = partial(peers.transformers_conformer, rows, format == "wav", device)
                yield format, rows, [(f"transformers, batch {rows}", peer, 1)]


def when_quiet(run):
    """The last contestant's processes take a while to end, and would slow the next."""
    gc.collect()
    wait_until(lambda: psutil.cpu_percent(0.2) < 15)
    return run()


def report_contests(name, ours, device, options):
    """The contestants take turns, since a shared machine's speed drifts."""
    for characters in options.lengths:
        for format, clients, ways in contests(name, characters, device):
            own = f"melserve, {format}, {clients} clients"
            runs = {own: partial(ours, clients, characters, format=format)}
            runs |= {
                label: partial(measure, make, threads, characters, options.seconds)
                for label, make, threads in ways
            }
            if ways[0][0] == "Piper":
                runs["melserve, streamed"] = partial(ours, 1, characters, stream=True)
            rounds = [[*map(when_quiet, runs.values())] for _ in range(options.rounds)]
            timings = dict(zip(runs, map(joined, zip(*rounds, strict=True)), strict=True))
            for label, timing in timings.items():
                print(f"  {label:34}{timing}")
            best = max(timings[label].speed for label, *_ in ways)
            print(f"  {characters} characters: ratio {timings[own].speed / best:.2f}", flush=True)
            if streamed := timings.get("melserve, streamed"):
                share = statistics.median(streamed.firsts) / statistics.median(
                    timings["Piper"].totals
                )
                print(f"  first audio in {share:.3f} of Piper's time")


def report_shapes(ours, crowds):
    for length, characters in LENGTHS.items():
        for clients in crowds if characters <= 100 else crowds[:1]:
            for label, fields in (
                ("mel", {"format": "mel"}),
                ("wav", {}),
                ("stream", {"stream": True}),
            ):
                title = f"{length}, {label}, {clients} clients"
                print(f"  {title:34}{ours(clients, characters, **fields)}")
    for format in sorted(MEDIA_TYPES.keys() - {"wav", "mel"}):
        print(f"  {f'ordinary, {format}, 1 client':34}{ours(1, 100, format=format)}")


def report_busy_core(ours, options, **fields):
    for characters in options.lengths:
        quiet, busy = [], []
        for _ in range(options.rounds):
            quiet.append(ours(1, characters, **fields))
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other_work:
                try:
                    busy.append(ours(1, characters, **fields))
                finally:
                    other_work.kill()
        ratio = joined(quiet).speed / joined(busy).speed
        print(f"  {characters} characters, with a core held: {ratio:.2f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", default=[*ENGLISH_VOICES, "tacotron2", "conformer"])
    parser.add_argument("--parts", nargs="+", default=["peers", "shapes", "busy"])
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 16, 64])
    parser.add_argument("--lengths", type=int, nargs="+", default=[45, 100], help="in characters")
    parser.add_argument("--seconds", type=float, default=2, help="for each line and round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    device = choose_device(options.device)
    print(torch.cpu.get_capabilities().get("cpu_name"), device)
    for name in options.works:
        with tempfile.TemporaryDirectory() as scratch:
            work, bundled = aside(prepare_work, name, scratch), name in ENGLISH_VOICES
            voices, chosen = ([], {"voice": name}) if bundled else (["--voice", work.voice], {})
            began = time.perf_counter()
            with ServerProcess(*voices, "--device", options.device) as server:
                ready = server.client.get("/ready").json()
                print(f"{name}: ready in {time.perf_counter() - began:.1f} s, {ready['precision']}")

                def ours(clients, characters, work=work, chosen=chosen, **more):
                    make = partial(http_client, server, **work.fields(characters), **chosen, **more)
                    return measure(make, clients, characters, options.seconds)

                if "peers" in options.parts:
                    report_contests(name, ours, device, options)
                if "busy" in options.parts:
                    report_busy_core(ours, options, format="wav" if bundled else "mel")
                if "shapes" in options.parts and bundled:
                    report_shapes(ours, options.clients)
                print(f"  peak memory {memory_mb(server, peak=True):.0f} MB")


if __name__ == "__main__":
    main()
