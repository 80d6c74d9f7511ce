"""Keys, connections, signals and reloads on a real server, with one process and with workers.

The tests of each mode share one server. The last test shuts it down.
"""

import json
import shutil
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from wyoming.event import read_event, write_event
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart

from melserve.models.loading import BUNDLE
from melserve.service.api.connection_pool import raise_open_file_limit
from tests.agents import RAW, audio_of, opened
from tests.servers import ServerProcess, metric, wait_until

COMMAND = [sys.executable, str(Path(__file__).with_name("constrained_server.py"))]
KEY = "sk-main"
LONG_TEXT = "Here is more to read. " * 25
SWAGGER_REQUEST = b"GET /static/swagger-ui-bundle.js HTTP/1.1\r\nHost: test\r\n"


@pytest.fixture(scope="module", params=[1, 2], ids=["standalone", "workers"])
def server(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("operations")
    shutil.copytree(BUNDLE / "en-fastspeech2", directory / "voices/main")
    (directory / "keys").write_text(f"{KEY}\n")
    (directory / "lexicon").write_text("tomato K AE1 T\n")
    (directory / "current").symlink_to("voices/main")
    options = ["--workers", request.param, "--wyoming-port", 0, "--lexicon", "lexicon"]
    options += ["--api-key-file", "keys", "--voice", "voices", "--voice", "current"]
    with ServerProcess(*options, command=COMMAND, cwd=directory) as running:
        running.directory = directory
        running.client.headers["X-API-Key"] = KEY
        wait_until(lambda: metric(running.client, "reloads_total") == 2)
        running.start_up_log = [json.loads(line)["message"] for line in running.log]
        yield running


def list_serving_processes(server):
    process = psutil.Process(server.process.pid)
    return process.children() or [process]


def connect_socket(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)


def is_closed_by_server(connection):
    with suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


def request_on_new_connections(server, method, path, **arguments):
    """Return the responses of four simultaneous connections, which reach every worker."""
    with ExitStack() as stack:
        options = {"base_url": server.url, "timeout": 60, "trust_env": False, "verify": False}
        clients = [stack.enter_context(httpx.Client(**options)) for _ in range(4)]
        return [client.request(method, path, **arguments) for client in clients]


def get_statuses(server, key):
    """Return the statuses of an invalid request, which is 422 if `key` is accepted."""
    headers = {"X-API-Key": key} if key else {}
    responses = request_on_new_connections(server, "POST", "/synthesize", json={}, headers=headers)
    return {response.status_code for response in responses}


def get_voices(server):
    [content] = {response.text for response in request_on_new_connections(server, "GET", "/voices")}
    return {voice["name"]: voice for voice in json.loads(content)["voices"]}


def add_german_voice(server):
    if not (server.directory / "voices/anna").exists():
        shutil.copytree(BUNDLE / "de-fastspeech2", server.directory / "voices/anna")
        assert server.reload() == 0


def test_sighup_during_start_up_reloads_once_ready(server):
    messages = server.start_up_log
    assert "reloaded the keys" in messages[messages.index("ready") :]


def test_open_file_limit_is_raised_and_low_hard_limit_is_logged(server):
    for process in list_serving_processes(server):
        assert process.rlimit(psutil.RLIMIT_NOFILE) == (512, 512)
    assert any("512 open files allows 384 connections" in line for line in server.start_up_log)


def test_revoking_last_key_keeps_server_closed(server):
    key_file = server.directory / "keys"
    with opened(server.url, f"?api_key={KEY}") as websocket:
        websocket.send("Hi.", more=True, flush=True)
        websocket.until("flush_done")
        key_file.write_text(f"# {KEY}\n")
        assert server.reload() == 0
        websocket.send("More text for an open context.")
        assert websocket.receive()["status_code"] == 401
    assert get_statuses(server, KEY) == get_statuses(server, None) == {401}
    assert server.client.get("/voices").json()["needs_key"]

    key_file.write_text(f"{KEY}\nsk-old\n")
    assert server.reload() == 0
    assert get_statuses(server, "sk-old") == {422}

    # An invalid line adds no key, and does not keep a removed one valid.
    key_file.write_text(f"{KEY}\n// sk-old\nsk-new\n")
    assert server.reload() == 1
    assert get_statuses(server, "sk-old") == get_statuses(server, "sk-new") == {401}
    assert get_statuses(server, KEY) == {422}
    wait_until(lambda: "keys, line 2: " in "".join(server.log))
    assert "sk-" not in "".join(server.log)
    key_file.write_text(f"{KEY}\n")


@pytest.mark.parametrize(
    ("protocol", "data"),
    [
        ("http", b""),
        ("wyoming", b""),
        ("http", b"GET /health HTTP/1.1\r\nHost: test\r\n\r\n"),
        ("http", SWAGGER_REQUEST + b"Connection: close\r\n\r\n"),
    ],
    ids=["silent", "silent-wyoming", "idle", "unread-download"],
)
def test_idle_connections_are_evicted_for_new_clients(server, protocol, data):
    raise_open_file_limit()
    body = {"text": "Here is more to read. " * 4, "stream": True, "sample_rate": 96000}
    with ExitStack() as stack:
        websocket = stack.enter_context(opened(server.url, f"?api_key={KEY}"))
        stream = stack.enter_context(server.client.stream("POST", "/synthesize", json=body))
        for _ in range(1100):
            url = server.wyoming if protocol == "wyoming" else server.url
            stack.enter_context(connect_socket(url)).sendall(data)
        assert get_statuses(server, KEY) == {422}
        assert all(process.num_fds() < 450 for process in list_serving_processes(server))
        assert audio_of(websocket.say("Hi."))
        assert len(stream.read()) > 3 * 2 * 96000


def test_header_timeout_closes_silent_and_slow_connections(server):
    with connect_socket(server.url) as silent, connect_socket(server.url) as slow:
        slow.sendall(b"GET /health HTTP/1.1\r\nHost: ")
        with pytest.raises(ConnectionError):
            for _ in range(600):
                slow.sendall(b"x")
                time.sleep(0.05)
        assert is_closed_by_server(silent)


def test_oversized_headers_get_431(server):
    with connect_socket(server.url) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nCookie: ".ljust(80 * 2**10 + 1, b"x"))
        assert connection.recv(12) == b"HTTP/1.1 431"
    assert server.client.get("/health", headers={"Cookie": "x" * 60_000}).status_code == 200


def test_stream_truncated_by_step_limit_is_distinguishable(server):
    body = {"text": "This is cut. So is this.", "format": "pcm", "max_decoder_steps": 20}
    expected = server.post(**body)
    assert expected.headers["x-stop-reason"] == "max_steps"
    received = bytearray()
    with (
        server.client.stream("POST", "/synthesize", json=body | {"stream": True}) as response,
        pytest.raises(httpx.RemoteProtocolError, match="incomplete"),
    ):
        for block in response.iter_bytes():
            received += block
    assert received == expected.content

    lines = server.post({"Accept": "application/json"}, stream=True, **body).text.splitlines()
    assert json.loads(lines[-1])["stop_reason"] == "max_steps"
    fields = {"input": body["text"], "max_decoder_steps": 20, "stream_format": "sse"}
    last_event = server.client.post("/v1/audio/speech", json=fields).text.split("data: ")[-1]
    assert json.loads(last_event)["stop_reason"] == "max_steps"
    with opened(server.url, f"?api_key={KEY}") as websocket:
        assert websocket.say("Hi.")[-1]["stop_reason"] == "duration"


@pytest.mark.parametrize(
    "events", [[Synthesize("Hello.")], [SynthesizeStart(), SynthesizeChunk("Hello.")]]
)
def test_wyoming_client_gets_speech_after_half_close(server, events):
    with connect_socket(server.wyoming) as connection, connection.makefile("rwb") as file:
        for event in events:
            write_event(event.event(), file)
        connection.shutdown(socket.SHUT_WR)
        received = list(iter(lambda: read_event(file), None))
    assert "audio-stop" in [event.type for event in received]
    audio = b"".join(event.payload or b"" for event in received)
    assert audio == server.post(text="Hello.", format="pcm").content


def test_unpaired_surrogate_is_never_a_server_error(server):
    surrogate = "\ud83d"
    for fields in (
        {"text": "hi", surrogate: 1},
        {"text": "hi", "lexicon": {surrogate: "a"}},
        {"text": "hi", "format": surrogate},
        {"phonemes": [{"symbol": "K", surrogate: 1}]},
    ):
        assert server.client.post("/synthesize", content=json.dumps(fields)).status_code == 422
    content = json.dumps({"text": [f"a {surrogate} b{surrogate}"], "include": ["phonemes"]})
    assert server.client.post("/synthesize", content=content).status_code == 200
    with opened(server.url, f"?api_key={KEY}") as websocket:
        assert audio_of(websocket.say(f"a {surrogate} b{surrogate}.", add_timestamps=True))
        websocket.send("Hi.", context="b", voice=surrogate)
        assert websocket.receive()["status_code"] == 404
    with connect_socket(server.wyoming) as connection, connection.makefile("rb") as file:
        connection.sendall(
            json.dumps({"type": "ping", "data": {"text": surrogate}}).encode() + b"\n"
        )
        assert read_event(file).type == "pong"


def test_added_voice_changes_nothing_for_existing_clients(server):
    expected = server.post(text="Cat.", voice="main").content
    add_german_voice(server)
    if workers := psutil.Process(server.process.pid).children():
        workers[0].kill()
        wait_until(lambda: server.find_log_entries("replaced a worker"))
    assert list(get_voices(server)) == ["main", "current", "anna"]
    arguments = {"json": {"text": "Tomato."}, "headers": {"X-API-Key": KEY}}
    responses = request_on_new_connections(server, "POST", "/synthesize", **arguments)
    assert {response.content for response in responses} == {expected}
    assert "a restart would choose anna" in "".join(server.log)


def test_requests_open_no_file(server):
    add_german_voice(server)
    client = server.client
    client.get("/health")  # connects while descriptors are available
    english = r"# Zoë read $\frac{a}{b}$ in Łódź on 3/4/2020 for €5. Привет, Zorblax!"
    with ExitStack() as stack:
        for process in list_serving_processes(server):
            process.rlimit(psutil.RLIMIT_NOFILE, (0, 512))
            stack.callback(process.rlimit, psutil.RLIMIT_NOFILE, (512, 512))
        text_headers = {"Content-Type": "text/plain; charset=cp1252"}
        responses = [
            server.post(text=english, format="mp3", sample_rate=16000),
            server.post(text="Am 3. Mai kostet es 5,50 € in Łódź.", voice="anna", format="opus"),
            client.post("/synthesize", content="Hi.", headers=text_headers),
            client.post("/tts/bytes", json={"transcript": "Hi.", "output_format": RAW}),
            *map(client.get, ["/", "/docs", "/static/docs.js", "/openapi.json", "/metrics"]),
        ]
    assert [response.status_code for response in responses] == [200] * len(responses)


@pytest.mark.parametrize("format_version", [1, 2])
def test_reload_without_vocoder_directory_keeps_old_voice(server, format_version):
    voice_directory = server.directory / "voices/main"
    expected = get_voices(server)
    original_config = (voice_directory / "config.json").read_text()
    fields = json.loads(original_config)
    if format_version == 1:
        del fields["has_vocoder"]
    fields["format_version"] = format_version
    (voice_directory / "config.json").write_text(json.dumps(fields))
    (voice_directory / "vocoder").rename(server.directory / "vocoder")
    try:
        assert server.reload() == 1
    finally:
        (server.directory / "vocoder").rename(voice_directory / "vocoder")
        (voice_directory / "config.json").write_text(original_config)
    assert get_voices(server) == expected


def test_symlinked_voice_keeps_its_name_when_retargeted(server):
    old_hash = get_voices(server)["current"]["weights_hash"]
    (server.directory / "current").unlink()
    (server.directory / "current").symlink_to(BUNDLE / "lj-fastspeech2")
    assert server.reload() == 0
    assert get_voices(server)["current"]["weights_hash"] != old_hash


def test_sigterm_serves_real_time_listener_and_drops_stalled_one(server):
    bytes_per_second = 2 * 96000
    body = {"text": LONG_TEXT, "sample_rate": 96000, "format": "pcm", "stream": True}
    with (
        server.client.stream("POST", "/synthesize", json=body) as stalled,
        server.client.stream("POST", "/synthesize", json=body) as listener,
    ):
        server.process.send_signal(signal.SIGTERM)
        started_at = time.monotonic()
        byte_count = 0
        for block in listener.iter_raw():  # raises if the stream is dropped
            byte_count += len(block)
            if byte_count < 5 * bytes_per_second:
                time.sleep(max(0, started_at + byte_count / bytes_per_second - time.monotonic()))
        assert byte_count > 25 * bytes_per_second
        assert server.process.wait(60) == 0
        with pytest.raises(httpx.TransportError):
            stalled.read()
