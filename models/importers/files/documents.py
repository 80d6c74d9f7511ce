"""Reading JSON and YAML as plain data. A tag is ignored, never obeyed."""

import io
import json
import re
from pathlib import Path
from typing import Any

import yaml

from melserve.models.errors import TextFileError, VoiceError
from melserve.models.importers.files.formats import read_start
from melserve.models.text_files import iter_text_blocks

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 50_000  # with every alias written out

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*"?)|//[^\n]*')


class _Loader(yaml.SafeLoader):
    """Counts as it composes, which is ahead of anything that could expand an alias."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        is_alias, before = self.check_event(yaml.AliasEvent), self._values
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias with no size yet lies within what it names.
        self._values += self._sizes.get(id(node), MAX_VALUES + 1) if is_alias else 1
        self._sizes.setdefault(id(node), self._values - before)
        if self._values > MAX_VALUES:
            raise ValueError(f"it holds more than {MAX_VALUES} values")
        return node


def _untagged(loader: _Loader, _tag: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    return node.value


yaml.add_multi_constructor("", _untagged, Loader=_Loader)


def _parse(text: str, is_json: bool) -> Any:
    if is_json:  # Coqui's older configs have comments
        return json.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", text))
    return yaml.load(text, _Loader)


def read_text(path: Path) -> str:
    content = read_start(path, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise VoiceError(f"{path} is larger than {MAX_BYTES // 2**20} MiB, the limit for a config")
    try:
        return "".join(iter_text_blocks(io.BytesIO(content), path))
    except TextFileError as error:
        raise VoiceError(str(error)) from error


def read_document(path: Path) -> dict[str, Any]:
    try:
        document = _parse(read_text(path), path.suffix == ".json")
    except (yaml.YAMLError, AttributeError, LookupError, RecursionError, ValueError) as error:
        raise VoiceError(f"cannot read {path}: {' '.join(str(error).split())[:300]}") from error
    if not isinstance(document, dict):
        raise VoiceError(f"{path} is not a config: it holds no keys")
    return document
