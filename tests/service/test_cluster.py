"""A local Ray cluster of two replicas."""

import socket

import httpx
import pytest

from melserve.models.errors import MelserveError
from tests.agents import audio_of, opened
from tests.servers import wait_until


@pytest.fixture
def ray(monkeypatch, tmp_path):
    """Kept to loopback. Without a cluster file in its home, Ray asks the clouds' metadata
    addresses where it runs, even with its statistics off."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    return pytest.importorskip("ray")


@pytest.fixture
def client(ray, monkeypatch):
    from ray import serve

    from melserve.service.cluster import build

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    ray.init("local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        monkeypatch.setenv("MELSERVE_API_KEY", "secret")
        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(build({"options": "--voice lj-fastspeech2", "min_replicas": 2, "cpus": 1}))
        headers = {"Authorization": "Bearer secret"}
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as made:
            yield made
    finally:
        serve.shutdown()
        ray.shutdown()


def test_build_rejects_several_workers(ray):
    from melserve.service.cluster import build

    with pytest.raises(MelserveError, match="--workers 2: a Ray replica is one process"):
        build({"options": "--workers 2"})


def replicas(ray):
    actors = ray.util.list_named_actors(all_namespaces=True)
    return [actor for actor in actors if actor["name"].startswith("SERVE_REPLICA")]


def test_it_streams_and_serves_on_while_a_replica_is_killed(ray, client):
    body = {"text": "One for the road. " * 20, "stream": True}
    assert client.post("/synthesize", json=body, headers={"Authorization": ""}).status_code == 401
    with client.stream("POST", "/synthesize", json=body) as reply:
        assert "content-length" not in reply.headers and len(reply.read()) > 20 * 30_000
    with opened(client.base_url, "?api_key=secret") as own:
        assert audio_of(own.say("One for ", "the road."))
    victim, _ = replicas(ray)
    ray.kill(ray.get_actor(**victim))
    statuses = [
        client.post("/synthesize", json={"text": "Still here."}).status_code for _ in range(40)
    ]
    assert statuses == [200] * 40
    wait_until(lambda: len(replicas(ray)) == 2 and victim not in replicas(ray))
