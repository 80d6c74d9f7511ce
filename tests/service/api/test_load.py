"""What callers may cost, on the default backend and with the limits scaled down."""

import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import IncompleteRead

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from melserve.models.loading import load_voice
from melserve.models.text.frontend import FrontEnd
from melserve.service import limits
from melserve.service.engine import admission
from melserve.service.engine.engine import Engine
from melserve.service.settings import EngineSettings
from tests.servers import COMMAND, metric, serving, unread, wait_until

MB = 10**6
CHAPTER = "Chapter after chapter went by without any end in sight. " * 1800


def pause(seconds):
    """A large reply that takes no time to make: 44 kB a second."""
    return "<speak>Wait." + '<break time="10s"/>' * (seconds // 10) + "Go.</speak>"


@pytest.fixture
def start(monkeypatch):
    """Gives an engine and a client of its server."""
    monkeypatch.setattr(limits, "HELD_BYTES", 24 * MB)
    monkeypatch.setattr(limits, "SMALL_REPLIES_BYTES", 4 * MB)
    monkeypatch.setattr(limits, "REPLY_BYTES", 16 * MB)
    monkeypatch.setattr(limits, "UNSEEN_BYTES", 0)
    monkeypatch.setattr(admission, "LARGE_BYTES", 2 * MB)
    with ExitStack() as stack:

        def started(**options):
            engine = stack.enter_context(Engine(EngineSettings(device="cpu", **options)))
            engine.load({"voice": load_voice("lj-fastspeech2")}).result()
            return engine, stack.enter_context(serving(engine))

        yield started


def status(client, text="Hello.", **fields):
    return client.post("/synthesize", json={"text": text, **fields}).status_code


def all_wait_for_readers(engine, count):
    def holds():
        admitted = list(engine.admission.admitted)
        return len(admitted) == count and all(own.blocked_since for own in admitted)

    wait_until(lambda: holds() and not len(engine.workers.scheduler))


def test_listeners_whose_buffers_are_full_lock_nobody_out(start):
    engine, client = start(max_queued_requests=2)
    with ExitStack() as listeners:
        for count in range(1, 6):
            listeners.enter_context(unread(client.base_url, CHAPTER, stream=True))
            all_wait_for_readers(engine, count)
        assert status(client) == 200
        assert metric(client, "audio_seconds_total") < 5 * 60
    wait_until(lambda: engine.is_idle and engine.admission.held_bytes == 0)


def test_unread_mp3_stream_pauses_once_client_buffer_is_full(start):
    engine, client = start()
    with unread(client.base_url, CHAPTER, stream=True, format="mp3"):
        all_wait_for_readers(engine, 1)
        assert metric(client, "audio_seconds_total") < 60  # the client's kernel takes about 16 s


@pytest.mark.parametrize("stream", [False, True])
def test_an_unread_reply_counts_and_gives_way_once_it_has_stalled(start, monkeypatch, stream):
    engine, client = start()
    text = CHAPTER + CHAPTER[:-3000] if stream else pause(300)
    with unread(
        client.base_url, text, stream=stream, sample_rate=96000 if stream else None
    ) as idle:
        all_wait_for_readers(engine, 1)
        assert (status(client, pause(350)), status(client)) == (503, 200)
        monkeypatch.setattr(limits, "STALL_SECONDS", 0)
        assert status(client) == 200 and not engine.is_idle  # its place is not needed yet
        assert status(client, pause(350)) == 200
        with pytest.raises((IncompleteRead, ConnectionError)):
            idle.getresponse().read()
    assert metric(client, 'requests_total{outcome="stalled"') == 1
    assert metric(client, 'requests_total{outcome="ok"') == 3


def test_a_reply_that_is_too_large_is_refused_before_any_speech(start):
    _, client = start()
    for text in (pause(590), [pause(200)] * 3, CHAPTER):
        refusal = client.post("/synthesize", json={"text": text})
        assert refusal.status_code == 422 and "16,000,000 bytes" in refusal.text
    assert metric(client, "audio_seconds_total") == 0
    assert status(client, pause(590), format="mulaw") == 200


def test_alignments_count_too(start, monkeypatch):
    _, client = start()
    monkeypatch.setattr(limits, "REPLY_BYTES", 2 * MB)
    assert status(client, ["7" * 120], format="mel") == 200
    assert status(client, ["7" * 120], format="mel", include=["alignments"]) == 422


def test_dense_markup_counts_for_what_it_takes_once_parsed(start):
    _, client = start()
    lines = "Go.\n" * 45_000
    with unread(client.base_url, f"<speak>{lines}</speak>", stream=True) as markup:
        assert markup.getresponse().status == 503
    with unread(client.base_url, lines, stream=True) as plain:
        assert plain.getresponse().status == 200


def test_a_lexicon_that_takes_its_time_holds_up_nobody(start, monkeypatch):
    _, client = start()
    entered, released, with_lexicon = threading.Event(), threading.Event(), FrontEnd.with_lexicon

    def slow(front_end, lexicon):
        if lexicon:
            entered.set()
            released.wait(30)
        return with_lexicon(front_end, lexicon)

    monkeypatch.setattr(FrontEnd, "with_lexicon", slow)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(status, client, lexicon={"hello": "hi"})
        assert entered.wait(30) and status(client) == 200 and not waiting.done()
        released.set()
        assert waiting.result() == 200


def test_a_stream_that_moves_is_never_cut_and_one_that_stands_still_is(start):
    engine, client = start(request_timeout=1)
    with unread(client.base_url, CHAPTER, stream=True) as connection:
        reply = connection.getresponse()
        for _ in range(40):
            assert len(reply.read(100_000)) == 100_000
            time.sleep(0.05)
        wait_until(lambda: engine.is_idle)
        assert metric(client, 'requests_total{outcome="deadline"') == 1


def test_a_drain_drops_a_stalled_reader_and_serves_one_who_reads(start, monkeypatch):
    engine, client = start()
    with (
        unread(client.base_url, CHAPTER, stream=True),
        unread(client.base_url, pause(100)) as reader,
    ):
        all_wait_for_readers(engine, 2)
        reply = reader.getresponse()
        size = len(reply.read(MB))
        monkeypatch.setattr(limits, "STALL_SECONDS", 1)
        engine.admission.draining = True
        while block := reply.read(100_000):
            size += len(block)
            time.sleep(0.05)
        assert size == int(reply.headers["content-length"])
        wait_until(lambda: engine.is_idle)


def test_a_listener_of_a_small_format_has_the_time_that_its_buffer_plays(start, monkeypatch):
    engine, client = start()
    with (
        unread(client.base_url, CHAPTER, stream=True, format="mp3"),
        unread(client.base_url, CHAPTER, stream=True, sample_rate=96000),
    ):
        all_wait_for_readers(engine, 2)
        monkeypatch.setattr(limits, "STALL_SECONDS", 0)
        monkeypatch.setattr(limits, "UNSEEN_BYTES", 200_000)
        engine.admission.draining = True
        wait_until(lambda: len(engine.admission.admitted) < 2)
        assert [own.options.format for own in engine.admission.admitted] == ["mp3"]


REQUESTS = st.fixed_dictionaries(
    {"text": st.sampled_from(["Hi.", "7" * 40, CHAPTER[:400], pause(60), pause(250)])},
    optional={
        "stream": st.just(True),
        "format": st.sampled_from(["wav", "pcm", "flac", "mel"]),
        "sample_rate": st.sampled_from([8000, 48000]),
        "speed": st.sampled_from([0.5, 4]),
        "copies": st.integers(1, 3),
    },
)


def test_no_mix_of_requests_passes_the_bound_or_keeps_anything(start):
    engine, client = start()
    hold, peaks = engine.admission.hold, []

    def watched(owner, size):
        hold(owner, size)
        peaks.append(engine.admission.held_bytes)

    engine.admission.hold = watched

    @settings(
        max_examples=15,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(
        st.lists(
            st.tuples(REQUESTS, st.sampled_from(["read", "unread", "hang up"])),
            min_size=3,
            max_size=8,
        )
    )
    def check(mix):
        with ExitStack() as stack:
            sent = []
            for fields, manner in mix:
                body = dict(fields)
                if copies := body.pop("copies", 0):
                    body |= {"text": [body["text"]] * copies, "include": ["alignments"]}
                sent.append((stack.enter_context(unread(client.base_url, **body)), manner))
            waiting = 0
            for connection, manner in sent:
                if manner == "hang up":
                    connection.close()
                    continue
                reply = connection.getresponse()
                assert reply.status in (200, 422, 503) and client.get("/health").is_success
                if manner == "read":
                    reply.read()
                elif reply.status == 200 and (reply.length or 0) > MB:
                    waiting += reply.length * 3 // 4  # base64 is made only as it is sent
            assert waiting <= engine.admission.held_bytes
        wait_until(lambda: engine.is_idle and engine.admission.held_bytes == 0)
        assert len(engine.workers.scheduler) == engine.workers.scheduler.unread_frames == 0

    check()
    assert limits.HELD_BYTES / 2 < max(peaks) <= limits.HELD_BYTES


def test_a_log_that_nobody_reads_loses_lines_and_stops_nothing():
    command = [*COMMAND, "serve", "--port", "0", "--voice", "lj-fastspeech2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            address = json.loads(process.stderr.readline())["address"]
            with httpx.Client(base_url=address, timeout=30, trust_env=False) as client:
                for _ in range(3000):
                    assert client.put("/synthesize").status_code == 405
                assert status(client) == 200 and metric(client, "log_lines_dropped") > 0
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
