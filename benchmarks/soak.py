"""The server under overload, abandonment, long use and shutdown. All traffic stays on loopback."""

import argparse
import asyncio
import gc
import json
import random
import signal
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from benchmarks.clients import HOP, RATE, connect, http_client, memory_mb, send
from benchmarks.listeners import listeners, stalled
from benchmarks.measure import measure
from benchmarks.memory import memory
from benchmarks.texts import sentence, texts
from benchmarks.works import prepare_work
from melserve.service.commands.tuning import IDLE_SECONDS
from tests.servers import ServerProcess, metric, wait_until


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


async def _exchange(idle, address, request):
    """One request on a kept connection. Returns the status, the frames and the seconds taken."""
    began = time.perf_counter()
    reader, writer = link = idle.pop() if idle else await asyncio.open_connection(*address)
    writer.write(request)
    lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
    headers = dict(line.split(": ", 1) for line in lines[1:-2])
    await reader.readexactly(int(headers["content-length"]))
    idle.append(link)
    return int(lines[0].split()[1]), int(headers.get("x-frames", 0)), time.perf_counter() - began


async def _flood(server, rate, seconds):
    address, idle, source = server.url.split("//")[1].split(":"), [], texts(100, 0)
    head = "POST /synthesize HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
    began, jobs, checks = time.perf_counter(), [], []
    while (elapsed := time.perf_counter() - began) < seconds:
        while len(jobs) < rate * elapsed:
            body = json.dumps({"text": next(source)})
            request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
            jobs.append(asyncio.create_task(_exchange(idle, address, request)))
        if len(checks) < 10 * elapsed:
            request = b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n"
            checks.append(asyncio.create_task(_exchange(idle, address, request)))
        await asyncio.sleep(0.01)
    return await asyncio.gather(*jobs), await asyncio.gather(*checks), time.perf_counter() - began


def overload(server, seconds=60):
    peak = max(
        (measure(partial(http_client, server), n, 100, 5) for n in (4, 16)), key=lambda t: t[0]
    )
    rate = 10 * len(peak.totals) / 5
    replies, checks, elapsed = asyncio.run(_flood(server, rate, seconds))
    useful = sum(frames for _, frames, _ in replies) * HOP / RATE / elapsed
    print(f"{rate:.0f} requests/s for {seconds} s: {dict(Counter(r[0] for r in replies))}")
    print(
        f"useful throughput {useful:.0f}x, {useful / peak.speed:.0%} of the peak {peak.speed:.0f}x"
    )
    groups = {status: [r for r in replies if r[0] == status] for status in (200, 503)}
    for label, group in (*groups.items(), ("/health", checks)):
        times = sorted(1000 * reply[2] for reply in group)
        print(f"{label}: median {statistics.median(times):.0f} ms, worst {times[-1]:.0f} ms")


def abandon(server):
    for index, text in zip(range(1000), texts(20_000, 0), strict=False):
        send(connection := connect(server), text=text, stream=index % 2 == 0)
        connection.close()
    seconds = timed(wait_until, lambda: server.post(text="Is anyone there?").is_success)
    print(f"after 1,000 abandoned long requests a new one takes {1000 * seconds:.0f} ms")


def neighbour(server):
    for voice in ("lj-fastspeech2", "lj-tacotron2"):
        for characters in (15, 100):
            short = partial(measure, partial(http_client, server, voice=voice), 1, characters, 2)
            alone = statistics.median(short().totals)
            send(chapter := connect(server), text=next(texts(100_000, 0)), voice=voice)
            beside = statistics.median(short().totals)
            assert metric(server.client, "active_requests") == 1
            chapter.close()
            wait_until(lambda: metric(server.client, "queued_pieces") == 0)
            print(
                f"{voice}, {characters} characters: {1000 * alone:.1f} ms alone, "
                f"{beside / alone:.2f} times that beside a chapter"
            )


