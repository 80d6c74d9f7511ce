"""What the server says of itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from starlette.responses import PlainTextResponse, Response

from melserve.service.api.schemas import Health, Readiness, Voices, error_replies
from melserve.service.api.speech_response import started
from melserve.service.engine.engine import Engine
from melserve.service.errors import UnavailableError

router = APIRouter()


class Worker(Protocol):
    """`app.state.worker` in a worker process, which reports on the whole server."""

    server_devices: str | None  # None until the whole server is ready

    async def collect_server_metrics(self) -> list[Metric]: ...


@dataclass
class _SnapshotCollector:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


@router.get("/health", responses=error_replies(503))
async def health(request: Request) -> Health:
    """Liveness: 200 unless the engine is dead or stuck."""
    if not request.app.state.engine.workers.healthy:
        raise UnavailableError("the engine is dead or stuck; restart the server", "engine_down")
    return Health(status="ok")


@router.get("/ready", responses=error_replies(503))
async def ready(request: Request) -> Readiness:
    """200 once the voices are warm; 503 before that and while draining."""
    engine: Engine = request.app.state.engine
    worker: Worker | None = request.app.state.worker
    device = worker.server_devices if worker else str(engine.backend.device)
    if not (engine.is_ready and device):
        state = "draining" if engine.admission.draining else "not ready yet"
        raise UnavailableError(f"the server is {state}", "not_ready")
    return Readiness(status="ready", device=device, precision=engine.precision)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    worker: Worker | None = request.app.state.worker
    collector = request.app.state.engine.metrics.registry
    if worker:
        collector = _SnapshotCollector(await worker.collect_server_metrics())
    return Response(generate_latest(collector), media_type=CONTENT_TYPE_LATEST)


@router.get("/voices")
async def voices(request: Request) -> Voices:
    """The first is the default."""
    engine = await started(request.app.state.engine)
    listed = [voice.info for voice in engine.voices.values()]
    return Voices(voices=listed, needs_key=request.app.state.keys.is_required)
