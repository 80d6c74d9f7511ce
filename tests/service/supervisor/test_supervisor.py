"""A real server with two worker processes."""

import json
import shutil
import socket
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from wyoming.event import read_event, write_event
from wyoming.tts import Synthesize

from melserve.models.fastspeech2.config import FastSpeech2Config, StackConfig
from melserve.models.loading import load_voice
from melserve.models.voice import write_voice
from melserve.service.healthcheck import check
from tests.agents import audio_of, opened
from tests.servers import ServerProcess, metric, wait_until
from tests.support import untrained

INSTRUMENTED = [sys.executable, str(Path(__file__).with_name("instrumented_server.py"))]
SHORT_BODY = {"text": "Hello there."}
# Larger than the socket buffers, so that the request stays active until the client reads it.
LONG_BODY = {"text": "Here is more to read. " * 40, "stream": True, "sample_rate": 96000}
OK_REQUESTS = 'requests_total{outcome="ok"'


def start_server(*options, voice="lj-fastspeech2", **arguments):
    common = ("--workers", 2, "--log-level", "debug", "--voice", voice)
    return ServerProcess(*common, *options, **arguments)


def get_worker_process(server, index):
    pids = {entry["worker"]: entry["pid"] for entry in server.find_log_entries("worker started")}
    return psutil.Process(pids[index])


def wait_for_log(server, message, count=1):
    wait_until(lambda: len(server.find_log_entries(message)) >= count)
    return server.find_log_entries(message)


def create_client(url):
    limits = httpx.Limits(max_connections=1, keepalive_expiry=None)
    return httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False, limits=limits)


def identify_worker(server, client):
    """Send a request on `client`, and return the index of the worker that logs it."""
    request_id = uuid4().hex
    response = client.post("/synthesize", json=SHORT_BODY, headers={"X-Request-Id": request_id})
    assert response.status_code == 200
    wait_until(lambda: any(request_id in line for line in server.log))
    return next(json.loads(line)["worker"] for line in server.log if request_id in line)


@contextmanager
def connect_to_each_worker(server):
    """Yield a keep-alive client of worker 0 and one of worker 1."""
    clients = {}
    with ExitStack() as stack:
        for _ in range(8):
            client = stack.enter_context(create_client(server.url))
            client.headers.update(server.client.headers)
            clients[identify_worker(server, client)] = client
            if len(clients) == 2:
                break
        yield clients[0], clients[1]


def open_long_stream(client):
    return client.stream("POST", "/synthesize", json=LONG_BODY)