def slow_neighbour(_):
    def hello(server):
        seconds = []
        for index in range(15):
            time.sleep(0.02 * index)  # at every point of the other request's steps
            seconds.append(timed(http_client(server), "Hello."))
        return statistics.median(seconds), max(seconds)

    with tempfile.TemporaryDirectory() as scratch:
        voice = prepare_work("conformer", scratch).voice
        with ServerProcess("--voice", voice) as server:
            alone, _ = hello(server)
            send(neighbour := connect(server), text=list(islice(texts(100, 0), 32)))
            median, worst = hello(server)
            assert metric(server.client, "active_requests") == 1
            neighbour.close()
    print(
        f'"Hello." with HiFi-GAN V1: {1000 * alone:.0f} ms alone; beside a list of 32, '
        f"{median / alone:.2f} times that (worst {worst / alone:.2f})"
    )


def chapter(server):
    for characters in (10_000, 30_000, 100_000):
        seconds = timed(http_client(server, stream=True), next(texts(characters, 0)))
        peak = memory_mb(server, peak=True)
        print(f"{characters:,} characters streamed: {seconds:.2f} s, peak memory {peak:.0f} MB")


def _mixed_request(generator):
    body = {
        "text": sentence(generator, generator.choice((10, 10, 15, 20, 30, 60, 100))),
        "voice": "lj-tacotron2" if generator.random() < 0.1 else "lj-fastspeech2",
        "format": generator.choice(("wav",) * 6 + ("mel", "mel", "flac", "mp3", "opus", "mulaw")),
        "speed": generator.uniform(0.8, 1.5),
        "seed": generator.randrange(2**32),
    }
    odd = [{"stream": True}, {"text": [body["text"]] * 2}, {"text": ""}, {"voice": "none"}]
    odd.append(
        {"text": f"Code {generator.randrange(99)} for {''.join(generator.sample('abelortu', 6))}."}
    )
    return body | generator.choice([{}] * 10 + odd)


def mixed(server, blocks=10, size=2000):
    def client(seed):
        connection, generator, statuses = connect(server), random.Random(seed), Counter()
        for _ in range(size // 8):
            send(connection, **_mixed_request(generator))
            (reply := connection.getresponse()).read()
            statuses[reply.status] += 1
        return statuses

    sizes, statuses = [], Counter()
    with ThreadPoolExecutor(8) as pool:
        for block in range(blocks):
            statuses = sum(pool.map(client, range(8 * block, 8 * block + 8)), statuses)
            time.sleep(IDLE_SECONDS + 0.5)  # at rest, without the last turns' scratch memory
            sizes.append(round(memory_mb(server)))
    print(f"{dict(statuses)}; MB after each {size}: {sizes}")
    growth, peak = sizes[-1] / sizes[0] - 1, memory_mb(server, peak=True)
    print(f"growth after the first block {growth:.1%}; peak {peak:.0f} MB")


def shutdown(server):
    def client(text):
        send(connection := connect(server), text=text)
        reply = connection.getresponse()
        return reply.status, len(reply.read()) == 44 + 2 * HOP * int(reply.headers["X-Frames"])

    with ThreadPoolExecutor(64) as pool:
        jobs = [pool.submit(client, next(texts(1000, seed))) for seed in range(64)]
        wait_until(lambda: metric(server.client, "active_requests") == 64)
        server.process.send_signal(signal.SIGTERM)
        whole = sum(job.result() == (200, True) for job in jobs)
    print(f"SIGTERM with 64 accepted: {whole} came whole; exit code {server.process.wait(60)}")


def main():
    loads = (listeners, overload, abandon, neighbour, slow_neighbour, chapter, memory, mixed)
    trials = {trial.__name__: trial for trial in (*loads, shutdown, stalled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=list(trials), help=", ".join(trials))
    gc.freeze()  # a full collection in this process would pass for a stall of the server
    for name in parser.parse_args().trials:
        print(f"# {name}", flush=True)
        with ServerProcess() as server:
            trials[name](server)


if __name__ == "__main__":
    main()
