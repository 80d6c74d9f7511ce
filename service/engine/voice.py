"""A voice that is ready to serve. It never changes, so a reload cannot touch a running request."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel, Field

from melserve.models.audio.mel import MelConvention
from melserve.models.stages import Stage
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.markup.elements import WantedVoice
from melserve.models.voice import SpeakerTraits, VoiceConfig
from melserve.service.engine.backends.eager import Compiled
from melserve.service.engine.cost import Cost
from melserve.service.engine.runners.base import VoiceStages


class VoiceInfo(BaseModel):
    """What callers may know of a voice."""

    name: str
    network: str
    vocoder: str
    language: str
    sample_rate: int
    mel_convention: MelConvention
    speakers: list[str]
    symbols: list[str] = Field(description="Those that `phonemes` may hold.")
    speaker_traits: dict[str, SpeakerTraits] = Field(
        description="Of the speakers whose traits are known."
    )
    controls: list[str]
    weights_hash: str = Field(description="SHA-256 over the network's and the vocoder's weights.")


@dataclass(frozen=True, eq=False)
class ServedVoice:
    name: str
    weights_hash: str
    front_end: FrontEnd
    stages: VoiceStages
    compiled: Mapping[Stage, Compiled]
    costs: Mapping[Stage, Cost]
    frame_costs: Mapping[Stage, float]  # each stage's seconds for a frame of speech

    @property
    def config(self) -> VoiceConfig:
        return self.stages.config

    @property
    def has_gate(self) -> bool:
        return self.config.network.kind == "tacotron2" and self.config.network.has_gate

    def fixed_factors(self, audio: bool) -> list[str]:
        """Those of `Prosody` that the voice cannot apply to its audio, or to its mel."""
        network = self.config.network
        shifts_pitch = network.kind == "fastspeech2" and network.pitch.takes_factor
        fixed = {
            "pitch": not (shifts_pitch or (audio and self.stages.vocode.vocoder.shifts_pitch)),
            "energy": not audio and self.config.mel.normalised,  # its scale is unknown
        }
        return [name for name, is_fixed in fixed.items() if is_fixed]

    def find_speaker(self, own: int, wanted: WantedVoice) -> str | None:
        """For SSML's `voice`. The request's own speaker goes ahead of others who fit as well."""
        speakers = self.config.speakers
        if wanted.name:
            named = {self.name: speakers[own]} | {name: name for name in speakers}
            if wanted.name in named or not wanted.gender:
                return named.get(wanted.name)
        is_any_accent = wanted.language == self.config.text.language
        accent = None if is_any_accent else wanted.language
        own_first = self.config.model_copy(update={"speakers": (speakers[own], *speakers)})
        return own_first.speaker_with(wanted.gender, accent)

    @property
    def controls(self) -> list[str]:
        optional = {
            "pitch": "pitch" not in self.fixed_factors(audio=True),
            "stop_threshold": self.has_gate,
            "guard": self.config.network.kind == "tacotron2",
        }
        offered = [name for name, applies in optional.items() if applies]
        return ["speed", "energy", "seed", "max_decoder_steps", *offered]

    @property
    def info(self) -> VoiceInfo:
        return VoiceInfo(
            name=self.name,
            network=self.config.network.kind,
            vocoder=type(self.stages.vocode.vocoder).__name__,
            language=self.config.text.language,
            sample_rate=self.config.mel.sample_rate,
            mel_convention=self.config.mel,
            speakers=list(self.config.speakers),
            symbols=list(self.config.text.symbols),
            speaker_traits=self.config.speaker_traits,
            controls=self.controls,
            weights_hash=self.weights_hash,
        )
