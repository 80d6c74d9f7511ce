"""The FastAPI application."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response

from melserve.service import VERSION
from melserve.service.api import openai, status, synthesize
from melserve.service.api.agents import cartesia, cartesia_socket
from melserve.service.api.errors import error_response
from melserve.service.api.middleware.access import Access, ApiKeys
from melserve.service.api.middleware.body import BodyLimits
from melserve.service.api.middleware.errors import ErrorReplies
from melserve.service.api.middleware.log import RequestLog
from melserve.service.api.middleware.request_id import RequestId
from melserve.service.api.middleware.shedding import LoadShedding
from melserve.service.api.openapi import KEY_SCHEME
from melserve.service.api.pages import add_pages
from melserve.service.engine.engine import Engine

SYNTHESIS_ROUTES = ("/synthesize", "/vocode", "/v1/audio/speech", "/tts/bytes", "/tts/websocket")


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = KEY_SCHEME
        return document


async def _reply_with_error(request: Request, error: Exception) -> Response:
    return error_response(error)


def create_app(
    engine: Engine, api_keys: ApiKeys | None = None, origins: Sequence[str] = ()
) -> FastAPI:
    app = Application(title="melserve", version=VERSION, docs_url=None, redoc_url=None)
    app.state.engine, app.state.keys = engine, api_keys or ApiKeys()
    app.state.worker = None  # see status.Worker
    for routes in (synthesize, openai, cartesia, cartesia_socket, status):
        app.include_router(routes.router)
    add_pages(app)
    app.add_exception_handler(HTTPException, _reply_with_error)
    # From the innermost to the outermost.
    app.add_middleware(BodyLimits, admission=engine.admission)
    app.add_middleware(LoadShedding, admission=engine.admission)
    app.add_middleware(Access, keys=app.state.keys, origins=origins)
    app.add_middleware(ErrorReplies)
    app.add_middleware(RequestLog, metrics=engine.metrics, routes=SYNTHESIS_ROUTES)
    app.add_middleware(RequestId)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["*"],
        )
    return app
