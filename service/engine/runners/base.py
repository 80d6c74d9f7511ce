"""A runner makes one piece's mel. It computes nothing itself: it yields calls of stages, and is
sent each one's outputs. So its code reads as for one piece, and a worker batches the calls."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melserve.models.stages import Stage
from melserve.models.text.words import Piece
from melserve.models.vocoders.stages import Vocode
from melserve.models.voice import VoiceConfig
from melserve.service.engine.chunk import Floats, StopReason
from melserve.service.engine.controls import Controls
from melserve.service.engine.windows import Frames

Array = NDArray[Any]
SPEED, PITCH, ENERGY = range(3)  # the rows of a runner's `changes`

# The default limit is far beyond any speech, which takes about 0.075 s a token.
LIMIT_SECONDS, LIMIT_SECONDS_A_TOKEN = 3.0, 0.3


class Call(NamedTuple):
    """One row of a stage's inputs. Its outputs may come back padded."""

    stage: Stage
    inputs: Sequence[Any]  # arrays and numbers
    size: int  # the tokens, frames or steps that its cost grows with


Calls = Generator[Call, Sequence[Array], None]


@dataclass(frozen=True)
class VoiceStages:
    config: VoiceConfig
    speakers: Floats  # [speakers, width]: what each adds to the encoder's output
    network: Sequence[Stage]  # in the order in which a piece meets them
    vocode: Vocode


class Runner(ABC):
    stop_reason: StopReason | None = None  # set once `mel` is whole

    def __init__(self, stages: VoiceStages, piece: Piece, controls: Controls) -> None:
        self.stages, self.piece, self.controls = stages, piece, controls
        self.prosody = controls.prosody_of(piece)
        self.vocoder_pitch = self.prosody.pitch  # the factor that the network leaves to it
        self.changes = controls.changes_in(piece)  # of its pitch, likewise
        self.mel = Frames(stages.config.mel.bands)
        self.token_ends: NDArray[np.float64] = np.zeros(0)  # in frames, as far as they are known
        self.limit_seconds = LIMIT_SECONDS + LIMIT_SECONDS_A_TOKEN * len(piece.tokens)

    def encoder_call(self, *factors: float) -> Call:
        tokens, name = self.piece.tokens, self.piece.speaker
        speaker = self.controls.speaker if name is None else self.stages.config.speakers.index(name)
        inputs = (np.array(tokens), len(tokens), self.stages.speakers[speaker], *factors)
        return Call(self.stages.network[0], inputs, len(tokens))

    def tokens_at(self, start: int, stop: int) -> Array:
        """The token that each of those frames belongs to."""
        return self.token_ends.searchsorted(np.arange(start, stop), "right")

    def changes_at(self, factor: int, start: int, stop: int) -> Array:
        """That row of `changes`, for each of those frames."""
        if self.changes is None:
            return np.ones(stop - start)
        return np.asarray(self.changes[factor].take(self.tokens_at(start, stop), mode="clip"))

    def heard_at(self, steps: Array) -> Array:
        """The frame of `mel` at which each of those decoder steps begins."""
        return steps

    @abstractmethod
    def encode(self) -> Calls: ...

    @abstractmethod
    def extend_mel(self, frames: int) -> Calls:
        """Makes `mel` longer: about that long in all, unless it ends first."""

    @abstractmethod
    def take_trace(self, start: int, stop: int) -> tuple[Floats, Floats | None]:
        """The alignments and the stop logits that go with the chunk of those frames."""
