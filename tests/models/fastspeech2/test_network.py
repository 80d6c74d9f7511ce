import math

import pytest
import torch

from melserve.models.fastspeech2.config import (
    FastSpeech2Config,
    PredictorConfig,
    Scale,
    StackConfig,
    VarianceConfig,
)
from melserve.models.fastspeech2.network import FastSpeech2
from melserve.models.fastspeech2.variance import Variance
from melserve.models.layers import PostnetConfig
from melserve.models.training.losses.fastspeech2 import fastspeech2_loss
from melserve.models.training.teacher_forcing.fastspeech2 import (
    FastSpeech2Output,
    Variances,
    teacher_force_fastspeech2,
)
from oracles.cases import randomise

STACKS = {
    "transformer": {"blocks": ("transformer",) * 2},
    "post-norm": {"blocks": ("transformer",), "positions": "plain", "pre_norm": False},
    "conformer": {"blocks": ("conformer",) * 2, "positions": "relative"},
    "legacy conformer": {"blocks": ("conformer",) * 2, "positions": "legacy_relative"},
    "convolution": {"blocks": ("convolution",) * 2, "positions": "none", "depthwise_kernel": 3},
}
LENGTHS, DURATIONS = torch.tensor([5, 3]), torch.tensor([[2, 0, 3, 1, 4], [1, 2, 2, 0, 0]])


def tiny(kind, frames_per_step=1):
    stack, predictor = StackConfig(hidden=6, **STACKS[kind]), PredictorConfig(width=5)
    variance = VarianceConfig(predictor=predictor, embedding_kernel=3)
    config = FastSpeech2Config(
        width=8, encoder=stack, decoder=stack, duration=predictor, pitch=variance, energy=variance,
        postnet=PostnetConfig(layers=2, width=5, kernel=3), frames_per_step=frames_per_step,
    )  # fmt: skip
    return randomise(FastSpeech2(config, 20, 4))


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return torch.randint(20, (2, 5)), LENGTHS, Variances(DURATIONS, *torch.randn(2, 2, 5))


@pytest.mark.parametrize("frames_per_step", [1, 2])
@pytest.mark.parametrize("kind", STACKS)
def test_a_row_is_the_same_alone(kind, frames_per_step, batch):
    network = tiny(kind, frames_per_step)
    tokens, _, true = batch
    output = teacher_force_fastspeech2(network, *batch)
    alone = teacher_force_fastspeech2(
        network, tokens[1:, :3], LENGTHS[1:], Variances(*(part[1:, :3] for part in true))
    )
    torch.testing.assert_close(output.after_postnet[1:, :5], alone.after_postnet)
    torch.testing.assert_close([part[1:, :3] for part in output.predicted], list(alone.predicted))
    assert not output.after_postnet[1, 5:].any()


@pytest.mark.parametrize("kind", STACKS)
def test_every_weight_learns(kind, batch):
    network = tiny(kind).train()
    mel = torch.randn(2, 10, 4)
    sum(
        fastspeech2_loss(
            teacher_force_fastspeech2(network, *batch), mel, batch[2], LENGTHS, DURATIONS.sum(1)
        )
    ).backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


def test_only_convolutions_have_a_bounded_context():
    assert {kind for kind in STACKS if tiny(kind).config.context} == {"convolution"}
    network, expanded = tiny("convolution"), torch.randn(1, 20, 8)
    context = network.config.context
    whole = network.decode(expanded, torch.tensor([20]))[1]
    window = network.decode(
        expanded[:, 9 - context : 10 + context], torch.tensor([2 * context + 1])
    )[1]
    torch.testing.assert_close(window[:, context], whole[:, 9])


@pytest.mark.parametrize("frames_per_step", [2, 3])
def test_grouped_decoder_window_matches_full_output_at_every_offset(frames_per_step):
    network = tiny("convolution", frames_per_step)
    context = network.config.context
    expanded = torch.randn(1, 31, 8)
    expected = network.decode(expanded, torch.tensor([31]))[1]
    for frame in range(31):
        first = max(0, frame - context)
        window = expanded[:, first : frame + context + 1]
        actual = network.decode(window, torch.tensor([window.shape[1]]), torch.tensor([first]))[1]
        torch.testing.assert_close(actual[:, frame - first], expected[:, frame])


def test_config_rejects_grouped_frames_with_frame_level_variances():
    with pytest.raises(ValueError, match=r"frames_per_step \(2\) must be 1"):
        FastSpeech2Config(frames_per_step=2, pitch=VarianceConfig(level="frame"))


def test_the_regulator_repeats_each_token():
    encoded = torch.arange(5.0).view(1, 5, 1)
    expanded = tiny("convolution").regulate(encoded, DURATIONS[:1], torch.arange(10)[None])
    assert expanded.flatten().tolist() == [0, 0, 2, 2, 2, 3, 4, 4, 4, 4]


@pytest.mark.parametrize(
    ("frames", "speed", "totals"), [(3, 1, [15, 9]), (3, 2, [8, 5]), (0, 1, [5, 3])]
)
def test_durations(frames, speed, totals, batch):
    network = tiny("convolution")
    network.duration.output.weight.data.zero_()
    network.duration.output.bias.data.fill_(math.log1p(frames))
    durations = network.encode(batch[0], LENGTHS, None, torch.full([2], speed), torch.ones(2))[1]
    assert durations.sum(1).tolist() == totals


@pytest.mark.parametrize(
    ("scale", "doubled"),
    [(Scale(mean=200, std=50), 6), (Scale(mean=5, std=math.log(2), log=True), 2)],
)
def test_a_factor_multiplies_the_physical_value(scale, doubled):
    variance = Variance(8, VarianceConfig(scale=scale), 1e-5, "zeros")
    assert float(variance.scaled(torch.ones(1, 1), torch.tensor([2.0]))) == pytest.approx(doubled)


@pytest.mark.parametrize(
    ("padding", "absolute", "squared"),
    [("masked", 2, 6), ("weighted", 2.5, 8.5), ("none", 3, 13.5)],
)
@pytest.mark.parametrize("has_postnet", [False, True])
def test_losses(padding, absolute, squared, has_postnet):
    errors, lengths = torch.tensor([[1.0, 1], [4, 6]]), torch.tensor([2, 1])
    mel, zeros = errors[..., None].expand(2, 2, 3), torch.zeros(2, 2)
    predicted = Variances(errors + math.log(3), errors, -errors)
    output = FastSpeech2Output(mel, -mel if has_postnet else None, predicted)
    true = Variances(torch.full((2, 2), 2), zeros, zeros)
    losses = fastspeech2_loss(output, 0 * mel, true, lengths, lengths, padding)
    assert list(losses) == pytest.approx([absolute * (1 + has_postnet), *[squared] * 3])
