"""The costliest valid requests, read and unread, while /health is timed."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.clients import connect, memory_mb
from benchmarks.texts import texts
from tests.servers import metric, wait_until


def _pause(seconds):
    return "<speak>Wait." + '<break time="10s"/>' * (seconds // 10) + "Go.</speak>"


def _mixes():
    """Each is a list of: how many at once, whether they read, and their body."""
    chapter, longest = next(texts(100_000, 0)), next(texts(210_000, 0))[:200_000]
    silences = {"text": [_pause(590)] * 30}
    digits = {"text": ["7" * 250], "speed": 0.25, "include": ["alignments"]}
    endless = {"voice": "lj-tacotron2", "stop_threshold": 1, "guard": False}
    lexicon = {f"word{number}": "one two three " * 21 for number in range(10_000)}
    lines = "a\n" * 99_000
    unread_streams = (256, False, {"text": chapter, "stream": True})
    unread_replies = (40, False, {"text": _pause(590)})
    return {
        "two lists of five hours": [(2, True, silences)],
        "the longest text": [(1, True, {"text": longest})],
        "too long": [(2, True, {"text": longest, "speed": 0.25, "sample_rate": 96000})],
        "alignments": [(8, True, digits)],
        "unread replies": [unread_replies],
        "unread streams": [unread_streams],
        "lexicons": [(8, True, {"text": "Hi.", "lexicon": lexicon})],
        "dense markup": [(24, False, {"text": f"<speak>{lines}</speak>", "stream": True})],
        "long lists": [(2, True, {"text": ["Hi."] * 1000, "format": "opus"})],
        "all at once": [
            unread_replies,
            (100, False, {"text": chapter, "stream": True, "sample_rate": 96000}),
            (100, False, {"text": chapter[:2000], "stream": True, "format": "opus"}),
            (16, True, {"text": _pause(590), "stream": True}),
            (4, False, {"text": ["Go on."] * 2, "max_decoder_steps": 2000, **endless}),
            (2, False, digits),
            (1, True, silences),
        ],
    }


def _call(server, reads, body):
    connection = connect(server)
    connection.request("POST", "/synthesize", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    while reads and reply.read(2**20):
        pass
    return reply.status, connection


def _worst_health(server, done):
    connection, worst = connect(server), 0.0
    while not done.wait(0.05):
        began = time.perf_counter()
        connection.request("GET", "/health")
        connection.getresponse().read()
        worst = max(worst, time.perf_counter() - began)
    return worst


def memory(server):
    for name, mix in _mixes().items():
        done, began = threading.Event(), time.perf_counter()
        with ThreadPoolExecutor(400) as pool:
            health, jobs = pool.submit(_worst_health, server, done), []
            try:
                for count, reads, body in mix:
                    call = partial(_call, server, reads, json.dumps(body).encode())
                    for _ in range(count):
                        jobs.append(pool.submit(call))
                        time.sleep(0.01)
                statuses, connections = zip(*(job.result() for job in jobs), strict=True)
                hello = server.post(text="Hello.").status_code
            finally:
                done.set()
        print(
            f"{name}: {dict(Counter(statuses))} in {time.perf_counter() - began:.0f} s; "
            f"another got {hello}; peak so far {memory_mb(server, peak=True):.0f} MB; "
            f"/health at most {1000 * health.result():.0f} ms",
            flush=True,
        )
        for connection in connections:
            connection.close()
        wait_until(lambda: metric(server.client, "active_requests") == 0)
