"""What `--config` sets: the sizes of a new network, and how any network is trained."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, ValidationError

from melserve.models.audio.mel import MelConvention
from melserve.models.config import Config
from melserve.models.errors import TrainingError
from melserve.models.text_files import read_text_file
from melserve.models.training.losses.fastspeech2 import PaddingRule
from melserve.models.validation import format_validation_error

Fields = dict[str, Any]
SHAPES = ("network", "mel")  # the sections that only a new network can take


class LossSettings(Config):
    """Each term's weight, but for `padding` and `stop_step`."""

    # FastSpeech2.
    mel: NonNegativeFloat = 1.0
    duration: NonNegativeFloat = 0.3
    pitch: NonNegativeFloat = 0.1
    energy: NonNegativeFloat = 0.1
    padding: PaddingRule = "masked"
    # Tacotron2.
    before_postnet: NonNegativeFloat = 1.0
    after_postnet: NonNegativeFloat = 1.0
    absolute: NonNegativeFloat = 1.0
    stop: NonNegativeFloat = 1.0
    stop_step: NonNegativeFloat = 5.0  # of a row's last step within `stop`
    attention: NonNegativeFloat = 0.1
    # The vocoder.
    vocoder_mel: NonNegativeFloat = 2.0
    vocoder_spectrum: NonNegativeFloat = 1.0
    vocoder_pitch: NonNegativeFloat = 0.2
    vocoder_adversarial: NonNegativeFloat = 0.3
    vocoder_features: NonNegativeFloat = 0.4
    vocoder_critic: NonNegativeFloat = 1.0


class Hyperparameters(Config):
    """`default_settings` changes some of these to suit the run."""

    rate: float = Field(default=2e-3, gt=0, le=1)
    warm_up_steps: PositiveInt = 50
    decay_share: float = Field(default=0.6, gt=0, le=1)
    weight_decay: NonNegativeFloat = 0.03
    batch_frames: PositiveInt = 3000  # with padding, over all processes; likewise the crops
    crops: PositiveInt = 12
    crop_frames: int = Field(default=48, ge=16, le=1000)
    adapt_vocoder: bool = False
    adversarial: bool = True
    mixed_precision: bool = True
    dropout: bool = True
    freeze_batch_norm: bool = False
    validation_clips: NonNegativeInt = 64  # at most; and at most one clip in 25
    save_seconds: NonNegativeFloat = 120
    loss: LossSettings = LossSettings()


def default_settings(model: str, fine_tuning: bool, gpu: bool, processes: int) -> Hyperparameters:
    frames = 6000 if model == "tacotron2" else 3000
    return Hyperparameters(
        rate=7e-4 if fine_tuning else 2e-3,
        batch_frames=frames * processes * (4 if gpu else 1),
        crops=12 * processes * (8 if gpu else 1),
    )


def _merged(base: Fields, changes: Fields) -> Fields:
    return base | {
        key: _merged(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }


def changed[ConfigType: Config](base: ConfigType, changes: Fields, section: str = "") -> ConfigType:
    try:
        return base.model_validate(_merged(base.model_dump(), changes))
    except ValidationError as error:
        raise TrainingError(f"--config: {section}{format_validation_error(error)}") from error


def check_sizes(fields: Fields, place: str = "network") -> None:
    """What a network's own config leaves open, since no checkpoint would get it wrong."""
    for name, value in fields.items():
        if isinstance(value, dict):
            check_sizes(value, f"{place}.{name}")
        for size in value if isinstance(value, tuple) else [value]:
            if type(size) is int and not 1 <= size <= 65536:
                need = "from 1 to 65536"
            elif "kernel" in name and size % 2 == 0:
                need = "odd"
            elif name.endswith(("dropout", "zoneout")) and not 0 <= size < 1:
                need = "at least 0 and below 1"
            elif name == "memory_width" and size % 2:
                need = "even"
            elif name in ("encoder", "decoder") and fields["width"] % (2 * size["heads"]):
                name, need = "width", f"a multiple of twice the {name}'s heads"
            else:
                continue
            raise TrainingError(f"--config: {place}.{name} must be {need}")


def shaped[ConfigType: Config](
    preset: ConfigType, shapes: Fields
) -> tuple[ConfigType, MelConvention]:
    """A new network's config and its mel."""
    network = changed(preset, shapes.get("network", {}), "network.")
    check_sizes(network.model_dump())
    return network, changed(MelConvention(), shapes.get("mel", {}), "mel.")


class _UniqueKeyLoader(yaml.SafeLoader):
    """Rejects a duplicate key, of which PyYAML would keep only the last value."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = set()
        for key, _ in node.value:
            if str(key.value) in keys:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
            keys.add(str(key.value))
        return node


def read_config_file(path: Path | None) -> tuple[Fields, Fields]:
    """The changes to `Hyperparameters`, and those to the network and the mel."""
    try:
        fields = (yaml.load(read_text_file(path), _UniqueKeyLoader) if path else None) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise TrainingError(f"cannot read {path} as YAML or JSON: {error}") from error
    if not isinstance(fields, dict):
        raise TrainingError(f"{path} must hold 'name: value' lines")
    shapes = {name: section for name in SHAPES if (section := fields.pop(name, None))}
    if not all(isinstance(section, dict) for section in shapes.values()):
        raise TrainingError(f"{path}: network and mel must hold 'name: value' lines")
    changed(Hyperparameters(), fields)
    return fields, shapes
