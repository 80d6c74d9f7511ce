import math

import pytest
import torch

from melserve.models.layers import PostnetConfig
from melserve.models.tacotron2.config import Tacotron2Config
from melserve.models.tacotron2.network import Tacotron2
from melserve.models.training.losses.tacotron2 import attention_loss, tacotron2_loss
from melserve.models.training.teacher_forcing.tacotron2 import Tacotron2Output
from melserve.models.training.teacher_forcing.tacotron2 import teacher_force_tacotron2 as force
from oracles.cases import randomise

TINY = {
    "embedding_width": 6, "encoder_width": 7, "memory_width": 8, "prenet_width": 9,
    "attention_lstm_width": 10, "attention_width": 5, "location_filters": 3, "location_kernel": 5,
    "decoder_lstm_width": 11, "postnet": PostnetConfig(width=6), "inference_dropout": 0.0,
}  # fmt: skip
ESPNET = {"attend_first": True, "uniform_first_weights": True, "zoneout": 0.1, "gates": 2}
TOKEN_LENGTHS, FRAME_LENGTHS = torch.tensor([6, 3]), torch.tensor([11, 7])


def tiny(**variants):
    return randomise(Tacotron2(Tacotron2Config(**TINY | variants), 20, 4))


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return torch.randint(20, (2, 6)), TOKEN_LENGTHS, torch.randn(2, 11, 4), FRAME_LENGTHS


def test_reference_sizes_and_first_values():
    network = Tacotron2(Tacotron2Config(), 148, 80)
    trained = sum(weight.numel() for weight in network.parameters() if weight.requires_grad)
    assert trained == 28_193_153 - 2 * 4096  # NVIDIA's count, less each cell's second bias
    std = math.sqrt(2 / (148 + 512))
    embedding = network.encoder.embedding.weight.detach()
    assert float(embedding.std()) == pytest.approx(std, rel=0.02)
    assert embedding.abs().max() <= math.sqrt(3) * std
    for conv in (*network.encoder.convs.convs, *network.postnet.convs):
        assert 0.8 < conv.bias.abs().max() * math.sqrt(conv.in_channels * 5) <= 1
    assert not any(layer.bias.any() for layer in network.prenet)


@pytest.mark.parametrize("variants", [{}, {"reduction": 3}, {"reduction": 2, **ESPNET}])
def test_a_row_is_the_same_alone_and_is_marked_past_its_end(variants, batch):
    network, (tokens, _, mel, _) = tiny(**variants), batch
    output = force(network, *batch)
    alone = force(network, tokens[1:, :3], TOKEN_LENGTHS[1:], mel[1:, :7], FRAME_LENGTHS[1:])
    steps = math.ceil(7 / network.config.reduction)
    assert output.mel.shape == mel.shape
    torch.testing.assert_close(output.mel[1:, :7], alone.mel)
    torch.testing.assert_close(output.stop_logits[1:, :steps], alone.stop_logits)
    torch.testing.assert_close(output.alignments[1, :steps, :3].sum(1), torch.ones(steps))
    assert not output.mel[1, 7:].any()
    assert not output.before_postnet[1, 7:].any()
    assert (output.stop_logits[1, steps:] == 1e3).all()


@pytest.mark.parametrize("variants", [{"reduction": 2}, {"reduction": 2, **ESPNET}])
def test_steps_equal_teacher_forcing_on_their_own_frames(variants, batch):
    network, tokens, lengths = tiny(**variants), batch[0], torch.tensor([8, 8])
    memory, state = network.encode(tokens, TOKEN_LENGTHS), network.first_state(TOKEN_LENGTHS, 6)
    blocked, frames, logits = torch.arange(6) >= TOKEN_LENGTHS[:, None], [], []
    for _ in range(4):
        state, logit = network.step(state, memory, blocked, torch.ones(2, 2, 9))
        frames.append(state.frames.view(2, 2, 4))
        logits.append(logit)
    forced = force(network, tokens, TOKEN_LENGTHS, torch.cat(frames, 1), lengths)
    torch.testing.assert_close(forced.mel, network.refine(torch.cat(frames, 1), lengths))
    torch.testing.assert_close(forced.stop_logits, torch.stack(logits, 1))


def test_only_the_prenets_dropout_stays_on(batch):
    assert torch.equal(force(tiny(), *batch).mel, force(tiny(), *batch).mel)
    network = tiny(inference_dropout=0.5)
    assert not torch.equal(force(network, *batch).mel, force(network, *batch).mel)


def test_every_weight_learns(batch):
    network = tiny(reduction=2).train()
    tacotron2_loss(force(network, *batch), batch[2], FRAME_LENGTHS, 2).total.backward()
    assert all(weight.grad.any() for weight in network.parameters() if weight.requires_grad)


def test_the_loss_averages_over_real_frames_and_weights_the_last_step():
    before = torch.tensor([[1.0, 1, 1], [3, 99, 99]])[..., None]
    logits = torch.tensor([[0.0, 0], [0, 1e3]])
    output = Tacotron2Output(before, 2 * before, logits, torch.empty(0))
    losses = tacotron2_loss(output, torch.zeros(2, 3, 1), torch.tensor([3, 1]), 2, stop_weight=4)
    stop = (1 + 4 + 4) * math.log(2) / 3
    assert [*losses, losses.total] == pytest.approx([3, 12, stop, 15 + stop])


def test_the_attention_loss_reads_each_frames_own_token():
    alignments = torch.tensor([[[0.5, 0.5], [0.75, 0.25]]])
    mask = torch.tensor([[[True], [True], [True], [False]]])
    loss = attention_loss(alignments, torch.tensor([[0, 1, 1, 0]]), mask, reduction=2)
    assert float(loss) == pytest.approx(4 * math.log(2) / 3, abs=1e-4)
