"""`melserve train`."""

import torch

from melserve.models.training.monitor import Preview
from melserve.models.training.options import TrainingOptions
from melserve.models.training.prepare import Utterance
from melserve.models.training.train import train
from melserve.models.voice import Voice
from melserve.service.commands.tuning import tune_for_training
from melserve.service.engine.backends.device import choose_device
from melserve.service.library.synthesizer import load
from melserve.service.limits import DECODER_STEPS
from melserve.service.settings import TrainSettings


def _speak(voice: Voice, utterance: Utterance) -> Preview:
    """From the text alone. The limit keeps a voice that cannot stop yet from costing time."""
    clip, config = utterance.recording.clip, voice.config
    limit = 2 * utterance.frames // getattr(config.network, "reduction", 1) + 1
    fields = {
        "speaker": clip.speaker if clip.speaker in config.speakers else None,
        "max_decoder_steps": min(limit, DECODER_STEPS),
    }
    device = str(next(voice.network.parameters()).device)
    with load(voice, device=device, precision="fp32-batched") as tts:
        speech = tts.synthesize(clip.text, **fields)
        traced = tts.synthesize(clip.text, format="mel", include=["alignments"], **fields)
    alignments = torch.block_diag(*map(torch.from_numpy, traced.alignments))
    return Preview(speech.samples, torch.from_numpy(traced.mel), alignments)


def run(settings: TrainSettings) -> None:
    tune_for_training()
    fields = settings.model_dump(exclude={"device"})
    train(TrainingOptions(**fields, device=choose_device(settings.device)), _speak)
