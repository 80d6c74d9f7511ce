"""The files in docker/, against a real Prometheus."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from tests.servers import ServerProcess, wait_until

DOCKER = Path(__file__).parent.parent / "docker"

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus")


def test_promtool_accepts_the_config_and_its_rules():
    checked = subprocess.run(
        ["promtool", "check", "config", DOCKER / "prometheus.yml"], capture_output=True, text=True
    )
    assert checked.returncode == 0 and "5 rules found" in checked.stdout


def test_each_dashboard_query_and_each_alerts_metric_has_data(tmp_path):
    panels = json.loads((DOCKER / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries = [query.replace("$__rate_interval", "1m") for query in queries]
    queries += re.findall(r"melserve_\w+(?:\{.*?\})?", (DOCKER / "alerts.yml").read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with ServerProcess("--voice", "lj-fastspeech2") as server:
        config = yaml.safe_load((DOCKER / "prometheus.yml").read_text())
        config["global"]["scrape_interval"] = "1s"
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [server.url.split("//")[1]]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        shutil.copy(DOCKER / "alerts.yml", tmp_path)
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
        command = ["prometheus", f"--web.listen-address={address}", *options]

        def has_data(query):
            server.post(text="Hello.", max_decoder_steps=5)
            try:
                reply = httpx.get(f"http://{address}/api/v1/query", params={"query": query})
            except httpx.ConnectError:
                return False
            series = reply.json()["data"]["result"] if reply.is_success else []
            return any(item["value"][1] != "NaN" for item in series)

        with subprocess.Popen(command, cwd=tmp_path) as prometheus:
            try:
                wait_until(lambda: all(map(has_data, queries)), 60)
            finally:
                prometheus.kill()
