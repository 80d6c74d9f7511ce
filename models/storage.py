"""A stored network is a folder: a JSON config and safetensors weights. Nothing in it is code."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from melserve.models.atomic_files import replacing
from melserve.models.config import Config
from melserve.models.errors import VoiceError
from melserve.models.validation import format_validation_error

# Version 2 adds HAS_VOCODER_FIELD to a voice's config.
FORMAT_VERSION = 2
HAS_VOCODER_FIELD = "has_vocoder"
CONFIG_FILE, WEIGHTS_FILE = "config.json", "weights.safetensors"


def write_folder(
    folder: Path,
    config: Config,
    network: nn.Module,
    half: bool = False,
    has_vocoder: bool | None = None,
) -> None:
    """Learned weights are stored in fp16 with `half`, and wherever that loses nothing."""
    halved = {
        name
        for name, weight in network.named_parameters()
        if half or weight.half().float().equal(weight)
    }
    weights = {
        name: (weight.half() if name in halved else weight).cpu().contiguous()
        for name, weight in network.state_dict().items()
    }
    with replacing(folder / WEIGHTS_FILE) as draft:
        draft.write_bytes(save(weights))
    fields: dict[str, Any] = {"format_version": FORMAT_VERSION}
    if has_vocoder is not None:
        fields[HAS_VOCODER_FIELD] = has_vocoder
    fields |= config.model_dump(mode="json")
    with replacing(folder / CONFIG_FILE) as draft:
        draft.write_text(json.dumps(fields, indent=1) + "\n", "utf-8")


def is_stored_folder(path: Path) -> bool:
    return (path / CONFIG_FILE).is_file() and (path / WEIGHTS_FILE).is_file()


def read_fields(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG_FILE
    try:
        fields = dict(json.loads(path.read_bytes()))
    except (OSError, RecursionError, TypeError, ValueError) as error:
        raise VoiceError(f"cannot read {path}: {error}") from error
    if (version := fields.pop("format_version", None)) not in range(1, FORMAT_VERSION + 1):
        raise VoiceError(
            f"{path} has format version {version}, and this melserve reads 1 to "
            f"{FORMAT_VERSION}; upgrade melserve"
        )
    return fields


def read_config[ConfigType: Config](folder: Path, kind: type[ConfigType]) -> ConfigType:
    fields = read_fields(folder)
    fields.pop(HAS_VOCODER_FIELD, None)  # it describes the directory, not the network
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        path, what = folder / CONFIG_FILE, kind.__name__.removesuffix("Config").lower()
        cause = format_validation_error(error)
        raise VoiceError(f"{path} is not a {what}'s config: {cause}") from error


def read_weights(folder: Path, network: nn.Module) -> None:
    path = folder / WEIGHTS_FILE
    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise VoiceError(f"cannot load {path}: {error}") from error
    network.eval()
