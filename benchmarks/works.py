"""What is timed: a voice and the fields of its requests."""

import math
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.peers import FRAMES, save_conformer
from melserve.models.fastspeech2.config import FastSpeech2Config, StackConfig
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.text.registry import new_text_config
from melserve.models.vocoders.hifigan import HifiGan, HifiGanConfig
from melserve.models.voice import Voice, VoiceConfig, build_network, write_voice


class Work(NamedTuple):
    voice: str
    has_fixed_steps: bool = False

    def fields(self, characters):
        """Untrained weights cost what trained ones do, but never stop by themselves."""
        steps = FRAMES * min(characters, 100) // 100
        fixed = {"stop_threshold": 1.0, "guard": False, "max_decoder_steps": steps}
        return fixed if self.has_fixed_steps else {}


def _conformer():
    """At the sizes of ESPnet's and transformers', with 8 frames a phone."""
    stack = StackConfig(blocks=("conformer",) * 4, positions="legacy_relative")
    decoder = stack.model_copy(update={"depthwise_kernel": 31})
    config = VoiceConfig(
        network=FastSpeech2Config(encoder=stack, decoder=decoder), text=new_text_config("phonemes")
    )
    network = build_network(config)
    torch.nn.init.zeros_(network.duration.output.weight)
    torch.nn.init.constant_(network.duration.output.bias, math.log(8 + 1))
    return config, network


def _tacotron2():
    config = VoiceConfig(network=Tacotron2Config(), text=new_text_config("characters"))
    return config, build_network(config)


def prepare_work(name, scratch):
    """`conformer` is imported from transformers' own files, and `own-conformer` needs no peer."""
    torch.manual_seed(0)
    folder = Path(scratch, name)
    if name == "conformer":
        return Work(str(save_conformer(folder)))
    if name not in ("tacotron2", "own-conformer"):
        return Work(name)
    config, network = _tacotron2() if name == "tacotron2" else _conformer()
    write_voice(folder, Voice(config, network, HifiGan(HifiGanConfig(), config.mel)))
    return Work(str(folder), name == "tacotron2")
