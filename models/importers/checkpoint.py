"""A file of weights as an importer sees it, with the files beside it and the user's hints."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from melserve.models.audio.mel import MelConvention
from melserve.models.errors import VoiceError
from melserve.models.importers.files.documents import read_document
from melserve.models.importers.files.tensors import read_tensors
from melserve.models.importers.hints import Hints
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.importers.weights import Weights

logger = logging.getLogger(__name__)

_WRAPPERS = ("state_dict", "model", "generator", "main_params")
_PARALLEL_PREFIXES = ("module.1.", "module.", "_orig_mod.")


def _state_dict(content: Mapping[str, Any]) -> dict[str, Tensor]:
    for key in _WRAPPERS:
        if isinstance(content.get(key), dict):
            return _state_dict(content[key])
    tensors = {name: value for name, value in content.items() if isinstance(value, Tensor)}
    for prefix in _PARALLEL_PREFIXES:
        if all(name.startswith(prefix) for name in tensors):
            tensors = {name.removeprefix(prefix): value for name, value in tensors.items()}
    return tensors


class Checkpoint:
    def __init__(self, path: Path, hints: Hints, hint_prefix: str = "") -> None:
        self.path, self._hints, self._hint_prefix = path, hints, hint_prefix
        self._unread_hints = set(hints)
        content = read_tensors(path)
        self.content = ToolkitConfig(content if isinstance(content, dict) else {}, str(path))
        self.weights = Weights(_state_dict(self.content.values), str(path))

    def note(self, message: str) -> None:
        logger.warning("%s: %s", self.path.name, message)

    def hint(self, key: str, default: Any = None) -> Any:
        self._unread_hints.discard(key)
        return self._hints.get(key, default)

    def assume(self, key: str, value: Any, reason: str = "") -> Any:
        """The hint, or else the value, which is logged."""
        if key not in self._hints:
            self.note(f"assuming {key}={value}{reason}; a hint can say otherwise")
        return self.hint(key, value)

    def beside(self, *names: str, hint: str | None = None) -> Path | None:
        """The file that the hint names, or the first of these that lies by the weights."""
        if hint and (given := self.hint(hint)):
            return Path(given).expanduser()
        paths = (self.path.parent / name for name in names)
        return next((path for path in paths if path.is_file()), None)

    def settings(self, *names: str, hint: str | None = "config") -> ToolkitConfig:
        """Empty where there is no such file."""
        path = self.beside(*names, hint=hint)
        return ToolkitConfig(read_document(path) if path else {}, str(path))

    def needed_settings(self, *names: str, why: str) -> ToolkitConfig:
        if not (settings := self.settings(*names)):
            raise self.missing(names[0], why, "config")
        return settings

    def needed(self, *names: str, why: str, hint: str) -> Path:
        if not (path := self.beside(*names, hint=hint)):
            raise self.missing(names[0], why, hint)
        return path

    def missing(self, name: str, why: str, hint: str) -> VoiceError:
        return VoiceError(
            f"{self.path} needs its {name}, {why}; put it beside the file, or name it with the "
            f"hint {self._hint_prefix}{hint}=PATH"
        )

    def mel(self, usual: MelConvention, bands: int, **stated: Any) -> MelConvention:
        """The toolkit's usual convention, changed by what its config states and by the hints."""
        fields = usual.model_dump() | stated | {"bands": bands}
        hinted = {name: self.hint(f"mel.{name}") for name in fields if f"mel.{name}" in self._hints}
        fields |= hinted
        shown = ("sample_rate", "fft_size", "hop", "window", "min_hz", "max_hz")
        if guessed := [f"{name}={fields[name]:g}" for name in shown if name not in stated | hinted]:
            self.note(
                f"assuming a mel with {', '.join(guessed)}; the hints "
                f"{self._hint_prefix}mel.* can say otherwise"
            )
        fields["max_hz"] = fields["max_hz"] or fields["sample_rate"] / 2
        return MelConvention.model_validate(fields)

    def finish(self) -> None:
        self.weights.check_all_used()
        for key in sorted(self._unread_hints):
            self.note(f"the hint {self._hint_prefix}{key} does not apply to it, and is ignored")
