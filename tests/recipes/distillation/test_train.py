"""Sampling and training, on a synthetic corpus whose values encode their frame indices."""

import numpy as np
import pytest
import torch

from melserve.models.loading import load_voice
from melserve.models.training.settings import Hyperparameters
from recipes.distillation.labels import Labels, write_index
from recipes.distillation.manifest import Prompt
from recipes.distillation.sampler import Sampler
from recipes.distillation.shards import Clip, write_shard
from recipes.distillation.students import SHAPES, build_student
from recipes.distillation.train import NON_FINITE, Trainer

SPEAKERS = ("af_heart", "bm_fable")
HOP_LENGTH = 256
# Out of order, as workers finish them. The last two clips have no labels.
SHARDS = {
    3: [Clip(0, 1.0, 3, 0, 40), Clip(1, 1.0, 3, 40, 130)],
    1: [Clip(0, 2.0, 1, 0, 20), Clip(2, 1.0, 1, 20, 30), Clip(None, 1.0, 1, 50, 10)],
}
DURATIONS = {0: [4, 20, 12], 1: [4, 100, 20]}
FIRST_FRAME = 4


def create_features(clip):
    """Return features whose mel and samples are -1/32 times the frame's index in the clip."""
    values = -torch.arange(clip.frame_count).half() / 32
    return {
        "mel": values[:, None].expand(-1, 80),
        "hz": torch.full((clip.frame_count,), 200.0),
        "voiced": torch.ones(clip.frame_count, dtype=torch.bool),
        "samples": values.repeat_interleave(HOP_LENGTH)[:-1],
    }


@pytest.fixture
def sampler(tmp_path):
    for shard_index, clips in SHARDS.items():
        write_shard(tmp_path, shard_index, list(map(create_features, clips)), HOP_LENGTH)
    prompts = [Prompt(speaker, "A.", [], [1, 38, 4], [(1, 2)], False) for speaker in SPEAKERS * 2]
    labels = {
        index: Labels(FIRST_FRAME, np.array(durations), np.full(3, 5.3), np.zeros(3))
        for index, durations in DURATIONS.items()
    }
    assert write_index(tmp_path, SHARDS, labels, prompts, SPEAKERS) == 3
    torch.manual_seed(0)
    return Sampler(tmp_path, torch.device("cpu"))


def test_sample_rows_scales_durations_but_not_their_targets(sampler):
    short_rows, long_rows = (sampler.sample_rows(bucket, 16) for bucket in sampler.buckets)
    first_frames = (-32 * short_rows.mel[:, 0, 0]).tolist()
    durations = map(tuple, short_rows.durations[:, :3].tolist())
    assert set(zip(first_frames, durations, strict=True)) == {(4, (4, 20, 12)), (2, (2, 10, 6))}
    assert short_rows.unscaled_durations[:, :3].tolist() == [DURATIONS[0]] * 16
    assert short_rows.speakers.eq(0).all() and long_rows.speakers.eq(1).all()


def test_sample_crops_stay_within_their_clips(sampler):
    rows = sampler.sample_rows(sampler.buckets[0], 4)
    crops = sampler.sample_crops(rows, 100, 24)
    assert crops.mel.diff(dim=1).le(0).all()  # the next clip would restart at 0
    first_samples = crops.samples[:, ::HOP_LENGTH]
    is_padding = torch.cat([torch.zeros(100, 1), crops.places.diff() == 0], 1).bool()
    assert is_padding.any()
    torch.testing.assert_close(first_samples, crops.mel[..., 0].masked_fill(is_padding, 0))
    is_predicted = crops.row >= 0
    expected = rows.mel[crops.row[:, None], crops.places.long().clamp(max=111)]
    torch.testing.assert_close(crops.mel[is_predicted], expected[is_predicted])


@pytest.mark.parametrize("shape", SHAPES)
def test_trainer_updates_and_saves_student(sampler, tmp_path, shape):
    source = load_voice("en-fastspeech2")
    student = build_student(source, shape, sampler.speakers)
    assert student.network.speaker_embedding.weight[0].equal(
        source.network.speaker_embedding.weight[0]
    )
    initial_weights = [
        layer.weight.detach().clone()
        for layer in (student.network.projection, student.vocoder.filter_head)
    ]
    trainer = Trainer(student, sampler, Hyperparameters(batch_frames=112, crops=2, crop_frames=16))
    trainer.learning_rate.fill_(1e-3)
    trainer.run_step(sampler.buckets[0])
    assert trainer.loss_sums[NON_FINITE] == 0
    trainer.save(tmp_path / "student")
    voice = load_voice(str(tmp_path / "student"))
    assert voice.config.speaker_with("male", "en-GB") == "bm_fable"
    layers = (voice.network.projection, voice.vocoder.filter_head)
    for layer, initial_weight in zip(layers, initial_weights, strict=True):
        assert 3e-4 < (layer.weight - initial_weight).abs().max() < 1e-2
