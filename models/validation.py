"""Format pydantic's validation errors for users."""

from typing import NamedTuple

from pydantic import ValidationError

MAX_NAME_LENGTH = 80
_PRIVATE_KEY_FIELDS = ("lexicon",)  # the keys of these mappings are request text


class FieldError(NamedTuple):
    path: str  # such as phonemes[3].start; empty if the error concerns the entire value
    reason: str

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.path else self.reason


def _is_field_name(component: str) -> bool:
    """Return False for the label that pydantic adds to a location for a union's member type."""
    return component.isidentifier() and component.islower() and component != "str"


def format_validation_error(error: ValidationError) -> FieldError:
    """Describe the first invalid field. The result omits its value, which may be private."""
    details = error.errors(include_url=False, include_input=False)
    # Each member type of a union reports an error. Choose the one with the longest location.
    detail = max(
        (item for item in details if item["loc"][:1] == details[0]["loc"][:1]),
        key=lambda item: (len(item["loc"]), not item["type"].endswith("_type")),
    )
    is_unknown = detail["type"] == "extra_forbidden"
    field, *components = detail["loc"] or ("",)
    path = str(field)[:MAX_NAME_LENGTH]
    if field not in _PRIVATE_KEY_FIELDS:
        for depth, component in enumerate(components, 1):
            if isinstance(component, int):
                path += f"[{component}]"
            elif _is_field_name(component) or (is_unknown and depth == len(components)):
                path += f".{component[:MAX_NAME_LENGTH]}"
    reason = "unknown field" if is_unknown else detail["msg"].removeprefix("Value error, ")
    return FieldError(path, reason)
