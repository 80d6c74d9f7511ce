"""The OpenAPI document of routes that read their own bodies and queries."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel
from starlette.responses import Response

from melserve.service.api.schemas import SYNTHESIS_ERRORS
from melserve.service.encoding import MEDIA_TYPES

KEY_SCHEME = {"key": {"type": "http", "scheme": "bearer", "description": "If the server has keys."}}
TEXT, BINARY = {"type": "string"}, {"type": "string", "format": "binary"}


def schema_of(kind: type[BaseModel]) -> dict[str, Any]:
    """With the schemas that it refers to written out in place."""
    schema = kind.model_json_schema()
    definitions = schema.pop("$defs", {})

    def expanded(part: Any) -> Any:
        if isinstance(part, list):
            return [expanded(item) for item in part]
        if not isinstance(part, dict):
            return part
        named = definitions.get(part.get("$ref", "").rpartition("/")[2], {})
        return {key: expanded(value) for key, value in (named | part).items() if key != "$ref"}

    return dict(expanded(schema))


def query_of(kind: type[BaseModel]) -> list[dict[str, Any]]:
    """Its scalar fields."""
    parameters = []
    for name, field in schema_of(kind)["properties"].items():
        own = field.get("anyOf", [field])[0]
        if own["type"] not in ("array", "object"):
            about = {"name": name, "in": "query", "description": field.get("description", "")}
            parameters.append(about | {"schema": own, "required": name == "text"})
    return sorted(parameters, key=lambda parameter: not parameter["required"])


def speech_route(
    bodies: dict[str, Any],
    query: Iterable[dict[str, Any]] = (),
    other_types: Iterable[str] = (),
    **success: Any,
) -> dict[str, Any]:
    """The options of such a route's decorator. `bodies` has a schema for each media type."""
    extra: dict[str, Any] = {"parameters": list(query), "security": [{}, {"key": []}]}
    if bodies:
        content = {kind: {"schema": schema} for kind, schema in bodies.items()}
        extra["requestBody"] = {"required": True, "content": content}
    types: dict[str, Any] = {kind: {} for kind in (*MEDIA_TYPES.values(), *other_types)}
    responses = {200: {"content": types, **success}, **SYNTHESIS_ERRORS}
    return {"response_class": Response, "responses": responses, "openapi_extra": extra}
