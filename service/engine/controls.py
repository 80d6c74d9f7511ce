"""A request's controls, checked against its voice."""

from dataclasses import astuple, dataclass, field

import numpy as np
from numpy.typing import NDArray

from melserve.models.text.words import Piece, Prosody, Word

SPEEDS, PITCHES, LOUDEST = (0.25, 4.0), (0.5, 2.0), 4.0


@dataclass(frozen=True)
class Controls:
    stop_threshold: float | None = None
    max_steps: int | None = None
    guard: bool = True
    seed: int = 0
    speaker: int = 0
    prosody: Prosody = field(default_factory=Prosody)
    audio: bool = True  # or the mel
    trace: bool = False  # report the alignments and the stop logits
    with_phonemes: bool = False
    with_mel: bool = False

    def prosody_of(self, part: Piece | Word) -> Prosody:
        """The request's and the SSML's together, within the range of each."""
        both = self.prosody * part.prosody
        return Prosody(
            min(max(both.speed, SPEEDS[0]), SPEEDS[1]),
            min(max(both.pitch, PITCHES[0]), PITCHES[1]),
            min(max(both.energy, 1e-4), LOUDEST),
        )

    def changes_in(self, piece: Piece) -> NDArray[np.float64] | None:
        """[3, tokens]: each token's speed, pitch and energy, as factors on the piece's. None where
        all its words are alike. The gap after a word goes with that word."""
        if all(word.prosody == piece.prosody for word in piece.words):
            return None
        by_word = np.array([astuple(self.prosody_of(word)) for word in piece.words], float)
        starts = [0, *(first for first, _ in piece.word_tokens[1:]), len(piece.tokens)]
        by_token: NDArray[np.float64] = by_word.repeat(np.diff(starts), 0)
        by_token /= astuple(self.prosody_of(piece))
        return by_token.T
