"""Turns an error into its reply, or drops the connection where it is too late for one."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from melserve.service.api.connection import drop_connection
from melserve.service.api.errors import error_response
from melserve.service.api.middleware.log import log_fault
from melserve.service.errors import outcome_of


class ErrorReplies:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_started = False

        async def note_start(message: Message) -> None:
            nonlocal has_started
            has_started = True
            await send(message)

        try:
            await self._app(scope, receive, note_start)
        except Exception as error:
            scope["melserve.error"], outcome = error, outcome_of(error)
            log_fault(scope["melserve.id"], error)
            # Its frames hold the reply, which would otherwise wait for the garbage collector.
            error.__traceback__ = error.__context__ = None
            if has_started or outcome in ("cancelled", "stalled"):
                await drop_connection(scope)  # so that a cut reply cannot pass for a complete one
            else:
                await error_response(error)(scope, receive, send)
