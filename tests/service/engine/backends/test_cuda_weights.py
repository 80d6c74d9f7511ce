"""What is left of a stage's work once its weights have been converted for the GPU."""

from functools import partial

import pytest
import torch

from benchmarks.gpu.operators import count_operators
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.service.engine.backends.cuda.weights import convert_stage, get_weights, run_stage
from melserve.service.engine.preparation import stages_of
from tests.stages import VOICE_NAMES, create_inputs, load_traceable_stages
from tests.support import untrained

MAX_STEP_OPERATORS = 55


@pytest.mark.parametrize("name", VOICE_NAMES)
def test_converted_stage_casts_no_weight_and_gives_same_outputs(name, tmp_path):
    stages = [stage for stage in load_traceable_stages(name, tmp_path) if stage.tolerates_fp16]
    assert stages
    for stage in stages:
        inputs = create_inputs(stage, "cpu")
        converted = convert_stage(stage, "fp16", inputs)
        run_original = partial(run_stage, stage, "fp16", *inputs)
        run_converted = partial(run_stage, converted, "fp16", *inputs)
        assert count_operators(run_original, get_weights(stage)).weight_cast_count > 0
        assert count_operators(run_converted, get_weights(converted)).weight_cast_count == 0
        torch.testing.assert_close(run_converted()[0], run_original()[0], atol=0.02, rtol=0.02)


def test_full_size_tacotron2_step_has_few_operators():
    decoder = stages_of(untrained(Tacotron2Config())).network[1].requires_grad_(False)
    converted = convert_stage(decoder, "fp16", create_inputs(decoder, "cpu"))

    def count_run(step_count):
        inputs = create_inputs(decoder, "cpu", step_count)
        return count_operators(partial(run_stage, converted, "fp16", *inputs)).names

    step = count_run(3) - count_run(2)
    assert 0 < step.total() <= MAX_STEP_OPERATORS, step
    weight_count = sum(weight.numel() for weight in get_weights(converted))
    assert weight_count == pytest.approx(18.2e6, rel=0.01)  # without the encoder and the postnet
