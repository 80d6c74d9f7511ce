"""Another toolkit's config."""

import reprlib
from collections.abc import Mapping
from typing import Any

from melserve.models.errors import VoiceError

_REQUIRED: Any = object()


class ToolkitConfig:
    """Keys are dotted paths. A null counts as absent."""

    def __init__(self, values: Mapping[str, Any], origin: str, prefix: str = "") -> None:
        self.values, self._origin, self._prefix = values, origin, prefix

    def __bool__(self) -> bool:
        return bool(self.values)

    def __contains__(self, key: str) -> bool:
        return self.get(key, None) is not None

    def get(self, key: str, default: Any = _REQUIRED) -> Any:
        value: Any = self.values
        for part in key.split("."):
            value = value.get(part) if isinstance(value, Mapping) else None
        if value is None and default is _REQUIRED:
            raise VoiceError(f"{self._origin} lacks {self._prefix}{key}")
        return default if value is None else value

    def section(self, key: str) -> "ToolkitConfig":
        return ToolkitConfig(dict(self.get(key, {})), self._origin, f"{self._prefix}{key}.")

    def overlaid(self, values: Mapping[str, Any]) -> "ToolkitConfig":
        return ToolkitConfig({**self.values, **values}, self._origin, self._prefix)

    def pick(self, **keys: str) -> dict[str, Any]:
        """Our name for each of their keys that is present, with its value."""
        return {ours: self.get(theirs) for ours, theirs in keys.items() if theirs in self}

    def choice(self, key: str, *supported: Any) -> Any:
        """The first of the supported values is the toolkit's default."""
        value = self.get(key, supported[0])
        if value not in supported:
            raise VoiceError(
                f"{self._origin} has {self._prefix}{key}: {reprlib.repr(value)}, which is not "
                f"supported (supported: {', '.join(map(repr, supported))})"
            )
        return value

    def require(self, **defaults: Any) -> None:
        """Refuses the variants that these keys switch on."""
        for key, default in defaults.items():
            self.choice(key, default)
