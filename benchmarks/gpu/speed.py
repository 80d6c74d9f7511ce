"""What a user gets through HTTP, and the peers on the same card."""

import tempfile
import time
from contextlib import contextmanager
from functools import partial

import torch

from benchmarks import peers, training
from benchmarks.clients import get_processes
from benchmarks.gpu.load import generate_load
from benchmarks.gpu.stages import measure_milliseconds
from benchmarks.texts import texts
from benchmarks.works import prepare_work
from melserve.models.loading import ENGLISH_VOICES
from tests.servers import ServerProcess, metric

WORKS = (ENGLISH_VOICES[0], "conformer", "tacotron2")
CLIENTS_PER_WORKER = 24
PARAGRAPH_CHARACTERS = 1000
STREAM_RATES = (50, 200)  # new streams a second


def _get_used_device_bytes(options):
    """Return the memory that all processes hold on the card."""
    if options.is_rehearsal:
        return 0
    free_bytes, total_bytes = torch.cuda.mem_get_info(options.device)
    return total_bytes - free_bytes


def _get_cpu_seconds(server):
    return sum(sum(process.cpu_times()[:2]) for process in get_processes(server))


def _report_load(label, server, fields, seconds, **load):
    """Print the timing, with the server's CPU time for each request and its mean batch size."""

    def read_counters():
        names = ("requests_total", "batch_size_sum", "batch_size_count")
        return _get_cpu_seconds(server), *(metric(server.client, name) for name in names)

    before = read_counters()
    timing = generate_load(server, fields, seconds, **load)
    cpu_seconds, request_count, row_count, batch_count = (
        value - earlier for value, earlier in zip(read_counters(), before, strict=True)
    )
    cost = f"CPU {1000 * cpu_seconds / request_count:5.1f} ms  batch {row_count / batch_count:4.1f}"
    print(f"  {label:24}{timing}  {cost}")


@contextmanager
def _start_server(options, name, work, worker_count):
    voice_options = [] if name in ENGLISH_VOICES else ["--voice", work.voice]
    device_bytes = _get_used_device_bytes(options)
    start = time.perf_counter()
    with ServerProcess(
        *voice_options, "--device", options.device, "--workers", worker_count
    ) as server:
        print(f"{name}, --workers {worker_count}: ready in {time.perf_counter() - start:.1f} s")
        yield server
        device_bytes = _get_used_device_bytes(options) - device_bytes
        print(
            f"  {device_bytes / worker_count / 2**30:.1f} GiB of the card's memory for each worker"
        )
        warnings = [line for line in server.log if '"level": "info"' not in line]
        assert not warnings, warnings


def measure_http(options):
    """Through HTTP, with new sentences of 100 characters. Speeds are seconds of speech a second,
    and latencies are the median / p99. CPU is the server's time for each request."""
    with tempfile.TemporaryDirectory() as directory:
        for name in options.works:
            work = prepare_work(name, directory)
            fields = work.fields(100)
            stream_fields = fields | {"stream": True}
            for worker_count in options.workers:
                with _start_server(options, name, work, worker_count) as server:
                    report = partial(_report_load, server=server, seconds=options.seconds)
                    client_count = 4 if options.is_rehearsal else CLIENTS_PER_WORKER * worker_count
                    report("1 stream", fields=stream_fields, client_count=1)
                    report(f"{client_count} clients", fields=fields, client_count=client_count)
                    if name in ENGLISH_VOICES:
                        report(
                            f"{client_count // 4} clients, paragraphs",
                            fields=fields,
                            client_count=client_count // 4,
                            characters=PARAGRAPH_CHARACTERS,
                        )
                    if options.is_rehearsal or name == "tacotron2":
                        for rate in (10,) if options.is_rehearsal else STREAM_RATES:
                            report(f"{rate} streams a second", fields=stream_fields, rate=rate)


def _report_peer(label, speak, dtype, options):
    text = next(texts(5 if options.is_rehearsal else 100, 0))
    with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
        speech_seconds, _ = speak(text)
        milliseconds = measure_milliseconds(partial(speak, text), 3)
    print(f"{label}, {dtype}: {1000 * speech_seconds / milliseconds:.0f}x")


def measure_peers(options):
    """The peers in process, without HTTP or text processing, with the sizes of `conformer` and
    `tacotron2`. torchaudio makes only the mel. Then a training step of a full-size Tacotron2."""
    device = torch.device(options.device)
    dtypes = [torch.float32] if options.is_rehearsal else [torch.float32, torch.float16]
    for batch_size in (1,) if options.is_rehearsal else (1, 64):
        speak = peers.torchaudio_tacotron2(batch_size, 5 if options.is_rehearsal else 100, device)
        _report_peer(f"torchaudio's Tacotron2, batch {batch_size}", speak, torch.float32, options)
    for batch_size in (1,) if options.is_rehearsal else (1, 16, 64, 128):
        speak = peers.transformers_conformer(batch_size, True, device)
        for dtype in dtypes:
            _report_peer(f"transformers' conformer, batch {batch_size}", speak, dtype, options)
    if not options.is_rehearsal:  # on a CPU, python -m benchmarks.training takes minutes
        training.compare_steps("tacotron2", training.make_batch(32, device), round_count=2)
