"""Run the teacher over a manifest in batches of a few fixed shapes."""

import logging
import math
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from recipes.distillation.manifest import Prompt
from recipes.distillation.teacher import GENERATOR_HOP, Teacher

logger = logging.getLogger(__name__)

# Padded lengths in generator frames. cuDNN builds a plan for each new shape, so there are few.
BUCKET_FRAMES = (128, 192, 256, 320, 416, 576, 960)
TOKEN_MULTIPLE = 32
ENCODER_BATCHES_PER_CHUNK = 8
SCALED_FRACTION = 0.4  # of the prompts, which also get a time-scaled copy
SLOW_FRACTION = 0.25  # of those copies
SLOW_SPEEDS = (0.5, 0.9)
FAST_SPEEDS = (1.15, 3.1)


class Row(NamedTuple):
    prompt_index: int
    speed: float
    frame_count: int  # in generator frames
    style: Tensor
    sequences: tuple[Tensor, ...]  # the next stage's inputs


class Waveform(NamedTuple):
    prompt_index: int
    speed: float  # exactly 1 unless it is a time-scaled copy
    samples: np.ndarray


def stack_padded(sequences: Sequence[Tensor], length: int) -> Tensor:
    """Stack [time, channels] tensors into [batch, length, channels]."""
    padded = pad_sequence(list(sequences), batch_first=True)
    return functional.pad(padded, (0, 0, 0, length - padded.shape[1]))


def iter_batches(rows: Iterable[Row], batch_frames: int) -> Iterator[tuple[int, list[Row]]]:
    """Yield (padded length, rows). Rows that exceed the last bucket are dropped."""
    buckets: dict[int, list[Row]] = defaultdict(list)
    for row in rows:
        if row.frame_count <= BUCKET_FRAMES[-1]:
            length = min(length for length in BUCKET_FRAMES if length >= row.frame_count)
            buckets[length].append(row)
            if len(buckets[length]) >= batch_frames // length:
                yield length, buckets.pop(length)
    yield from buckets.items()


def encode_prompts(teacher: Teacher, prompts: Sequence[Prompt], batch_size: int) -> Iterator[Row]:
    chunk_size = batch_size * ENCODER_BATCHES_PER_CHUNK
    for chunk_start in range(0, len(prompts), chunk_size):
        chunk = sorted(
            range(len(prompts))[chunk_start : chunk_start + chunk_size],
            key=lambda index: len(prompts[index].teacher_tokens),
        )
        for start in range(0, len(chunk), batch_size):
            indices = chunk[start : start + batch_size]
            batch = [prompts[index] for index in indices]
            lengths = [len(prompt.teacher_tokens) for prompt in batch]
            tokens = stack_padded(
                [torch.tensor(prompt.teacher_tokens)[:, None] for prompt in batch],
                math.ceil(max(lengths) / TOKEN_MULTIPLE) * TOKEN_MULTIPLE,
            )
            styles = [teacher.get_style(item.speaker, len(item.teacher_tokens)) for item in batch]
            encoded, durations = teacher.encode(
                tokens[..., 0].to(teacher.device), torch.tensor(lengths), torch.stack(styles)
            )
            for row, frame_count in enumerate(durations.sum(1).tolist()):
                sequences = (encoded[row, : lengths[row]], durations[row, : lengths[row]])
                yield Row(indices[row], 1.0, 2 * frame_count, styles[row], sequences)


def decode_rows(teacher: Teacher, rows: Iterable[Row], batch_frames: int) -> Iterator[Row]:
    for length, batch in iter_batches(rows, batch_frames):
        encoded, durations = (
            pad_sequence([row.sequences[index] for row in batch], batch_first=True)
            for index in range(2)
        )
        styles = torch.stack([row.style for row in batch])
        features = teacher.decode(encoded, durations, styles, length // 2)
        for row, sequence in zip(batch, features, strict=True):
            yield row._replace(sequences=(sequence[: row.frame_count].clone(),))


def add_scaled_copies(rows: Iterable[Row], prompts: Sequence[Prompt]) -> Iterator[Row]:
    """Resample the generator's input in time, which changes the speed and keeps the pitch."""
    generator = random.Random(0)
    for row in rows:
        yield row
        if prompts[row.prompt_index].has_rise or generator.random() > SCALED_FRACTION:
            continue
        speeds = SLOW_SPEEDS if generator.random() < SLOW_FRACTION else FAST_SPEEDS
        frame_count = round(row.frame_count / math.exp(generator.uniform(*map(math.log, speeds))))
        scaled = functional.interpolate(row.sequences[0].T[None], frame_count, mode="linear")[0].T
        speed = row.frame_count / frame_count
        yield row._replace(speed=speed, frame_count=frame_count, sequences=(scaled,))


@torch.inference_mode()
def synthesize(
    teacher: Teacher, prompts: Sequence[Prompt], batch_frames: int
) -> Iterator[list[Waveform]]:
    """Yield batches of waveforms, roughly in the manifest's order."""
    dtype = torch.float16 if teacher.device.type == "cuda" else torch.float32
    rows = encode_prompts(teacher, prompts, max(1, batch_frames // 96))
    rows = add_scaled_copies(decode_rows(teacher, rows, batch_frames), prompts)
    for length, batch in iter_batches(rows, batch_frames):
        features = stack_padded([row.sequences[0] for row in batch], length)
        lengths = torch.tensor([row.frame_count for row in batch], device=teacher.device)
        started_at = time.monotonic()
        samples = teacher.generate(
            features, lengths, torch.stack([row.style for row in batch]), dtype
        )
        host_samples = samples.half().cpu().numpy()
        logger.debug("generated %dx%d in %.3f s", len(batch), length, time.monotonic() - started_at)
        yield [
            Waveform(row.prompt_index, row.speed, padded[: row.frame_count * GENERATOR_HOP])
            for row, padded in zip(batch, host_samples, strict=True)
        ]
