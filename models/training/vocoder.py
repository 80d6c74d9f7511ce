"""The loss terms of the light vocoder."""

import torch
from torch import Tensor
from torch.nn import functional

from melserve.models.training.acoustic import Term, Terms
from melserve.models.training.critic import Critic
from melserve.models.training.crops import Crops, between
from melserve.models.training.pulse_lock import locked
from melserve.models.vocoders.base import Excitation, Vocoder
from melserve.models.vocoders.converted import Converted
from melserve.models.vocoders.loss import pitch_loss, spectral_losses
from melserve.models.vocoders.source_filter import SourceFilter


def trainable_part(vocoder: Vocoder | None) -> SourceFilter | None:
    network = vocoder.network if isinstance(vocoder, Converted) else vocoder
    return network if isinstance(network, SourceFilter) else None


def input_mels(vocoder: Vocoder, crops: Crops, predicted: Tensor | None) -> Tensor:
    """`predicted` is an acoustic network's mel for the batch that the crops were cut from."""
    mel = crops.mel
    if predicted is not None:
        frames = predicted.shape[1]
        places = crops.row[:, None] * frames + crops.places.double().clamp(0, frames - 1)
        mel = torch.where(
            crops.row[:, None, None] >= 0, between(predicted.flatten(0, 1), places), mel
        )
    if isinstance(vocoder, Converted):
        mel = vocoder.convert(mel)
    # Blurred in time and across bands, as any acoustic network's mel is.
    blurred = functional.avg_pool2d(functional.pad(mel, (1, 1, 1, 1), "replicate"), 3, 1)
    return mel.lerp(blurred, crops.blur[:, None, None])


def vocoder_terms(
    network: SourceFilter, critic: Critic | None, mel: Tensor, crops: Crops, narrow: torch.autocast
) -> Terms:
    mask, ones = torch.ones_like(crops.voiced), mel.new_ones(len(mel))
    with narrow:
        features, logits = network.analyse(mel, mask)
        offsets = network.filters(features, crops.hz, mask)
    excitation = Excitation((0 * ones).long(), ones, crops.noise_position, ones)
    wave = locked(network.oscillate(crops.hz, mask, excitation), crops.samples, crops.voiced)
    made = network.render(mel, offsets, wave, mask, crops.noise_position)
    spectral = spectral_losses(made, crops.samples, network.mel)
    means = spectral._asdict() | {"pitch": pitch_loss(logits, crops.hz, crops.voiced)}
    if critic is not None:
        means |= critic(made, crops.samples, narrow)._asdict()
    return {f"vocoder_{name}": Term(mean, ones.sum()) for name, mean in means.items()}
