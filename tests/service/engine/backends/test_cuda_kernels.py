"""The fused kernels against torch's operators: on a GPU, or else in Triton's interpreter."""

import random

import pytest
import torch

from melserve.models.audio.mel import MelConvention
from melserve.models.layers import PostnetConfig
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.tacotron2.network import Tacotron2
from melserve.models.tacotron2.stages import Decode
from melserve.models.vocoders.hifigan import HifiGan, HifiGanConfig
from melserve.models.vocoders.stages import Vocode
from melserve.service.engine.backends.cuda.fusion import fuse_stage
from melserve.service.engine.backends.cuda.weights import convert_stage, run_stage
from melserve.service.engine.backends.eager import compute_relative_error

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytest.importorskip("triton")

MAX_RELATIVE_ERROR = 0.01


def run_plain_and_fused(stage, inputs):
    stage.eval().requires_grad_(False).to(DEVICE)
    inputs = [tensor.to(DEVICE) for tensor in inputs]
    fused = convert_stage(stage, "fp16", inputs)
    fuse_stage(fused)
    return run_stage(stage, "fp32", *inputs), run_stage(fused, "fp16", *inputs)


@pytest.mark.parametrize(
    ("variant", "batch_size", "token_count"),
    [
        ({}, 1, 9),
        ({"attend_first": True, "uniform_first_weights": True, "zoneout": 0.1}, 17, 5),
        (
            {"attention_norm": "sigmoid", "feedback": "last_frame", "reduction": 3, "gates": 3},
            3,
            140,
        ),
    ],
)
def test_fused_tacotron2_steps_match_fp32(variant, batch_size, token_count):
    torch.manual_seed(0)
    config = Tacotron2Config(
        embedding_width=8,
        encoder_width=8,
        memory_width=40,
        prenet_width=24,
        attention_lstm_width=20,
        attention_width=12,
        location_filters=4,
        location_kernel=7,
        decoder_lstm_width=18,
        postnet=PostnetConfig(width=8),
        **variant,
    )
    network = Tacotron2(config, symbols=10, bands=10)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    stage = Decode(network)
    inputs = {
        name: torch.randn(batch_size, *(token_count if axis == "tokens" else axis for axis in axes))
        for name, (axes, _) in stage.inputs.items()
    }
    lengths = torch.randint(1, token_count, (batch_size,))
    lengths[0] = token_count
    inputs |= {
        "lengths": lengths,
        "behind": torch.full_like(lengths, 3),
        "ahead": torch.full_like(lengths, 4),
        "peak": (lengths - 2).clamp(min=0),  # with many tokens, a whole block of them is blocked
        "dropout": 2.0 * torch.randint(2, (batch_size, 2, 2, config.prenet_width)),
    }
    expected, actual = run_plain_and_fused(stage, list(inputs.values()))
    for expected_output, output in zip(expected, actual, strict=True):
        if output.is_floating_point():
            assert compute_relative_error([output], [expected_output]) < MAX_RELATIVE_ERROR


@pytest.mark.parametrize(
    "variant",
    [
        {"width": 96, "strides": (4, 2), "stride_kernels": (8, 4)},
        {"width": 12, "strides": (5, 3), "stride_kernels": (10, 9), "plain_convs": False},
        {"width": 32, "strides": (2, 4), "stride_kernels": (2, 11), "edge_frames": 2},
    ],
)
def test_fused_hifigan_matches_fp32_on_each_rows_own_samples(variant):
    torch.manual_seed(0)
    generator = random.Random(0)
    config = HifiGanConfig(block_kernels=(3, 7), dilations=((1, 3), (2,)), **variant)
    hop = config.strides[0] * config.strides[1]
    stage = Vocode(HifiGan(config, MelConvention(hop=hop, bands=20)))
    for weight in stage.parameters():
        torch.nn.init.normal_(weight, std=0.05 if weight.ndim == 1 else weight[0].numel() ** -0.5)
    lengths = torch.tensor([40, 1, 23])
    firsts = torch.tensor([generator.randrange(length) for length in lengths.tolist()]) // 2
    zeros = torch.zeros_like(lengths)
    kept = firsts[:, None] + torch.arange(32)
    inputs = [torch.randn(3, 40, 20), lengths, kept, zeros, zeros.double(), zeros, torch.ones(3)]
    (expected, _), (actual, _) = run_plain_and_fused(stage, inputs)
    assert actual.isfinite().all()
    for row, frame_count in enumerate((lengths - firsts).tolist()):
        real = slice(frame_count * hop)
        assert (
            compute_relative_error([actual[row, real]], [expected[row, real]]) < MAX_RELATIVE_ERROR
        )
