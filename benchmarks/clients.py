"""HTTP clients light enough to share a machine with the server."""

import json
import time
from http.client import HTTPConnection, IncompleteRead
from pathlib import Path

import psutil

RATE, HOP = 22050, 256


def connect(server):
    return HTTPConnection(server.url.split("//")[1])


def send(connection, **body):
    connection.request(
        "POST", "/synthesize", json.dumps(body), {"Content-Type": "application/json"}
    )


def http_client(server, **fields):
    """For `measure`. A stream has no X-Frames, so it must be wav or pcm."""
    connection = connect(server)

    def speak(text):
        send(connection, text=text, **fields)
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        size, first = len(reply.read(100)), time.perf_counter()
        try:
            while block := reply.read(2**20):
                size += len(block)
        except IncompleteRead as error:
            if "max_decoder_steps" not in fields:  # a stream that the limit cuts is unterminated
                raise
            size += len(error.partial)
            connection.close()
        return int(reply.headers.get("X-Frames", size / 2 / HOP)) * HOP / RATE, first

    return speak


def get_processes(server):
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children(recursive=True)]


def memory_mb(server, peak=False):
    """Return the resident memory of the server's processes. Shared pages count once for each."""
    field = "VmHWM" if peak else "VmRSS"
    statuses = (
        Path(f"/proc/{process.pid}/status").read_text() for process in get_processes(server)
    )
    lines = (line for status in statuses for line in status.splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6
