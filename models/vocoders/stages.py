"""Any vocoder's inference: the samples of a run of frames, from a window around them."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from melserve.models.audio.mel import mel_spectrogram
from melserve.models.stages import Input, Part, Stage, even_cuts, structure_of
from melserve.models.vocoders.base import Excitation, Vocoder

SHORTEST_PART = 16  # frames


class Vocode(Stage):
    """Returns the samples, and the oscillator's phase at each frame of the window."""

    name = "vocoder"
    tolerates_fp16 = True

    def __init__(self, vocoder: Vocoder) -> None:
        super().__init__()
        self.vocoder, self.int8 = vocoder, vocoder.int8
        self.traceable = self.is_separable = vocoder.context is not None
        self.settings = (getattr(vocoder, "config", None), vocoder.mel)
        self.structure = structure_of(*self.settings)
        self.inputs = {
            "mel": Input(("frames", vocoder.mel.bands)),
            "lengths": Input((), torch.int64),
            "kept": Input(("kept",), torch.int64),  # consecutive frames of the window
            "anchor": Input((), torch.int64),
            "phase": Input((), torch.float64),
            "noise_position": Input((), torch.int64),
            "pitch": Input(),
        }

    def forward(
        self, mel: Tensor, lengths: Tensor, kept: Tensor, *excitation: Tensor
    ) -> tuple[Tensor, Tensor]:
        samples, phases = self.vocoder.excerpt(
            mel, lengths, Excitation(*excitation), kept[:, 0], kept.shape[1]
        )
        return samples, torch.zeros_like(mel[..., 0]) if phases is None else phases

    def split(self, inputs: Sequence[NDArray[Any]], count: int) -> Sequence[Part]:
        """Each part has the window up to its own end, since its phase builds on all before it."""
        mel, lengths, kept, *excitation = inputs
        real = int(kept.argmax()) + 1  # zeros pad it
        cuts, parts = even_cuts(real, count, SHORTEST_PART, self.vocoder.window_share), []
        for start, stop in cuts:
            end = int(kept[0, stop - 1]) + 1 + (self.vocoder.context or 0)
            own = (mel[:, :end], lengths.clip(max=end), kept[:, start:stop], *excitation)
            parts.append(Part(own, slice((stop - start) * self.vocoder.mel.hop)))
        return parts

    def compared(self, *outputs: Tensor) -> Sequence[Tensor]:
        """The mean spectrum of every 16 frames: the least change of pitch moves the samples."""
        mel = mel_spectrogram(outputs[0], self.vocoder.mel) * self.vocoder.mel.nats
        inner = mel[:, 2:-2] if mel.shape[1] > 4 else mel  # the edges see mirrored samples
        powers = functional.adaptive_avg_pool1d((2 * inner).exp().mT, 1 + mel.shape[1] // 16)
        return [powers**0.25]
