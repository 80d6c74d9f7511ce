"""A voice: its config, its acoustic network and its vocoder, in memory and as a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from melserve.models.audio.mel import MelConvention
from melserve.models.audio.mel import MelScale as MelScale
from melserve.models.config import Config
from melserve.models.errors import VoiceError
from melserve.models.fastspeech2.config import FastSpeech2Config
from melserve.models.fastspeech2.network import FastSpeech2
from melserve.models.storage import (
    CONFIG_FILE,
    HAS_VOCODER_FIELD,
    read_config,
    read_fields,
    read_weights,
    write_folder,
)
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.tacotron2.network import Tacotron2
from melserve.models.text.tokens import TextConfig
from melserve.models.vocoders.base import Vocoder
from melserve.models.vocoders.stored import read_vocoder, write_vocoder

VOCODER_FOLDER = "vocoder"


Gender = Literal["female", "male"]


class SpeakerTraits(Config):
    gender: Gender | None = None
    accent: str | None = Field(default=None, description="A language tag, such as en-GB.")


class VoiceConfig(Config):
    network: Tacotron2Config | FastSpeech2Config = Field(discriminator="kind")
    text: TextConfig
    mel: MelConvention = MelConvention()
    mel_scale: MelScale = MelScale()
    speakers: tuple[str, ...] = ("default",)
    speaker_traits: dict[str, SpeakerTraits] = Field(default_factory=dict)
    # The semitones by which a FastSpeech2 ends a yes-or-no question above its usual pitch.
    question_rise: float = Field(default=0, ge=0, le=12)
    # The share by which a FastSpeech2's formants are deepened.
    formant_emphasis: float = Field(default=0, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not {len(self.mel_scale.mean), len(self.mel_scale.std)} <= {1, self.mel.bands}:
            raise ValueError(f"mel_scale must have one value, or {self.mel.bands}")
        if unknown := self.speaker_traits.keys() - set(self.speakers):
            raise ValueError(
                f"speaker_traits names {min(unknown)!r}, who is not among the speakers"
            )
        return self

    def speaker_with(self, gender: str | None = None, accent: str | None = None) -> str | None:
        """The first speaker who is known to have each trait that is given."""
        for name in self.speakers:
            own = self.speaker_traits.get(name, SpeakerTraits())
            has_accent = not accent or (own.accent or "").lower() == accent.lower().replace(
                "_", "-"
            )
            if has_accent and gender in (None, own.gender):
                return name
        return None


@dataclass
class Voice:
    config: VoiceConfig
    network: Tacotron2 | FastSpeech2
    vocoder: Vocoder | None
    # True if it was read without a vocoder, from format version 1, which does not record one.
    may_lack_vocoder: bool = False


def build_network(config: VoiceConfig) -> Tacotron2 | FastSpeech2:
    symbols, bands = len(config.text.symbols), config.mel.bands
    if isinstance(config.network, Tacotron2Config):
        return Tacotron2(config.network, symbols, bands, len(config.speakers))
    return FastSpeech2(config.network, symbols, bands, len(config.speakers))


def read_voice(folder: Path) -> Voice:
    config = read_config(folder, VoiceConfig)
    network = build_network(config)
    read_weights(folder, network)
    if (folder / VOCODER_FOLDER).exists():
        return Voice(config, network, read_vocoder(folder / VOCODER_FOLDER))
    has_vocoder = read_fields(folder).get(HAS_VOCODER_FIELD)
    if has_vocoder:
        raise VoiceError(
            f"the voice {folder} lacks its {VOCODER_FOLDER}/ directory; restore it, or set "
            f'"{HAS_VOCODER_FIELD}" to false in {CONFIG_FILE} to use another vocoder'
        )
    return Voice(config, network, None, may_lack_vocoder=has_vocoder is None)


def write_voice(folder: Path, voice: Voice, half: bool = False) -> None:
    if voice.vocoder is not None:
        write_vocoder(folder / VOCODER_FOLDER, voice.vocoder, half)
    write_folder(folder, voice.config, voice.network, half, voice.vocoder is not None)
