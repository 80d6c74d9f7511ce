"""The stages of every kind of voice, and valid inputs for them."""

import json

import torch

from melserve.models.loading import ENGLISH_VOICES, load_voice
from melserve.service.engine.backends.onnx.export import example_inputs
from melserve.service.engine.preparation import stages_of
from oracles.compare import load_case_voice
from tests.models.checkpoints import RECORDED, recorded

VOCODER_CASES = ("hifigan", "jik876", "parallel", "loss")
IMPORTED_VOICES = [
    path.stem
    for path in sorted(RECORDED.glob("*.zip"))
    if not any(part in path.stem.replace("with-hifigan", "") for part in VOCODER_CASES)
]
VOICE_NAMES = [*ENGLISH_VOICES, *IMPORTED_VOICES]


def create_inputs(stage, device, step_count=2):
    inputs = [
        torch.ones(example.shape, dtype=example.dtype, device=device)
        for example in example_inputs(stage)[0]
    ]
    if stage.is_recurrent:
        inputs[-1] = torch.stack([inputs[-1]] * step_count, 1)
    return inputs


def load_traceable_stages(name, directory):
    if name in ENGLISH_VOICES:
        voice = load_voice(name)
    else:
        files = recorded(name, directory)
        voice = load_case_voice(files, json.loads((files.parent / "case.json").read_text()))
    stages = stages_of(voice)
    return [
        stage.eval().requires_grad_(False)
        for stage in (*stages.network, stages.vocode)
        if stage.traceable
    ]
