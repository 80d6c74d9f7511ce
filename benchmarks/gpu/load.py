"""HTTP load from several processes, since one interpreter cannot keep a GPU's server busy.

Each process runs this module. It reads its job as a line of JSON, and writes its records as one.
"""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import takewhile
from subprocess import PIPE
from types import SimpleNamespace

from benchmarks.clients import http_client
from benchmarks.measure import Timing
from benchmarks.texts import texts

MAX_PROCESSES = 4
MAX_OPEN_STREAMS = 256  # for each process
WARMUP_FRACTION = 0.25  # of the timed seconds; it comes first


def _send_request(client, text, due):
    """Return the seconds of speech, and when the request was due, first answered and ended."""
    speech_seconds, first_audio = client(text)
    return speech_seconds, due, first_audio, time.perf_counter()


def _run_closed_loop(job, create_client, end):
    """Each client asks again as soon as it has its response."""

    def run_client(index):
        client = create_client()
        all_texts = texts(job.characters, f"{end} {job.index} {index}")
        timely_texts = takewhile(lambda _: time.perf_counter() < end, all_texts)
        return [_send_request(client, text, time.perf_counter()) for text in timely_texts]

    indices = range(job.index, job.client_count, job.process_count)
    with ThreadPoolExecutor(len(indices)) as pool:
        return [record for records in pool.map(run_client, indices) for record in records]


def _run_open_loop(job, create_client, end):
    """Requests start at a fixed rate, however slow the server is. Each counts from its due time."""
    local = threading.local()

    def send(text, due):
        if not hasattr(local, "client"):
            local.client = create_client()
        return _send_request(local.client, text, due)

    futures = []
    indices = range(job.index, int(job.rate * (end - job.start)), job.process_count)
    with ThreadPoolExecutor(MAX_OPEN_STREAMS) as pool:
        for index, text in zip(indices, texts(job.characters, f"{end} {job.index}"), strict=False):
            due = job.start + index / job.rate
            time.sleep(max(0, due - time.perf_counter()))
            futures.append(pool.submit(send, text, due))
    return [future.result() for future in futures]


def generate_load(server, fields, seconds, client_count=None, rate=None, characters=100):
    """Time `client_count` clients in a closed loop, or `rate` requests a second in an open one.

    The speed counts the speech of the requests that end within the timed seconds.
    """
    process_count = min(MAX_PROCESSES, client_count or MAX_PROCESSES)
    command = [sys.executable, "-m", "benchmarks.gpu.load"]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True))
            for _ in range(process_count)
        ]
        for process in processes:
            process.stdout.readline()  # it has started
        start = time.perf_counter()
        timed_start = start + WARMUP_FRACTION * seconds
        end = timed_start + seconds
        job = {
            "url": server.url,
            "fields": fields,
            "characters": characters,
            "client_count": client_count,
            "rate": rate,
            "process_count": process_count,
            "start": start,
            "end": end,
        }
        for index, process in enumerate(processes):
            print(json.dumps(job | {"index": index}), file=process.stdin, flush=True)
        records = [record for process in processes for record in json.load(process.stdout)]
    speech_seconds = sum(speech for speech, *_, ended in records if timed_start <= ended < end)
    latencies = [
        (first - due, ended - due) for _, due, first, ended in records if ended >= timed_start
    ]
    return Timing(speech_seconds / seconds, *zip(*latencies, strict=True))


def main():
    print(flush=True)
    job = SimpleNamespace(**json.loads(input()))
    run_loop = _run_open_loop if job.rate else _run_closed_loop
    json.dump(run_loop(job, lambda: http_client(job, **job.fields), job.end), sys.stdout)


if __name__ == "__main__":
    main()
