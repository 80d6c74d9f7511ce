"""Queueing, cancelling and faults, on a real server whose worker is held at a gate."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import torch

from melserve.service import limits
from melserve.service.api.middleware.access import ApiKeys
from melserve.service.engine import worker
from tests.servers import metric, serving, unread, wait_until

CHAPTER = "Chapter after chapter went by without any end in sight. " * 300


def post(client, text, **fields):
    return client.post("/synthesize", json={"text": text, **fields})


def submitted(engine, count):
    """Requests beside the one at the gate."""
    wait_until(lambda: sum(own.has_begun for own in list(engine.admission.admitted)) > count)


def test_whatever_waits_forms_the_next_batch(gated):
    engine, gate = gated()
    with serving(engine) as client, ThreadPoolExecutor() as pool:
        jobs = [pool.submit(post, client, "First.")]
        gate.wait()
        jobs += [pool.submit(post, client, text) for text in ("Second.", "Third.", "🎉")]
        submitted(engine, 3)
        gate.open()
        assert [job.result().status_code for job in jobs] == [200, 200, 200, 422]
    assert [sorted(batch) for batch in gate.batches("encoder")] == [["first"], ["second", "third"]]


def test_a_tacotron_row_joins_a_running_batch_and_leaves_at_its_own_stop(gated):
    engine, gate = gated("lj-tacotron2")
    with serving(engine) as client, ThreadPoolExecutor() as pool:
        long = pool.submit(post, client, "Long sentences take a good many steps to say in full.")
        gate.wait()
        short = pool.submit(post, client, "Short.", max_decoder_steps=5)
        submitted(engine, 1)
        gate.open()
        assert short.result().headers["x-stop-reason"] == "max_steps"
        assert long.result().headers["x-stop-reason"] == "gate"
    assert gate.batches("decoder")[:2] == [["short", "long"], ["long"]]


def test_a_short_text_goes_ahead_of_a_chapter(gated):
    engine, gate = gated()
    with serving(engine) as client, ThreadPoolExecutor() as pool, unread(client.base_url, CHAPTER):
        gate.wait()
        short = pool.submit(post, client, "Short.")
        submitted(engine, 1)
        gate.open()
        assert short.result().status_code == 200
    assert gate.batches("encoder")[1][0] == gate.batches("vocoder")[0][0] == "short"


@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_that_hangs_up_stops_its_work(gated, stream):
    engine, gate = gated()
    with serving(engine) as client:
        with unread(client.base_url, CHAPTER, stream=stream):
            gate.wait()
        wait_until(lambda: engine.is_idle)
        gate.open()
        assert post(client, "Next.").status_code == 200
        assert metric(client, 'requests_total{outcome="cancelled"') == 1
    assert gate.batches("encoder")[1:] == gate.batches("vocoder") == [["next"]]


def test_a_slow_reader_holds_little_and_delays_no_one(gated):
    engine, gate = gated()
    gate.open()
    with (
        serving(engine) as client,
        unread(client.base_url, CHAPTER, stream=True, sample_rate=96000),
    ):
        gate.wait()
        wait_until(lambda: metric(client, "queued_requests") == 0)
        assert post(client, "Next.").status_code == 200
        assert metric(client, "active_requests") == 1
        assert gate.batches("encoder").count(["chapter"]) < 5


@pytest.mark.parametrize("bound", [{"max_queued_requests": 1}, {"max_queued_characters": 10}])
def test_past_the_bound_comes_a_503_before_any_work(gated, bound):
    engine, gate = gated(**bound)
    with serving(engine) as client, ThreadPoolExecutor() as pool:
        first = pool.submit(post, client, "First in the queue.")
        gate.wait()
        refused = post(client, "Second.")
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert client.get("/health").status_code == 200
        gate.open()
        assert first.result().status_code == post(client, "Third.").status_code == 200
    assert gate.batches("encoder") == [["first"], ["third"]]


def test_the_deadline_and_the_audio_limit(gated, monkeypatch):
    engine, _ = gated(request_timeout=0.05)
    with serving(engine) as client:
        assert post(client, "Never.").json()["error"]["code"] == "deadline_exceeded"
        wait_until(lambda: engine.is_idle)
    engine, gate = gated()
    monkeypatch.setattr(limits, "AUDIO_SECONDS", 5)
    gate.open()
    with serving(engine) as client:
        assert "limit of 5 s" in post(client, CHAPTER).json()["error"]["message"]
        assert not gate.batches("encoder")
        assert "limit of 5 s" in post(client, "7" * 40).json()["error"]["message"]
        assert post(client, "7" * 40, stream=True).status_code == 200


def poison(voice):
    """The phone ZH, as in "measure", makes the network's output NaN."""
    network = voice.network
    embedding = network.embedding if hasattr(network, "embedding") else network.encoder.embedding
    embedding.weight[voice.config.text.symbols.index("ZH")] = torch.nan


