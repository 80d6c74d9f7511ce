"""Sockets among other callers: their limits, their stalls and the drain."""

import json
import signal
import socket as sockets
from contextlib import ExitStack, suppress

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from melserve.service import limits
from tests.agents import LONG_ANSWER, SENTENCE, audio_of, opened, work_stops
from tests.servers import ServerProcess, metric, serving, wait_until

RUBBISH = ["", "[]", "{", "null", b"\xff\x00", "[" * 50_000, '{"context_id": "\\ud800"}']


def small_window(url):
    own = sockets.socket()
    own.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 4096)
    own.connect(("127.0.0.1", int(str(url).rstrip("/").rpartition(":")[2])))
    return own


def stall(stack, url):
    socket = stack.enter_context(opened(url, sock=small_window(url), max_queue=1))
    socket.send(SENTENCE * 100, True)
    return socket


def test_a_hundred_sockets_disturb_no_one(server):
    expected = server.post(text=SENTENCE, format="pcm").content
    with ExitStack() as stack:
        for _ in range(30):
            stall(stack, server.url)
        rude, idle = ([stack.enter_context(opened(server.url)) for _ in range(n)] for n in (30, 40))
        for socket in rude:
            for rubbish in RUBBISH:
                socket.connection.send(rubbish)
        assert metric(server.client, "open_sockets") == 100
        for socket in idle[:10]:
            assert audio_of(socket.say(SENTENCE)) == expected
        assert server.post(text=SENTENCE, format="pcm").content == expected
        assert [rude[0].receive()["status_code"] for _ in RUBBISH] == [422] * len(RUBBISH)
        wait_until(lambda: metric(server.client, "queued_requests") == 0)
        assert metric(server.client, "active_requests") == 30
    wait_until(lambda: not metric(server.client, "open_sockets"), 30)
    wait_until(lambda: not metric(server.client, "held_bytes"), 30)
    assert not [line for line in server.log if '"level": "error"' in line]


def test_a_close_cancels_every_context(server):
    with work_stops(server), opened(server.url) as socket:
        for context in "abc":
            socket.send(LONG_ANSWER, True, context)
        socket.receive()


@pytest.mark.parametrize("messages", [["{"] * 20, [" " * (limits.MESSAGE_BYTES + 1)]])
def test_endless_rubbish_or_a_huge_message_ends_the_socket(server, messages):
    with opened(server.url) as socket, pytest.raises(ConnectionClosed):
        for message in messages:
            socket.connection.send(message)
        socket.until("done")


def test_a_flood_of_pings_ends_the_socket(server):
    with opened(server.url) as socket:
        assert socket.connection.ping().wait(60)
        with pytest.raises(ConnectionClosed):
            for _ in range(200):
                socket.connection.ping()
            socket.receive()


def test_an_idle_context_makes_room_for_a_new_one(server):
    with opened(server.url) as socket:
        for context in range(limits.TURNS_A_SOCKET):
            socket.send("", True, str(context))
        socket.send("Hello.")
        ends = [socket.until()[-1] for _ in range(2)]
    assert {(own["context_id"], own["type"]) for own in ends} == {("0", "error"), ("a", "done")}


def test_sockets_are_bounded_and_idle_ones_are_ended(gated, monkeypatch):
    engine, gate = gated()
    gate.open()
    for name, value in (("SOCKETS", 1), ("IDLE_TURN_SECONDS", 0.2), ("IDLE_SOCKET_SECONDS", 1)):
        monkeypatch.setattr(limits, name, value)
    with serving(engine) as client, opened(client.base_url) as socket:
        socket.send("Hello. ", True)
        with pytest.raises(InvalidStatus, match="503"), opened(client.base_url):
            pass
        assert socket.until()[-1]["type"] == "done"
        with pytest.raises(ConnectionClosed):
            socket.receive()


def test_a_stalled_socket_gives_way_when_its_memory_is_needed(gated, monkeypatch):
    engine, gate = gated()
    gate.open()
    for name, value in (("HELD_BYTES", 2_500_000), ("STALL_SECONDS", 0.2), ("UNSEEN_BYTES", 1)):
        monkeypatch.setattr(limits, name, value)
    with serving(engine) as client, ExitStack() as stack:
        stall(stack, client.base_url)
        wait_until(lambda: engine.admission.held_bytes > 10**6)
        wait_until(lambda: client.post("/synthesize", json={"text": "Hi."}).status_code == 200)
        wait_until(lambda: not engine.admission.open_sockets, 30)
        assert metric(client, 'requests_total{outcome="stalled",route="/tts/websocket"}') == 1


def test_a_drain_finishes_open_turns_and_waits_for_no_idle_one():
    with ServerProcess("--voice", "lj-fastspeech2") as server, ExitStack() as stack:
        socket, idle, _ = (stack.enter_context(opened(server.url)) for _ in range(3))
        stall(stack, server.url)
        for own in (socket, idle):
            own.send("One moment.", True, flush=True)
            own.until("flush_done")
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: server.client.get("/ready").status_code == 503)
        socket.send("Too late.", context="b")
        assert socket.receive()["status_code"] == 503
        assert audio_of(socket.say("Thank you."))
        assert server.process.wait(60) == 0
        with suppress(ConnectionClosed):
            assert idle.receive()["error_code"] == "stalled"
    entries = [json.loads(line) for line in server.log]
    assert not [own for own in entries if own["level"] == "error"]
    outcomes = sorted(own["outcome"] for own in entries if own.get("route") == "/tts/websocket")
    assert outcomes == ["ok", "stalled", "stalled"]