def connect_socket(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_healthy(client):
    with suppress(httpx.ConnectError):
        return client.get("/health").status_code == 200


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def replace_worker(server, index):
    count = len(server.find_log_entries("replaced a worker"))
    get_worker_process(server, index).kill()
    wait_for_log(server, "replaced a worker", count + 1)


@pytest.fixture(scope="module")
def shared_server():
    with start_server("--voice", "lj-tacotron2", "--wyoming-port", 0) as running:
        yield running


@pytest.fixture
def instrumented_server(tmp_path):
    with start_server(command=INSTRUMENTED, cwd=tmp_path) as running:
        yield running


def test_ready_is_logged_once_with_worker_count(shared_server):
    [entry] = shared_server.find_log_entries("ready")
    readiness = shared_server.client.get("/ready").json()
    assert entry["workers"] == 2 and entry["wyoming"].startswith("tcp://")
    assert (entry["device"], entry["precision"]) == (readiness["device"], readiness["precision"])
    assert check(["serve", "--port", str(shared_server.client.base_url.port)]) is None


@pytest.mark.parametrize("voice", ["lj-fastspeech2", "lj-tacotron2"])
def test_audio_equals_that_of_single_process(shared_server, server, voice):
    with connect_to_each_worker(shared_server) as clients:
        for stream in (False, True):
            body = {"text": "The kettle is on. Take it off!", "voice": voice, "stream": stream}
            expected = server.post(**body)
            assert expected.status_code == 200
            for client in clients:
                assert client.post("/synthesize", json=body).content == expected.content


def test_scrape_counts_requests_of_all_workers(shared_server):
    names = (OK_REQUESTS, "request_seconds_count", "stop_reasons_total")
    with connect_to_each_worker(shared_server) as clients:
        wait_until(lambda: metric(clients[0], "active_requests") == 0)
        before = [metric(clients[0], name) for name in names]
        for client in (*clients, *clients, clients[1]):
            identify_worker(shared_server, client)
        for client in clients:
            assert [metric(client, name) for name in names] == [count + 5 for count in before]


def test_scrape_sums_gauges_of_all_workers(shared_server):
    scraper = shared_server.client
    with connect_to_each_worker(shared_server) as clients, open_long_stream(clients[0]):
        assert metric(scraper, "active_requests") == 1
        with open_long_stream(clients[1]):
            assert metric(scraper, "active_requests") == 2
    wait_until(lambda: metric(scraper, "active_requests") == metric(scraper, "held_bytes") == 0)


def test_scrape_has_metric_families_of_single_process(shared_server, server):
    def read_families(running):
        running.post(**SHORT_BODY)
        families = text_string_to_metric_families(running.client.get("/metrics").text)
        return {family.name: family for family in families if "reloads_created" not in family.name}

    actual = read_families(shared_server)
    expected = read_families(server)
    assert {name: family.type for name, family in actual.items()} == {
        name: family.type for name, family in expected.items()
    }
    supervisor = psutil.Process(shared_server.process.pid)
    resident_bytes = sum(item.memory_info().rss for item in (supervisor, *supervisor.children()))
    values = {name: family.samples[0].value for name, family in actual.items() if family.samples}
    assert values["process_resident_memory_bytes"] == pytest.approx(resident_bytes, rel=0.1)
    assert values["process_start_time_seconds"] == pytest.approx(supervisor.create_time(), abs=2)


def test_simultaneous_connections_spread_evenly():
    with start_server() as server, ExitStack() as stack:
        connections = [stack.enter_context(connect_socket(server.url)) for _ in range(64)]
        for connection in connections:
            connection.sendall(b"POST /synthesize HTTP/1.1\r\nHost: test\r\n\r\n")
        entries = wait_for_log(server, "request", 64)
        assert Counter(entry["worker"] for entry in entries) == {0: 32, 1: 32}


def test_burst_larger_than_dispatch_window_is_served(shared_server):
    with ExitStack() as stack:
        supervisor = psutil.Process(shared_server.process.pid)
        supervisor.suspend()
        try:
            connections = [
                stack.enter_context(connect_socket(shared_server.url)) for _ in range(400)
            ]
        finally:
            supervisor.resume()
        for connection in connections:
            connection.sendall(b"GET /health HTTP/1.1\r\nHost: test\r\n\r\n")
        assert {connection.recv(12) for connection in connections} == {b"HTTP/1.1 200"}


def test_websockets_and_wyoming_reach_both_workers():
    with start_server("--wyoming-port", 0) as server, ExitStack() as stack:
        for _ in range(2):
            assert audio_of(stack.enter_context(opened(server.url)).say("Hello there."))
        for _ in range(2):
            connection = stack.enter_context(connect_socket(server.wyoming))
            stream = stack.enter_context(connection.makefile("rwb"))
            write_event(Synthesize("Hello there.").event(), stream)
            while read_event(stream).type != "audio-stop":
                pass
        entries = wait_for_log(server, "request", 4)
        assert len({(entry["route"], entry["worker"]) for entry in entries}) == 4
        assert metric(server.client, "open_sockets") == 4


def test_workers_get_their_device_and_core_share(tmp_path):
    arguments = {"command": INSTRUMENTED, "cwd": tmp_path, "env": {"OMP_NUM_THREADS": "3"}}
    with start_server("--device", "cuda:3,cuda:1", **arguments) as server:
        entries = wait_for_log(server, "device chosen", 2)
    actual = {entry["worker"]: (entry["device"], entry["core_count"]) for entry in entries}
    assert actual == {0: ("cuda:3", 2), 1: ("cuda:1", 1)}


def test_start_up_answers_probes_and_avoids_unready_worker(tmp_path):
    port = find_free_port()
    for index in (0, 1):
        (tmp_path / f"hold-{index}").touch()
    arguments = {"command": INSTRUMENTED, "cwd": tmp_path, "wait_for_ready": False}
    url = f"http://127.0.0.1:{port}"
    with start_server("--port", port, **arguments) as server, ExitStack() as stack:
        clients = [stack.enter_context(create_client(url)) for _ in range(4)]
        wait_until(lambda: is_healthy(clients[0]))
        assert {client.get("/ready").status_code for client in clients} == {503}
        (tmp_path / "hold-1").unlink()
        wait_for_log(server, "worker ready")
        assert {identify_worker(server, client) for client in clients} == {1}
        assert clients[0].get("/ready").status_code == 503
        assert not server.find_log_entries("ready")
        (tmp_path / "hold-0").unlink()
        server.wait_until_ready()
        assert {identify_worker(server, client) for client in clients} == {0, 1}
        assert {client.get("/ready").status_code for client in clients} == {200}


def test_log_level_applies_to_all_processes():
    port = find_free_port()
    with start_server("--port", port, "--log-level", "error", wait_for_ready=False) as server:
        server.client.base_url = f"http://127.0.0.1:{port}"
        wait_until(lambda: is_healthy(server.client) and server.client.get("/ready").is_success)
        assert server.post(**SHORT_BODY).status_code == 200
        psutil.Process(server.process.pid).children()[0].kill()
        wait_for_log(server, "a worker died and is being replaced")
    assert [json.loads(line)["level"] for line in server.log] == ["error"]


def test_sighup_reloads_every_worker_and_loses_no_request(tmp_path):
    (tmp_path / "keys").write_text("key-1\n")
    (tmp_path / "lexicon").write_text("tomato K AE1 T\n")
    options = ("--api-key-file", tmp_path / "keys", "--lexicon", tmp_path / "lexicon")
    reload_finished = threading.Event()

    def send_requests():
        statuses = set()
        while not reload_finished.is_set():
            statuses.add(server.post({"Connection": "close"}, **SHORT_BODY).status_code)
        return statuses

    with start_server(*options) as server, ThreadPoolExecutor() as executor:
        server.client.headers["X-API-Key"] = "key-1"
        expected_stream = server.post(**LONG_BODY).content
        expected_word = server.post(text="Dog.").content
        (tmp_path / "keys").write_text("key-1\nkey-2\n")
        (tmp_path / "lexicon").write_text("tomato D AO1 G\n")
        with connect_to_each_worker(server) as clients:
            with open_long_stream(clients[0]) as first, open_long_stream(clients[1]) as second:
                statuses = executor.submit(send_requests)
                try:
                    assert server.reload() == 0
                finally:
                    reload_finished.set()
                assert statuses.result() == {200}
                assert first.read() == second.read() == expected_stream
            for client in clients:
                client.headers["X-API-Key"] = "key-2"
                assert client.post("/synthesize", json={"text": "Tomato."}).content == expected_word
        assert len(wait_for_log(server, "reloaded the voices and lexicon")) == 1

        # A replacement gets the last valid keys, and not the file's present content.
        (tmp_path / "keys").unlink()
        assert server.reload() == 1
        replace_worker(server, 0)
        server.client.headers["X-API-Key"] = "key-2"
        with connect_to_each_worker(server) as clients:
            headers = {"X-API-Key": "third"}
            assert clients[0].post("/synthesize", headers=headers).status_code == 401


def test_failed_reload_counts_once_and_names_workers(instrumented_server, tmp_path):
    server = instrumented_server
    (tmp_path / "fail-1").touch()
    assert server.reload() == 1
    wait_until(lambda: "simulated failure (only in workers [1]" in "".join(server.log))
    (tmp_path / "fail-0").touch()
    assert server.reload() == 1
    with connect_to_each_worker(server) as clients:
        assert {client.get("/ready").status_code for client in clients} == {200}


def test_replacement_that_reads_changed_voices_triggers_reload(tmp_path):
    write_voice(tmp_path / "anna", load_voice("lj-fastspeech2"))
    with start_server(voice=tmp_path) as server:
        shutil.copytree(tmp_path / "anna", tmp_path / "bea")
        replace_worker(server, 0)
        wait_for_log(server, "reloaded the voices and lexicon")
        with connect_to_each_worker(server) as clients:
            assert [len(client.get("/voices").json()["voices"]) for client in clients] == [2, 2]


def test_sigterm_to_every_process_drains_all_workers():
    with start_server() as server, connect_to_each_worker(server) as clients:
        expected = server.post(**LONG_BODY).content
        supervisor = psutil.Process(server.process.pid)
        workers = supervisor.children()
        with open_long_stream(clients[0]) as first, open_long_stream(clients[1]) as second:
            for process in (*workers, supervisor):  # as systemd does
                process.terminate()
            wait_until(lambda: server.client.get("/ready").status_code == 503)
            assert first.read() == expected
            assert clients[0].post("/synthesize", json=SHORT_BODY).status_code == 503
            assert second.read() == expected
        assert server.process.wait(60) == 0
        assert all(map(has_exited, workers))
    assert not [line for line in server.log if json.loads(line)["level"] == "error"]


def test_second_signal_exits_without_draining():
    with start_server() as server:
        with open_long_stream(server.client) as response:
            server.process.terminate()
            wait_for_log(server, "draining")
            server.process.terminate()
            assert server.process.wait(60) == 0
            with pytest.raises(httpx.TransportError):
                response.read()
        assert "stalled" not in "".join(server.log)


def test_killed_worker_fails_only_its_requests_and_is_replaced(instrumented_server, tmp_path):
    server = instrumented_server
    with connect_to_each_worker(server) as clients:
        expected = clients[1].post("/synthesize", json=LONG_BODY).content
        count_before = metric(clients[1], OK_REQUESTS)
        (tmp_path / "hold-0").touch()
        with open_long_stream(clients[0]) as lost, open_long_stream(clients[1]) as surviving:
            get_worker_process(server, 0).kill()
            with pytest.raises(httpx.TransportError):
                lost.read()
            assert surviving.read() == expected
        wait_for_log(server, "device chosen", 3)
        for _ in range(6):
            with create_client(server.url) as client:
                assert client.get("/ready").status_code == 200
                assert identify_worker(server, client) == 1
        assert metric(clients[1], OK_REQUESTS) == count_before + 7
        assert metric(clients[1], "active_requests") == 0
    (tmp_path / "hold-0").unlink()
    wait_for_log(server, "replaced a worker")
    with connect_to_each_worker(server) as clients:
        assert clients[0].post("/synthesize", json=LONG_BODY).content == expected
    [death] = server.find_log_entries("a worker died and is being replaced")
    assert death["worker"] == 0 and "signal 9" in death["cause"]
    assert len(server.find_log_entries("ready")) == 1


def test_unresponsive_worker_is_replaced_and_its_new_connections_rerouted(instrumented_server):
    server = instrumented_server
    with connect_to_each_worker(server) as clients, ExitStack() as stack:
        get_worker_process(server, 0).suspend()
        connections = [stack.enter_context(connect_socket(server.url)) for _ in range(8)]
        for connection in connections:
            connection.sendall(b"GET /health HTTP/1.1\r\nHost: test\r\n\r\n")
        assert metric(clients[1], OK_REQUESTS) >= 1
        assert {connection.recv(12) for connection in connections} == {b"HTTP/1.1 200"}
    [death] = wait_for_log(server, "a worker died and is being replaced")
    assert death["worker"] == 0 and "did not respond" in death["cause"]
    wait_for_log(server, "replaced a worker")


def test_worker_with_failed_engine_is_replaced(instrumented_server, tmp_path):
    server = instrumented_server
    (tmp_path / "break-device").touch()
    assert server.post({"Connection": "close"}, **SHORT_BODY).status_code == 503
    (tmp_path / "break-device").unlink()
    wait_for_log(server, "replaced a worker")
    assert metric(server.client, "requests_total") == 1
    with connect_to_each_worker(server):
        assert "simulated CUDA error" in "".join(server.log)


def test_repeated_deaths_drain_and_end_server(instrumented_server):
    server = instrumented_server
    with connect_to_each_worker(server) as clients:
        expected = clients[1].post("/synthesize", json=LONG_BODY).content
        replace_worker(server, 0)
        replace_worker(server, 0)
        with open_long_stream(clients[1]) as response:
            get_worker_process(server, 0).kill()
            wait_for_log(server, "draining")
            assert response.read() == expected
    assert server.process.wait(60) == 1
    wait_until(lambda: server.log[-1].startswith("melserve: "))
    [line] = [line for line in server.log if "in a row" in line]
    assert line.startswith("melserve: worker 0 died 3 times in a row: killed by signal 9")


@pytest.mark.parametrize(
    ("voice", "cause"), [("nobody", "nobody"), ("lj-fastspeech2", "simulated failure")]
)
def test_start_up_error_ends_server_with_its_cause_once(tmp_path, voice, cause):
    (tmp_path / "fail-1").touch()
    arguments = {"command": INSTRUMENTED, "cwd": tmp_path, "wait_for_ready": False}
    with start_server(voice=voice, **arguments) as server:
        assert server.process.wait(60) == 1
    [line] = [line for line in server.log if cause in line]
    assert line.startswith("melserve: ")
    assert len(server.find_log_entries("worker started")) == 2
    assert not server.find_log_entries("ready") and "Traceback" not in "".join(server.log)


def test_killed_supervisor_leaves_no_orphans(instrumented_server):
    server = instrumented_server
    replace_worker(server, 0)
    workers = psutil.Process(server.process.pid).children()
    assert len(workers) == 2
    with open_long_stream(server.client):
        server.process.kill()
        wait_until(lambda: all(map(has_exited, workers)), 30)
    with pytest.raises(ConnectionRefusedError):
        connect_socket(server.url)


@pytest.fixture
def uncompiled_voice(tmp_path):
    stack = StackConfig(blocks=("transformer",), hidden=64)
    write_voice(tmp_path / "voice", untrained(FastSpeech2Config(encoder=stack, decoder=stack)))
    return {"voice": tmp_path / "voice", "env": {"MELSERVE_CACHE": str(tmp_path / "cache")}}


def test_killed_supervisor_ends_export_subprocess(uncompiled_voice):
    with start_server(**uncompiled_voice, wait_for_ready=False) as server:
        supervisor = psutil.Process(server.process.pid)

        def find_exports():
            descendants = supervisor.children(recursive=True)
            with suppress(psutil.NoSuchProcess):
                return [item for item in descendants if ".export" in " ".join(item.cmdline())]

        wait_until(find_exports)
        export = find_exports()[0]
        descendants = supervisor.children(recursive=True)
        server.process.kill()
        wait_until(lambda: all(map(has_exited, [export, *descendants])), 3)


def test_voice_is_exported_once(uncompiled_voice):
    with start_server(**uncompiled_voice) as server:
        assert server.client.get("/ready").json()["precision"] == "int8"
    assert sum("exporting a new shape" in line for line in server.log) == 1
