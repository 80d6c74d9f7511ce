"""The networks of a run, as one module that takes an example to its loss terms."""

import torch
from torch import nn

from melserve.models.training.acoustic import Terms, teacher_force
from melserve.models.training.critic import Critic
from melserve.models.training.examples import Example
from melserve.models.training.precision import mixed_precision
from melserve.models.training.settings import Hyperparameters
from melserve.models.training.vocoder import input_mels, trainable_part, vocoder_terms
from melserve.models.vocoders.base import Vocoder
from melserve.models.voice import Voice


class Objective(nn.Module):
    """With both, the vocoder reads the mels that the voice makes in the same step, and its losses
    reach the voice too, which sharpens them.

    A voice that is a `teacher` supplies those and learns nothing.
    """

    def __init__(
        self,
        voice: Voice | None,
        vocoder: Vocoder | None,
        settings: Hyperparameters,
        teacher: bool = False,
    ) -> None:
        super().__init__()
        self._voice, self._settings = voice, settings
        self.acoustic = voice.network if voice and not teacher else None
        self.vocoder = vocoder
        self.critic = Critic() if vocoder and settings.adversarial else None

    def train(self, mode: bool = True) -> "Objective":
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d) and self._settings.freeze_batch_norm:
                module.eval()
        return self

    def forward(self, example: Example) -> Terms:
        batch, crops, _ = example
        terms: Terms = {}
        predicted = None
        if self._voice and batch:
            narrow = mixed_precision(batch.mel.device, self._settings.mixed_precision)
            learns = self.acoustic is not None
            with narrow, torch.set_grad_enabled(learns and torch.is_grad_enabled()):
                mel, own = teacher_force(self._voice.network, batch, self._settings.loss)
            predicted = self._voice.config.mel_scale.to_mel(mel.float())
            terms |= own if learns else {}
        if self.vocoder and crops and (network := trainable_part(self.vocoder)):
            narrow = mixed_precision(crops.mel.device, self._settings.mixed_precision)
            terms |= vocoder_terms(
                network, self.critic, input_mels(self.vocoder, crops, predicted), crops, narrow
            )
        return terms
