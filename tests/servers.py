"""Real servers for tests and benchmarks: as a process, or on a thread around a given engine."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import httpx

COMMAND = [sys.executable, "-m", "melserve.service.cli"]


def wait_until(condition, seconds=120, interval=0.005):
    """For a state that another thread or process reaches; the limit only ends a hang."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(interval)


class ServerProcess:
    def __init__(self, *options, command=COMMAND, env=None, cwd=None, wait_for_ready=True):
        self.process = subprocess.Popen(
            [*command, "serve", "--port", "0", *map(str, options)],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | (env or {}),
            cwd=cwd,
        )
        self.log = []
        self.client = httpx.Client(timeout=120, trust_env=False)
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        if wait_for_ready:
            self.wait_until_ready()

    def wait_until_ready(self):
        while self._reader.is_alive() and not self.find_log_entries("ready"):
            time.sleep(0.005)
        if not self.find_log_entries("ready"):
            self.__exit__()
            raise RuntimeError("the server did not start:\n" + "".join(self.log))
        [ready] = self.find_log_entries("ready")
        self.url, self.wyoming = ready["address"], ready.get("wyoming")
        self.client.base_url = self.url

    def find_log_entries(self, message):
        return [json.loads(line) for line in self.log if f'"message": "{message}"' in line]

    def _read_log(self):
        for line in self.process.stderr:
            self.log.append(line)

    def post(self, headers=None, **body):
        return self.client.post("/synthesize", json=body, headers=headers)

    def reload(self):
        """Send SIGHUP, and return how many of the reload's two parts failed."""
        failed = 'reloads_total{outcome="failed"'
        total_before = metric(self.client, "reloads_total")
        failed_before = metric(self.client, failed)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: metric(self.client, "reloads_total") == total_before + 2, interval=0.1)
        return metric(self.client, failed) - failed_before

    def result(self, **body):
        reply = self.post({"Accept": "application/json"}, **body)
        assert reply.status_code == 200, reply.text
        return reply.json()["results"][0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stderr.close()


@contextmanager
def serving(engine, **options):
    """Yields a client."""
    import uvicorn  # here, since the agent frameworks' environment has no server of its own

    from melserve.service.api.app import create_app
    from melserve.service.server import create_server_config

    config = create_server_config(create_app(engine, **options))
    config.port = 0
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started)
    url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    try:
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield client
    finally:
        server.should_exit = server.force_exit = True
        thread.join()


@contextmanager
def unread(url, text, **fields):
    """A caller that sends its request, reads nothing yet, and hangs up at the end of the block."""
    with closing(HTTPConnection(str(url).split("//")[1])) as connection:
        body = json.dumps({"text": text, **fields})
        connection.request("POST", "/synthesize", body, {"Content-Type": "application/json"})
        yield connection


def metric(client, name):
    """The sum of the samples whose line starts with `name`."""
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"melserve_{name}"))
