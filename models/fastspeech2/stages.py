"""FastSpeech2's inference: encode a piece, then decode any window of its frames."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from melserve.models.audio.mel import MelScale
from melserve.models.fastspeech2.emphasis import FormantEmphasis
from melserve.models.fastspeech2.network import FastSpeech2
from melserve.models.fastspeech2.variance import Predictor
from melserve.models.stages import (
    SMALL_MATRIX,
    Input,
    Int8,
    Part,
    Stage,
    ToMel,
    even_cuts,
    structure_of,
)


def _above_predictors(network: FastSpeech2) -> int:
    """A bound on matrices that keeps the durations, pitch and energy out of int8."""
    predictors = (module for module in network.modules() if isinstance(module, Predictor))
    return max(SMALL_MATRIX, *(own.numel() + 1 for one in predictors for own in one.parameters()))


class Encode(Stage):
    name = "encoder"

    def __init__(self, network: FastSpeech2) -> None:
        super().__init__()
        self.network, self.int8 = network, Int8(_above_predictors(network), "piece")
        self.structure = structure_of(network.config, network.embedding.num_embeddings)
        self.inputs = {
            "tokens": Input(("tokens",), torch.int64),
            "lengths": Input((), torch.int64),
            "speaker": Input((network.config.width,)),
            "speed": Input(),
            "pitch": Input(),
            "given": Input(("tokens", 2)),  # normalised pitch and energy
            "is_given": Input(("tokens", 2), torch.int64),
        }

    def forward(
        self,
        tokens: Tensor,
        lengths: Tensor,
        speaker: Tensor,
        speed: Tensor,
        pitch: Tensor,
        given: Tensor,
        is_given: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        return self.network.encode(tokens, lengths, speaker, speed, pitch, (given, is_given > 0))

    def compared(self, *outputs: Tensor) -> Sequence[Tensor]:
        return outputs[0], outputs[1].cumsum(1)


class Decode(Stage):
    name = "decoder"
    tolerates_fp16 = True

    def __init__(self, network: FastSpeech2, scale: MelScale, emphasis: float) -> None:
        super().__init__()
        self.network, self.to_mel = network, ToMel(scale, network.bands)
        self.emphasis = FormantEmphasis(emphasis, network.bands)
        self.structure = structure_of(network.config, network.bands, scale)
        self.int8 = Int8(
            _above_predictors(network) if network.config.has_frame_variances else SMALL_MATRIX,
            "piece" if network.config.context is None else "fixed",
        )
        self.is_separable = network.config.context is not None
        self.inputs = {
            "encoded": Input(("tokens", network.config.width)),
            "durations": Input(("tokens",), torch.int64),
            "frames": Input(("frames",), torch.int64),
            "lengths": Input((), torch.int64),
        }

    def forward(
        self, encoded: Tensor, durations: Tensor, frames: Tensor, lengths: Tensor
    ) -> tuple[Tensor]:
        expanded = self.network.regulate(encoded, durations, frames)
        before, after = self.network.decode(expanded, lengths, frames[:, 0])
        return (self.emphasis(self.to_mel(before if after is None else after)),)

    def split(self, inputs: Sequence[NDArray[Any]], count: int) -> Sequence[Part]:
        *memory, frames, lengths = inputs
        context, length, parts = self.network.config.context or 0, int(lengths[0]), []
        for start, stop in even_cuts(length, count, 1 + 3 * context):
            first, last = max(0, start - context), min(length, stop + context)
            own = (*memory, frames[:, first:last], lengths.clip(max=last) - first)
            parts.append(Part(own, slice(start - first, stop - first)))
        return parts
