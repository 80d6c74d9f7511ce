"""Listeners who take their streams at playback speed, as players and phone calls do."""

import asyncio
import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.clients import RATE, connect, http_client, send
from benchmarks.measure import measure
from benchmarks.texts import texts
from tests.servers import metric, wait_until

BUFFER_SECONDS, BYTES_A_SECOND = 0.5, 2 * RATE
READ_BYTES = BYTES_A_SECOND // 4


async def _open(server, **body):
    """A bare socket, so that no library reads ahead for us."""
    host, port = server.url.split("//")[1].split(":")
    loop, link = asyncio.get_running_loop(), socket.socket()
    link.setblocking(False)
    await loop.sock_connect(link, (host, int(port)))
    content = json.dumps({"stream": True, "format": "pcm", **body})
    head = "POST /synthesize HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
    await loop.sock_sendall(link, f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode())
    first = b""
    while not first.partition(b"\r\n\r\n")[2]:
        first += (block := await loop.sock_recv(link, 4096))
        assert block and first.startswith(b"HTTP/1.1 200"), first[:300]
    return link


async def _listen(server, text, start, until):
    """Playback begins half a second after the first sound. Returns the seconds spent waiting."""
    await asyncio.sleep(start)
    with await _open(server, text=text) as link:
        loop, waited = asyncio.get_running_loop(), 0.0
        silent_at = time.perf_counter() + BUFFER_SECONDS
        while time.perf_counter() < until:
            size = len(await loop.sock_recv(link, READ_BYTES))
            assert size, "the stream ended early"
            now = time.perf_counter()
            waited += max(0, now - silent_at)
            silent_at = max(silent_at, now) + size / BYTES_A_SECOND
            await asyncio.sleep(silent_at - BUFFER_SECONDS - now)
    return waited


async def _newcomers(server, start, until):
    await asyncio.sleep(start)
    seconds, source = [], texts(100, "newcomers")
    while (began := time.perf_counter()) < until:
        with await _open(server, text=next(source)):
            seconds.append(time.perf_counter() - began)
        await asyncio.sleep(0.05)
    return sorted(seconds)


async def _audience(server, count, ramp, seconds):
    until = time.perf_counter() + ramp + seconds
    chapters = [next(texts(10_000, seed)) for seed in range(count)]
    jobs = [_listen(server, text, ramp * at / count, until) for at, text in enumerate(chapters)]
    *waits, starts = await asyncio.gather(*jobs, _newcomers(server, ramp, until))
    return waits, starts


def listeners(server, shares=(0.7, 0.8), ramp=10, seconds=25):
    speed = max(measure(partial(http_client, server), 16, 100, 2).speed for _ in range(2))
    print(f"throughput {speed:.0f}x")
    for share in shares:
        waits, starts = asyncio.run(_audience(server, count := round(share * speed), ramp, seconds))
        median, p99 = (1000 * starts[int(part * len(starts))] for part in (0.5, 0.99))
        print(
            f"{count} live streams ({share:.0%}): {sum(map(bool, waits))} ever waited, at most "
            f"{max(waits):.2f} s; {len(starts)} sentences began in {median:.0f} / {p99:.0f} ms"
        )
        wait_until(lambda: metric(server.client, "active_requests") == 0)


def stalled(server):
    """SIGTERM beside readers who have stopped, and others who read at playback speed."""

    def listen(format, bytes_a_second):
        send(connection := connect(server), text=next(texts(700, 0)), stream=True, format=format)
        reply, size, began = connection.getresponse(), 0, time.perf_counter()
        while block := reply.read(bytes_a_second // 4):  # a cut stream raises
            size += len(block)
            time.sleep(max(0, began + size / bytes_a_second - time.perf_counter()))
        return size / bytes_a_second

    idle = [connect(server) for _ in range(2)]
    for connection, stream in zip(idle, (False, True), strict=True):
        send(connection, text=next(texts(5000, 0)), stream=stream)
    with ThreadPoolExecutor() as pool:
        rates = {"pcm": BYTES_A_SECOND, "mp3": 8000, "mulaw": 8000, "opus": 6000}
        jobs = {format: pool.submit(listen, format, rate) for format, rate in rates.items()}
        time.sleep(1)
        server.process.send_signal(signal.SIGTERM)
        began = time.perf_counter()
        wait_until(lambda: metric(server.client, 'requests_total{outcome="stalled"') >= len(idle))
        print(f"{len(idle)} stalled readers were dropped in {time.perf_counter() - began:.1f} s")
        heard = {format: round(job.result()) for format, job in jobs.items()}
    print(f"listeners heard all their seconds: {heard}; exit code {server.process.wait(60)}")
