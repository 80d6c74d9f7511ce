"""The one table from error to status, and the one shape of an error reply."""

import json
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from melserve.models.errors import InputError
from melserve.service import errors

RETRY_SECONDS = 1
# The first row that fits counts: status, type, code.
TABLE: list[tuple[type[Exception], int, str, str]] = [
    (errors.NotFoundError, 404, "invalid_request_error", "not_found"),
    (InputError, 422, "invalid_request_error", "invalid_value"),
    (errors.CrossSiteError, 403, "permission_error", "cross_site"),
    (errors.UnauthorizedError, 401, "authentication_error", "invalid_api_key"),
    (errors.TooLargeError, 413, "invalid_request_error", "too_large"),
    (errors.UnavailableError, 503, "server_error", "unavailable"),
    (errors.StalledError, 503, "server_error", "stalled"),
    (errors.DeadlineError, 504, "server_error", "deadline_exceeded"),
]


class Failure(NamedTuple):
    status: int
    message: str
    type: str
    param: str | None
    code: str


def classify(error: Exception) -> Failure:
    if isinstance(error, HTTPException):
        code = {404: "not_found", 405: "method_not_allowed"}.get(error.status_code, "bad_request")
        message = f"{error.detail}; /docs lists the routes and their fields"
        return Failure(error.status_code, message, "invalid_request_error", None, code)
    for kind, status, family, code in TABLE:
        if isinstance(error, kind):
            param = getattr(error, "param", None)
            return Failure(status, str(error), family, param, getattr(error, "code", code))
    message = "synthesis failed; the server's log has the cause under this X-Request-Id"
    return Failure(500, message, "server_error", None, "internal_error")


def error_response(error: Exception) -> Response:
    status, *fields = failure = classify(error)
    headers = dict(getattr(error, "headers", None) or {})
    if status == 503:
        headers["Retry-After"] = str(RETRY_SECONDS)
    elif status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = json.dumps({"error": dict(zip(failure._fields[1:], fields, strict=True))})
    return Response(body, status, headers, "application/json")
