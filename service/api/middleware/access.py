"""Keeps out callers without a key, and the pages of other sites."""

import hmac
from collections.abc import Collection

from starlette.datastructures import Headers, QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from melserve.service.api.bodies import KEY_PARAMETERS, media_type
from melserve.service.errors import CrossSiteError, UnauthorizedError


class ApiKeys:
    """A server that starts with keys always requires one, even if a reload revokes them all."""

    def __init__(self, valid: Collection[str] = ()) -> None:
        self.valid = valid
        self.is_required = bool(valid)

    def check(self, scope: Scope) -> None:
        if not self.is_required:
            return
        if not (offered := _offered_key(scope)):
            raise UnauthorizedError("this server needs an API key; send Authorization: Bearer KEY")
        if not sum(hmac.compare_digest(offered, key.encode()) for key in self.valid):
            raise UnauthorizedError("the API key is not valid")


def does_work(scope: Scope) -> bool:
    """It goes by the kind of request, so that a new route is covered from the start."""
    is_speech = scope.get("method") == "GET" and scope["path"].endswith("/synthesize")
    return is_speech or scope["type"] == "websocket" or scope.get("method") == "POST"


def _offered_key(scope: Scope) -> bytes:
    headers = Headers(scope=scope)
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if key := token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key"):
        return key.encode("latin-1")
    query = QueryParams(scope["query_string"])  # a player or a browser's socket can set no header
    return next((query[name] for name in KEY_PARAMETERS if name in query), "").encode()


def _other_site(headers: Headers) -> str | None:
    """The origin of the page that sent it, if that is not this server; empty if it is not told."""
    origin = headers.get("origin") or "/".join(headers.get("referer", "").split("/")[:3])
    if site := headers.get("sec-fetch-site"):
        return None if site in ("same-origin", "none") else origin
    return origin if origin and origin.partition("://")[2] != headers.get("host") else None


class Access:
    def __init__(self, app: ASGIApp, keys: ApiKeys, origins: Collection[str] = ()) -> None:
        self._app, self._keys, self._origins = app, keys, origins

    def _check(self, scope: Scope, headers: Headers) -> None:
        if self._keys.is_required:
            self._keys.check(scope)
        # A browser asks ahead of a POST of JSON, and is told no. It sends the others unasked.
        elif scope.get("method") != "POST" or media_type(headers) != "application/json":
            origin = _other_site(headers)
            if origin is not None and not {origin, "*"} & {*self._origins}:
                raise CrossSiteError(
                    "a page of another site sent this; name its origin with --allow-origin"
                )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if does_work(scope):
            self._check(scope, Headers(scope=scope))
        await self._app(scope, receive, send)
