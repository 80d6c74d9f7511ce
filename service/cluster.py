"""The same app as a Ray Serve application: `serve run melserve.service.cluster:build`."""

import shlex
from typing import Any

from fastapi import FastAPI
from pydantic import Field
from ray import serve

from melserve.models.config import Config
from melserve.models.errors import MelserveError
from melserve.service.api.middleware.access import ApiKeys
from melserve.service.cli import parse
from melserve.service.server import start_serving
from melserve.service.settings import ServeSettings
from melserve.service.sources import read_api_keys

LISTENERS = 600  # streams that wait for their readers, which the engine does not count
_apps: list[FastAPI] = []  # a replica has its own process, and so one app


class ClusterConfig(Config):
    options: str = Field("", description="As for `melserve serve`; Ray owns the host and port.")
    min_replicas: int = 1
    max_replicas: int = 8
    cpus: int = Field(2, description="For each replica.")
    gpus: float = Field(0, description="For each replica; 0.25 puts four on a card.")
    target_requests: float | None = Field(None, description="A replica's load at which to grow.")


def _own_app() -> FastAPI:
    return _apps[-1]


class Replica:
    def __init__(self, settings: ServeSettings) -> None:
        loader, app = start_serving(settings, ApiKeys(read_api_keys(settings)))
        self._engine = loader.engine
        self._engine.started.result()
        _apps.append(app)

    def check_health(self) -> None:
        if not self._engine.workers.healthy:
            raise RuntimeError("the engine is dead or stuck")


def build(arguments: dict[str, Any]) -> serve.Application:
    config = ClusterConfig.model_validate(arguments)
    command = ["serve", "--device", "cuda" if config.gpus else "cpu", *shlex.split(config.options)]
    # Variables are read here, so that a key set for `serve run` reaches every machine.
    settings = parse(command)
    if settings.workers not in ("auto", 1):
        raise MelserveError(
            f"--workers {settings.workers}: a Ray replica is one process; set min_replicas instead"
        )
    requests = settings.max_queued_requests
    deployment = serve.deployment(
        name="melserve",
        # Ray's default of 5 would starve the batcher. The engine's own bound decides.
        max_ongoing_requests=requests + LISTENERS,
        max_queued_requests=requests,
        graceful_shutdown_timeout_s=300,
        autoscaling_config={
            "min_replicas": config.min_replicas,
            "max_replicas": config.max_replicas,
            "target_ongoing_requests": config.target_requests or (64 if config.gpus else 4),
        },
        ray_actor_options={"num_cpus": config.cpus, "num_gpus": config.gpus},
    )
    application: serve.Application = deployment(serve.ingress(_own_app)(Replica)).bind(settings)
    return application
