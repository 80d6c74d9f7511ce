"""Asks the engine for room before a body is read or parsed, so that a flood costs little."""

from starlette.types import ASGIApp, Receive, Scope, Send

from melserve.service.api.middleware.access import does_work
from melserve.service.engine.admission import Admission


class LoadShedding:
    def __init__(self, app: ASGIApp, admission: Admission) -> None:
        self._app, self._admission = app, admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if does_work(scope):
            self._admission.check_room()
        await self._app(scope, receive, send)
