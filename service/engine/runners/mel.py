"""A mel that the caller brought, which needs only the vocoder."""

from melserve.service.engine.chunk import Floats
from melserve.service.engine.mels import MelPiece
from melserve.service.engine.runners.base import Calls, Runner


class MelRunner(Runner):
    def encode(self) -> Calls:
        yield from ()

    def extend_mel(self, frames: int) -> Calls:
        assert isinstance(self.piece, MelPiece)
        self.mel.extend(self.piece.mel[len(self.mel) : frames])
        if len(self.mel) == len(self.piece.mel):
            self.stop_reason = "duration"
        yield from ()

    def take_trace(self, start: int, stop: int) -> tuple[Floats, None]:
        raise TypeError("a mel has no tokens to align")
