"""Logs each request for speech. The engine counts those that reach it, and this the others."""

import logging
import time
from collections.abc import Collection

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from melserve.service.errors import outcome_of
from melserve.service.metrics import Metrics

logger = logging.getLogger("melserve.request")


def log_fault(request_id: str, error: Exception) -> None:
    """Only the server's own, which its caller is told no more of."""
    if outcome_of(error) == "error":
        logger.error("request failed", exc_info=error, extra={"fields": {"request_id": request_id}})


def log_request(
    request_id: str, route: str, status: int | None, outcome: str, began: float
) -> None:
    if outcome != "rejected":  # under overload the log would take the time that is lacking
        fields = {"request_id": request_id, "route": route, "status": status, "outcome": outcome}
        milliseconds = round(1000 * (time.monotonic() - began))
        logger.info("request", extra={"fields": fields | {"milliseconds": milliseconds}})


class RequestLog:
    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Collection[str]) -> None:
        self._app, self._metrics, self._routes = app, metrics, routes
        for route in routes:
            metrics.add_route(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (route := scope.get("path", "")) not in self._routes:
            await self._app(scope, receive, send)
            return
        began, status = time.monotonic(), None

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await self._app(scope, receive, note_status)
        error = scope.get("melserve.error")
        if scope["type"] == "websocket" and not error:
            return  # each of its turns has been logged
        outcome = outcome_of(error) if error or status in (200, 206) else "invalid"
        if "melserve.counted" not in scope:
            self._metrics.count_request(route, outcome)
        log_request(scope["melserve.id"], route, status, outcome, began)