def test_nan_fails_one_request_alone(gated, voice):
    engine, gate = gated(voice, poison)
    with serving(engine) as client, ThreadPoolExecutor() as pool:
        jobs = [pool.submit(post, client, "First.")]
        gate.wait()
        jobs += [pool.submit(post, client, text) for text in ("Measure it.", "Weigh it.")]
        submitted(engine, 2)
        gate.open()
        assert [job.result().status_code for job in jobs] == [200, 500, 200]
        assert client.get("/health").status_code == 200


def test_a_fault_in_mid_stream_aborts_the_connection(gated):
    engine, gate = gated(change=poison)
    gate.open()
    with serving(engine) as client, pytest.raises(httpx.RemoteProtocolError):
        post(client, "This much is fine. Measure it.", stream=True)


def test_running_out_of_memory_splits_the_batch_and_fails_no_one(gated):
    def refuse_batches(module, inputs):
        if len(inputs[0]) > 1:
            raise torch.OutOfMemoryError

    engine, gate = gated(change=lambda v: v.vocoder.register_forward_pre_hook(refuse_batches))
    gate.open()
    with serving(engine) as client:
        results = post(client, ["Go on."] * 5).json()["results"]
    assert len({result["frames"] for result in results}) == 1 and len(results) == 5
    assert max(map(len, gate.batches("vocoder"))) > 1


def test_a_stuck_engine_turns_health_red(gated, monkeypatch):
    engine, gate = gated()
    with serving(engine) as client, unread(client.base_url, "Stuck."):
        gate.wait()
        assert client.get("/health").status_code == 200
        monkeypatch.setattr(worker, "STUCK_SECONDS", 0)
        assert client.get("/health").status_code == client.get("/ready").status_code == 503


def test_draining_refuses_the_new_and_finishes_the_accepted(gated):
    engine, gate = gated()
    with serving(engine) as client, ThreadPoolExecutor() as pool:
        accepted = pool.submit(post, client, "One. Two.")
        gate.wait()
        engine.admission.draining = True
        assert client.get("/ready").status_code == post(client, "Late.").status_code == 503
        assert client.get("/health").status_code == 200
        gate.open()
        assert accepted.result().status_code == 200


def test_keys_cover_every_route_that_synthesises(gated):
    engine, gate = gated()
    gate.open()
    bodies = {
        "/synthesize": {"text": "Hi."},
        "/v1/audio/speech": {"model": "tts-1", "voice": "nova", "input": "Hi."},
    }
    with serving(
        engine, api_keys=ApiKeys(["one", "two"]), origins=["https://example.org"]
    ) as client:
        for route, body in bodies.items():
            for key, status in (("", 401), ("Bearer on", 401), ("bearer two", 200)):
                headers = {"Authorization": key, "Origin": "https://example.org"}
                reply = client.post(route, json=body, headers=headers)
                assert reply.status_code == status
                assert reply.headers["access-control-allow-origin"] == "https://example.org"
        assert client.get("/v1/audio/voices").status_code == 200
