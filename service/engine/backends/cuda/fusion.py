"""Which stages have fused kernels. Triton is imported only once a stage needs it."""

import torch

from melserve.models.stages import Stage
from melserve.models.tacotron2.stages import Decode
from melserve.models.vocoders.hifigan import HifiGan
from melserve.models.vocoders.stages import Vocode

MIN_COMPUTE_CAPABILITY = (8, 0)  # Triton uses the tensor cores of no older card


def _is_zero_padded_hifigan(stage: Stage) -> bool:
    vocoder = stage.vocoder if isinstance(stage, Vocode) else None
    return isinstance(vocoder, HifiGan) and vocoder.config.padding == "zeros"


def supports_kernels(device: torch.device) -> bool:
    return (
        device.type == "cuda" and torch.cuda.get_device_capability(device) >= MIN_COMPUTE_CAPABILITY
    )


def can_fuse(stage: Stage, device: torch.device) -> bool:
    return (isinstance(stage, Decode) or _is_zero_padded_hifigan(stage)) and supports_kernels(
        device
    )


def fuse_stage(stage: Stage) -> None:
    """Replace the layers of a stage whose weights are in fp16 with fused ones, in place."""
    from melserve.service.engine.backends.cuda.kernels import hifigan, tacotron2

    if isinstance(stage, Decode):
        tacotron2.fuse_decoder(stage.network)
    else:
        hifigan.fuse_convolutions(stage)
