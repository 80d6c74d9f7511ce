"""From a request's body and query to its fields."""

import json
from email import policy
from email.message import EmailMessage
from typing import Any

from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.requests import Request

from melserve.models.errors import InputError
from melserve.service.request import validated

KEY_PARAMETERS = ("api_key", "access_token")


def media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def json_object(content: bytes | str) -> dict[str, Any]:
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "it cannot be decoded"
        raise InputError(f"this is not valid JSON: {cause}", "body") from None
    if not isinstance(fields, dict):
        raise InputError("send a JSON object", "body")
    return fields


async def json_body(request: Request) -> dict[str, Any]:
    """Whatever its type says, since curl and others call anything a form."""
    try:
        return json_object(await request.body())
    except InputError as error:
        if media_type(request.headers) == "application/json":
            raise
        raise InputError(
            f"{error}; the Content-Type of a bare text is text/plain", "body"
        ) from None


async def text_body(request: Request) -> str:
    (header := EmailMessage(policy.default))["content-type"] = request.headers["content-type"][:200]
    charset = header.get_content_charset("utf-8")
    try:
        if charset in ("punycode", "idna"):  # codecs of Python's that take quadratic time
            raise LookupError
        text = (await request.body()).decode(charset)
        return text.encode().decode("utf-8-sig")
    except (LookupError, ValueError):
        raise InputError(
            f"the body is not text in {charset[:40]!r}; send UTF-8, or name its charset in "
            "Content-Type"
        ) from None


def from_query[Model: BaseModel](kind: type[Model], request: Request, **others: str) -> Model:
    fields: dict[str, Any] = dict(request.query_params)
    if "include" in fields:
        fields["include"] = ",".join(request.query_params.getlist("include")).split(",")
    for name in KEY_PARAMETERS:
        fields.pop(name, None)
    for name in fields.keys() & others.keys():
        raise InputError(f"{name} is in the body; leave it out of the query", name)
    return validated(kind, fields | others, strict=False)
