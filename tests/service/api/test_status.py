import json

from prometheus_client.parser import text_string_to_metric_families

from tests.servers import metric, wait_until


def test_health_and_readiness(server, fp32_server):
    assert server.client.get("/health").json() == {"status": "ok"}
    assert server.client.get("/ready").json().keys() == {"status", "device", "precision"}
    assert fp32_server.client.get("/ready").json()["precision"] == "fp32"
    assert server.client.get("/ready").json()["precision"] != "fp32"
    assert not [line for line in server.log if "no fast path" in line or "exporting" in line]


def test_voices_describe_themselves(server, fp32_server):
    listed = server.client.get("/voices").json()
    default, first, second, german = listed["voices"]
    assert (german["name"], german["language"]) == ("de-fastspeech2", "de")
    assert (default["name"], len(default["speakers"])) == ("en-fastspeech2", 4)
    assert (first["name"], first["network"]) == ("lj-fastspeech2", "fastspeech2")
    assert "stop_threshold" in second["controls"] and "stop_threshold" not in first["controls"]
    assert first["weights_hash"] != second["weights_hash"]
    assert listed == fp32_server.client.get("/voices").json()


def test_metrics_count_work_and_take_no_label_from_a_caller(server):
    before = metric(server.client, "audio_seconds_total")
    duration = server.result(text="Count this.")["duration"]
    assert abs(metric(server.client, "audio_seconds_total") - before - duration) < 1e-6
    server.post(text="Hi.", voice="secret-name")
    server.client.get("/secret-path")
    page = server.client.get("/metrics").text
    kinds = {family.name: family.type for family in text_string_to_metric_families(page)}
    assert kinds["melserve_batch_size"] == "histogram"
    assert "secret" not in page


def test_the_log_has_the_request_id_and_never_the_text(server):
    reply = server.post({"X-Request-Id": "trace-42"}, text="Confidential florbinator.")
    assert reply.headers["x-request-id"] == "trace-42"
    assert server.post({"X-Request-Id": 'a" b'}, text="Hi.").headers["x-request-id"] != 'a" b'
    wait_until(lambda: any("trace-42" in line for line in server.log))
    entry = next(json.loads(line) for line in server.log if "trace-42" in line)
    assert (entry["status"], entry["outcome"]) == (200, "ok")
    assert "florbinator" not in "".join(server.log)


def test_other_origins_get_no_access_by_default(server):
    reply = server.post({"Origin": "https://example.org"}, text="Hi.")
    assert "access-control-allow-origin" not in reply.headers
    assert server.url.startswith("http://127.0.0.1:")
