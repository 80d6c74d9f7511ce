"""The whole corpus in device memory. Sampling a batch needs no host synchronization."""

from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from melserve.models.training.crops import BLURRED_SHARE, PREDICTED_SHARE, Crops
from melserve.models.vocoders.source_filter import NOISE_FRAMES
from recipes.distillation.labels import INDEX_FILE
from recipes.distillation.manifest import MAX_TOKENS
from recipes.distillation.shards import get_shard_path

# Padded (frame count, token count). A row goes to the first shape that holds it.
BUCKET_SHAPES = ((112, 32), (208, 56), (320, 80), (512, 120), (1040, MAX_TOKENS))


class Bucket(NamedTuple):
    frame_count: int
    token_count: int
    rows: Tensor


class Rows(NamedTuple):
    tokens: Tensor  # [batch, tokens]
    durations: Tensor  # of `mel`
    unscaled_durations: Tensor  # at speed 1: the duration predictor's target
    log_pitch: Tensor
    log_energy: Tensor
    token_lengths: Tensor  # [batch]
    speakers: Tensor
    starts: Tensor  # in the corpus's frames
    mel: Tensor  # [batch, frames, bands]


class Sampler:
    def __init__(self, directory: Path, device: torch.device) -> None:
        with safe_open(directory / INDEX_FILE, "pt") as file:
            self.speakers = tuple(file.metadata()["speakers"].split())
        index = load_file(directory / INDEX_FILE)
        self.device = device
        self._index = {
            name: column.to(device) if column.is_floating_point() else column.to(device).long()
            for name, column in index.items()
        }
        shards = [
            load_file(get_shard_path(directory, shard_index))
            for shard_index in index["shard_indices"].tolist()
        ]
        self._frames = {
            name: torch.cat([shard[name].to(device) for shard in shards]) for name in shards[0]
        }
        self.buckets = []
        frame_lengths = index["durations"].sum(1)
        is_unassigned = frame_lengths > 0
        for frame_count, token_count in BUCKET_SHAPES:
            is_within_shape = (frame_lengths <= frame_count) & (
                index["token_lengths"] <= token_count
            )
            rows = (is_within_shape & is_unassigned).nonzero()[:, 0]
            is_unassigned &= ~is_within_shape
            if len(rows):
                self.buckets.append(Bucket(frame_count, token_count, rows.to(device)))

    def sample_rows(self, bucket: Bucket, row_count: int) -> Rows:
        rows = bucket.rows[torch.randint(len(bucket.rows), (row_count,), device=self.device)]
        columns = {name: self._index[name][rows] for name in Rows._fields if name != "mel"}
        for name, column in columns.items():
            if column.ndim == 2:
                columns[name] = column[:, : bucket.token_count].contiguous()
        frames = columns["starts"][:, None] + torch.arange(bucket.frame_count, device=self.device)
        mel = self._frames["mel"]
        return Rows(**columns, mel=mel[frames.clamp(max=len(mel) - 1)].float())

    def sample_crops(self, rows: Rows, crop_count: int, crop_frames: int) -> Crops:
        """Cut some crops from `rows`, for their predicted mels, and the rest from any clip."""
        predicted_count = round(PREDICTED_SHARE * crop_count)
        row_indices = torch.arange(predicted_count, device=self.device) % len(rows.starts)
        clips = torch.randint(
            len(self._index["clip_starts"]), (crop_count - predicted_count,), device=self.device
        )
        starts = torch.cat([rows.starts[row_indices], self._index["clip_starts"][clips]])
        lengths = torch.cat(
            [rows.durations.sum(1)[row_indices], self._index["clip_lengths"][clips]]
        )
        position, blur, blur_choice = torch.rand(3, crop_count, device=self.device)
        # Crops that overhang are moved inside, so that edges are sampled as often as the rest.
        first = (position * (lengths + crop_frames // 2)).long() - crop_frames // 2
        first = first.minimum(lengths - crop_frames).clamp(min=0)
        offsets = first[:, None] + torch.arange(crop_frames, device=self.device)
        is_inside = offsets < lengths[:, None]
        offsets = offsets.minimum(lengths[:, None] - 1)
        frames = starts[:, None] + offsets
        return Crops(
            mel=self._frames["mel"][frames].float(),
            hz=self._frames["hz"][frames][..., None],
            voiced=self._frames["voiced"][frames][..., None],
            samples=(self._frames["samples"][frames].float() * is_inside[..., None]).flatten(1),
            noise_position=torch.randint(NOISE_FRAMES, (crop_count,), device=self.device),
            blur=(0.3 + 0.7 * blur) * (blur_choice < BLURRED_SHARE),
            row=torch.cat([row_indices, torch.full_like(clips, -1)]),
            places=offsets.float(),
        )
