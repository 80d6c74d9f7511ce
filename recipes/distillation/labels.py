"""Each clip's token durations, pitch and energy, and the corpus index that holds them."""

import pickle
import random
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import save

from melserve.models.atomic_files import replacing
from melserve.models.training.alignment import fit
from melserve.models.training.alignment.chain import Transcript, build_chain
from melserve.models.training.alignment.hmm import Aligner, best_path
from melserve.models.training.batches import average_by_token, compute_log_energy
from melserve.models.training.prepare import trim_silence
from melserve.models.voice import VoiceConfig
from recipes.distillation.manifest import MAX_TOKENS, Prompt
from recipes.distillation.shards import Clip, read_frames

INDEX_FILE = "index.safetensors"
MAX_ALIGNER_CLIPS = 350
MAX_NORM_CLIPS = 100


class Labels(NamedTuple):
    first_frame: int
    durations: np.ndarray
    log_pitch: np.ndarray
    log_energy: np.ndarray


def build_transcript(prompt: Prompt) -> Transcript:
    return Transcript(np.array(prompt.tokens), np.array(prompt.word_tokens))


def train_aligner(
    directory: Path, clips: Sequence[Clip], prompts: Sequence[Prompt], config: VoiceConfig
) -> None:
    """Train and store the aligner of the one speaker of `clips`."""
    examples = [
        (read_frames(directory, clip, "mel"), build_transcript(prompts[clip.prompt_index]))
        for clip in random.Random(0).sample(clips, min(len(clips), MAX_ALIGNER_CLIPS))
    ]
    aligner = Aligner(
        [(mel, build_chain(transcript)) for mel, transcript in examples], len(config.text.symbols)
    )
    fits = [
        fit.right_and_wrong_fit(aligner.scores(mel), transcript)
        for mel, transcript in examples[:MAX_NORM_CLIPS]
    ]
    norms = fit.Norms.of(*zip(*fits, strict=True))
    speaker = prompts[clips[0].prompt_index].speaker
    (directory / f"{speaker}.aligner").write_bytes(pickle.dumps((aligner, norms)))


@cache
def load_aligner(directory: Path, speaker: str) -> tuple[Aligner, fit.Norms]:
    return pickle.loads((directory / f"{speaker}.aligner").read_bytes())


def label_clip(directory: Path, clip: Clip, prompt: Prompt, config: VoiceConfig) -> Labels | str:
    """Return the labels, or the reason why the clip is unusable."""
    transcript = build_transcript(prompt)
    if fit.FEWEST_FRAMES * transcript.sounds > clip.frame_count:
        return "fewer frames than the phonemes need"
    aligner, norms = load_aligner(directory, prompt.speaker)
    mel = read_frames(directory, clip, "mel")
    scores = aligner.scores(mel)
    chain = build_chain(transcript)
    path = best_path(scores, chain)
    mismatch = norms.misfit(fit.measure_fit(scores, transcript, chain, path), config.mel.frame_rate)
    if mismatch:
        return mismatch
    durations = np.bincount(chain.owners[path], minlength=len(prompt.tokens))
    first_frame = trim_silence(durations, transcript, config)
    span = slice(first_frame, first_frame + durations.sum())
    log_pitch, log_energy = (
        average_by_token(values[span], torch.from_numpy(durations)).numpy()
        for values in (
            read_frames(directory, clip, "hz").log(),
            compute_log_energy(mel, config.mel),
        )
    )
    return Labels(first_frame, durations, log_pitch, log_energy)


def scale_durations(labels: Labels, clip: Clip) -> tuple[int, np.ndarray]:
    """Return the first frame and the durations at `clip.speed`."""
    boundaries = labels.first_frame + np.append(0, labels.durations.cumsum())
    boundaries = np.rint(boundaries / clip.speed).astype(np.int64).clip(max=clip.frame_count)
    return int(boundaries[0]), np.diff(boundaries)


def write_index(
    directory: Path,
    shards: Mapping[int, Sequence[Clip]],
    labels: Mapping[int, Labels],
    prompts: Sequence[Prompt],
    speakers: Sequence[str],
) -> int:
    """Write one row per labelled clip, and return the row count.

    Offsets count the frames of the concatenated `shards`. A time-scaled copy has the predictors'
    targets of its original.
    """
    clips = [clip for shard in shards.values() for clip in shard]
    clip_lengths = np.array([clip.frame_count for clip in clips])
    clip_starts = clip_lengths.cumsum() - clip_lengths
    rows = [index for index, clip in enumerate(clips) if clip.prompt_index in labels]
    integer_columns = ("tokens", "durations", "unscaled_durations")
    table = {name: np.zeros((len(rows), MAX_TOKENS), np.int16) for name in integer_columns}
    for name in ("log_pitch", "log_energy"):
        table[name] = np.zeros((len(rows), MAX_TOKENS), np.float32)
    for name in ("starts", "speakers", "token_lengths"):
        table[name] = np.zeros(len(rows), np.int64)
    for row, clip_index in enumerate(rows):
        clip = clips[clip_index]
        prompt = prompts[clip.prompt_index]
        clip_labels = labels[clip.prompt_index]
        first_frame, durations = scale_durations(clip_labels, clip)
        token_count = len(prompt.tokens)
        table["tokens"][row, :token_count] = prompt.tokens
        table["durations"][row, :token_count] = durations
        table["unscaled_durations"][row, :token_count] = clip_labels.durations
        table["log_pitch"][row, :token_count] = clip_labels.log_pitch
        table["log_energy"][row, :token_count] = clip_labels.log_energy
        table["starts"][row] = clip_starts[clip_index] + first_frame
        table["speakers"][row] = speakers.index(prompt.speaker)
        table["token_lengths"][row] = token_count
    table["clip_starts"] = clip_starts
    table["clip_lengths"] = clip_lengths
    table["shard_indices"] = np.array(list(shards))
    with replacing(directory / INDEX_FILE) as temporary_path:
        temporary_path.write_bytes(save(table, {"speakers": " ".join(speakers)}))
    return len(rows)
