"""The vocoder's adversary. It reads spectrograms, so it is cheap enough for a CPU.

Errors of magnitude alone favour a sound that is too regular: harmonics in a fricative, a smeared
burst. A critic that tells made from recorded speech does not.
"""

import math
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from melserve.models.atomic_files import replacing
from melserve.models.loading import BUNDLED_VOCODER
from melserve.models.vocoders.loss import magnitudes

CRITIC_FILE = "critic.safetensors"
Size2d = tuple[int, int]
HEARD_SHARE = 0.75  # of the bins; the mel says nothing of the rest


class CriticLosses(NamedTuple):
    adversarial: Tensor  # these two reach only the vocoder
    features: Tensor
    critic: Tensor  # and this only the critic


class _Judge(nn.Module):
    def __init__(self, fft_size: int, kernel: Size2d, stride: Size2d) -> None:
        super().__init__()
        self.fft_size = fft_size
        self.convs = nn.ModuleList(
            [
                nn.Conv2d(1, 32, kernel, stride),
                nn.Conv2d(32, 32, 3, 2, 1),
                nn.Conv2d(32, 64, 3, (1, 2), 1),
                nn.Conv2d(64, 64, 3, 2, 1),
            ]
        )
        self.head = nn.Conv2d(64, 1, 3, 1, 1)

    def image(self, samples: Tensor) -> Tensor:
        """[batch, 1, frames, bins], of about unit spread."""
        heard = magnitudes(samples, self.fft_size)[..., : int(HEARD_SHARE * self.fft_size / 2)]
        return ((heard / math.sqrt(self.fft_size) + 2e-4).log() / 2 + 2.5)[:, None]

    def forward(self, image: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Scores, near 1 for a recording and 0 for a vocoder's speech, and each layer's output."""
        layers = []
        for conv in self.convs:
            image = functional.leaky_relu(conv(image), 0.2).to(memory_format=torch.channels_last)
            layers.append(image)
        return self.head(image).float(), layers


class Critic(nn.ModuleList):
    """One judge sees single pulses, the other single harmonics.

    It starts as the bundled vocoder's. While a new one found its feet, the other losses would
    undo what that vocoder has learnt.
    """

    def __init__(self) -> None:
        super().__init__([_Judge(128, (5, 3), (2, 2)), _Judge(1024, (3, 7), (1, 3))])
        self.load_state_dict(load_file(BUNDLED_VOCODER / CRITIC_FILE))

    def write(self, folder: Path) -> None:
        weights = {name: weight.half().cpu() for name, weight in self.state_dict().items()}
        with replacing(folder / CRITIC_FILE) as draft:
            draft.write_bytes(save(weights))

    def forward(self, made: Tensor, true: Tensor, narrow: torch.autocast) -> CriticLosses:
        losses = []
        for judge in self:
            assert isinstance(judge, _Judge)
            ours, theirs = judge.image(made), judge.image(true)
            fixed = {name: weight.detach() for name, weight in judge.named_parameters()}
            with narrow:
                true_scores, true_layers = judge(theirs)
                made_scores = judge(ours.detach())[0]
                scores, layers = functional_call(judge, fixed, ours)
            distances = [
                _relative_distance(layer, target.detach())
                for layer, target in zip(layers, true_layers, strict=True)
            ]
            critic = (true_scores - 1).square().mean() + made_scores.square().mean()
            adversarial = (scores - 1).square().mean()
            losses.append(torch.stack([adversarial, torch.stack(distances).mean(), critic]))
        return CriticLosses(*torch.stack(losses).mean(0))


def _relative_distance(ours: Tensor, theirs: Tensor) -> Tensor:
    size = theirs.abs().mean((1, 2, 3)).float() + 1e-6
    return ((ours - theirs).abs().mean((1, 2, 3)).float() / size).mean()
