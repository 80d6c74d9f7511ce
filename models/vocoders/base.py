"""What the engine asks of every vocoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from melserve.models.audio.mel import MelConvention, MelScale
from melserve.models.layers import rows_at
from melserve.models.stages import Int8


class Excitation(NamedTuple):
    """What ties a window of frames to the rest of its piece. Each field is [batch]."""

    anchor: Tensor  # the frame of the window that `phase` holds for
    phase: Tensor  # in cycles, float64
    noise_position: Tensor  # of the window's first frame, in frames
    pitch: Tensor  # a factor


class Vocoder(nn.Module):
    """Turns windows of a mel into samples, `hop` for each frame."""

    # Frames on each side that a frame's samples depend on; None where that is all of them.
    context: int | None
    shifts_pitch = False
    window_share = 0.0  # of an excerpt's work, which is done for the whole window
    int8: Int8 | None = None  # as for a stage

    def __init__(self, mel: MelConvention) -> None:
        super().__init__()
        self.mel = mel

    def forward(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation
    ) -> tuple[Tensor, Tensor | None]:
        """[batch, frames, bands] to samples [batch, frames * hop].

        A vocoder with an oscillator also returns its phase at each frame, [batch, frames].
        A row's real samples never depend on its padding.
        """
        raise NotImplementedError

    def excerpt(
        self, mel: Tensor, lengths: Tensor, excitation: Excitation, first: Tensor, frames: int
    ) -> tuple[Tensor, Tensor | None]:
        """The same, with the samples of only so many frames, from each row's `first` on."""
        samples, phases = self(mel, lengths, excitation)
        return self._samples_at(samples, lengths, first, frames), phases

    def _samples_at(self, samples: Tensor, lengths: Tensor, first: Tensor, frames: int) -> Tensor:
        places = first[:, None] + torch.arange(frames, device=samples.device)
        by_frame = samples.view(samples.shape[0], -1, self.mel.hop)
        return rows_at(by_frame, places.minimum(lengths[:, None] - 1)).flatten(1)


class ScaledVocoder(Vocoder):
    """Holds a scale for its input as buffers, which follow it to its device."""

    input_mean: Tensor
    input_std: Tensor

    def __init__(self, mel: MelConvention, scale: MelScale) -> None:
        super().__init__(mel)
        for name, values in (("input_mean", scale.mean), ("input_std", scale.std)):
            by_band = torch.tensor(values).expand(mel.bands).clone()
            self.register_buffer(name, by_band, persistent=False)
