"""Synthesize a manifest on the GPU until a deadline, while worker processes label the audio."""

import argparse
import logging
import multiprocessing
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from multiprocessing.pool import AsyncResult, Pool
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from melserve.models.voice import read_voice
from recipes.distillation.labels import Labels, label_clip, train_aligner, write_index
from recipes.distillation.manifest import MIN_SPEAKERS, read_manifest
from recipes.distillation.postprocessing import process_waveforms
from recipes.distillation.shards import Clip
from recipes.distillation.synthesis import Waveform, synthesize
from recipes.distillation.teacher import SAMPLE_RATE, Teacher

logger = logging.getLogger(__name__)

MIN_ALIGNER_FRAMES = 80_000  # of a speaker, before that speaker's aligner is trained
LABEL_BATCH_SIZE = 200
MAX_PENDING_TASKS_PER_WORKER = 3
POLL_SECONDS = 0.02

# Loaded before the workers are forked, which inherit the results.
get_prompts = cache(read_manifest)
get_voice = cache(read_voice)


def run_shard_task(
    options: argparse.Namespace, index: int, waveforms: list[Waveform]
) -> list[Clip]:
    vocoder = get_voice(options.voice).vocoder
    return process_waveforms(options.out, index, waveforms, get_prompts(options.manifest), vocoder)


def run_aligner_task(options: argparse.Namespace, speaker: str, clips: list[Clip]) -> str:
    train_aligner(
        options.out, clips, get_prompts(options.manifest), get_voice(options.voice).config
    )
    return speaker


def run_label_task(options: argparse.Namespace, clips: list[Clip]) -> dict[int, Labels | str]:
    prompts = get_prompts(options.manifest)
    config = get_voice(options.voice).config
    return {
        clip.prompt_index: label_clip(options.out, clip, prompts[clip.prompt_index], config)
        for clip in clips
    }


class CorpusBuilder:
    """Submits each task once its inputs exist. A failed task loses only its own clips."""

    def __init__(self, options: argparse.Namespace, pool: Pool) -> None:
        self._options = options
        self._pool = pool
        self._prompts = get_prompts(options.manifest)
        self._unlabelled: dict[str, list[Clip]] = defaultdict(list)
        self._submitted_speakers: set[str] = set()
        self._aligned_speakers: set[str] = set()
        self._shards: dict[int, list[Clip]] = defaultdict(list)
        self._labels: dict[int, Labels] = {}
        self._rejections: Counter[str] = Counter()
        self.pending: list[tuple[AsyncResult[Any], Callable[[Any], None]]] = []

    def _submit(
        self, task: Callable[..., Any], callback: Callable[[Any], None], *inputs: Any
    ) -> None:
        self.pending.append((self._pool.apply_async(task, (self._options, *inputs)), callback))

    def add_waveforms(self, shard_index: int, waveforms: list[Waveform]) -> None:
        self._submit(run_shard_task, self._add_clips, shard_index, waveforms)

    def _add_clips(self, clips: list[Clip]) -> None:
        for clip in clips:
            self._shards[clip.shard_index].append(clip)
            if clip.prompt_index is not None and clip.speed == 1:
                self._unlabelled[self._prompts[clip.prompt_index].speaker].append(clip)

    def _add_labels(self, results: dict[int, Labels | str]) -> None:
        for prompt_index, result in results.items():
            if isinstance(result, str):
                self._rejections[result] += 1
                logger.debug("rejected %s", self._prompts[prompt_index][:2])
            else:
                self._labels[prompt_index] = result

    def poll(self, flush: bool = False) -> None:
        """Collect finished tasks and submit new ones. `flush` ignores the minimum sizes."""
        for entry in [entry for entry in self.pending if entry[0].ready()]:
            self.pending.remove(entry)
            result, callback = entry
            try:
                callback(result.get())
            except Exception:
                logger.exception("a task failed")
        for speaker, clips in self._unlabelled.items():
            if speaker not in self._submitted_speakers:
                if flush or sum(clip.frame_count for clip in clips) >= MIN_ALIGNER_FRAMES:
                    self._submitted_speakers.add(speaker)
                    self._submit(run_aligner_task, self._aligned_speakers.add, speaker, clips[:])
            elif speaker in self._aligned_speakers and len(clips) >= (
                1 if flush else LABEL_BATCH_SIZE
            ):
                self._submit(run_label_task, self._add_labels, clips[:])
                clips.clear()

    def wait_for_tasks(self, max_pending: int, deadline: float, flush: bool = False) -> None:
        self.poll(flush)
        while len(self.pending) > max_pending and time.time() < deadline:
            time.sleep(POLL_SECONDS)
            self.poll(flush)

    def finish(self) -> None:
        """Wait at most --drain-seconds for the remaining tasks, then write the index."""
        self.wait_for_tasks(0, time.time() + self._options.drain_seconds / 3)
        self.wait_for_tasks(0, time.time() + self._options.drain_seconds * 2 / 3, flush=True)
        seconds: Counter[str] = Counter()
        frame_rate = get_voice(self._options.voice).config.mel.frame_rate
        for prompt_index, labels in self._labels.items():
            seconds[self._prompts[prompt_index].speaker] += labels.durations.sum() / frame_rate
        speakers = list(dict.fromkeys(prompt.speaker for prompt in self._prompts))
        speakers = [speaker for speaker in speakers if speaker in seconds]
        logger.info("%d tasks unfinished; rejected: %s", len(self.pending), dict(self._rejections))
        if len(speakers) < MIN_SPEAKERS:
            raise RuntimeError(
                f"expected labelled clips of at least {MIN_SPEAKERS} speakers, got {speakers}; "
                "raise --deadline or --drain-seconds"
            )
        row_count = write_index(
            self._options.out, self._shards, self._labels, self._prompts, speakers
        )
        logger.info("minutes: %s", {name: round(seconds[name] / 60) for name in speakers})
        logger.info(
            "corpus: %d prompts, %.2f hours without copies and edge silence, %d rows",
            len(self._labels),
            seconds.total() / 3600,
            row_count,
        )


def run_teacher(options: argparse.Namespace, builder: CorpusBuilder) -> None:
    torch.set_float32_matmul_precision("high")
    torch.backends.cuda.enable_cudnn_sdp(False)  # it builds a plan for every shape
    teacher = Teacher(load_file(options.teacher), options.device)
    logger.info("teacher loaded")
    started_at = time.time()
    audio_seconds = 0.0
    wait_seconds = 0.0
    batches = synthesize(teacher, get_prompts(options.manifest), options.batch_frames)
    for shard_index, waveforms in enumerate(batches):
        builder.add_waveforms(shard_index, waveforms)
        audio_seconds += sum(len(waveform.samples) for waveform in waveforms) / SAMPLE_RATE
        wait_started_at = time.time()
        builder.wait_for_tasks(MAX_PENDING_TASKS_PER_WORKER * options.workers, options.deadline)
        wait_seconds += time.time() - wait_started_at
        is_finished = time.time() >= options.deadline
        if is_finished or shard_index % options.log_interval == 0:
            logger.info(
                "teacher: %.0f s of audio in %.1f s (%.1f s waiting for workers), %d tasks pending",
                audio_seconds,
                time.time() - started_at,
                wait_seconds,
                len(builder.pending),
            )
        if is_finished:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("manifest", type=Path, help="from make_manifest")
    add("--teacher", type=Path, required=True, help="from export_teacher")
    add("--voice", type=Path, required=True, help="its vocoder resynthesizes rising questions")
    add("--out", type=Path, required=True, help="a directory that does not exist yet")
    add("--deadline", type=float, required=True, help="Unix time at which synthesis stops")
    add("--drain-seconds", type=float, default=24, help="timeout for the workers' remaining tasks")
    add("--batch-frames", type=int, default=24576)
    add("--workers", type=int, default=max(1, (os.cpu_count() or 1) - 2))
    add("--device", type=torch.device, default="cuda")
    add("--log-interval", type=int, default=40, help="in batches")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for name in (__name__, "recipes"):
        logging.getLogger(name).setLevel(logging.DEBUG)
    torch.set_num_threads(1)
    options.out.mkdir(parents=True)
    get_prompts(options.manifest)
    get_voice(options.voice)
    # The workers are forked before CUDA is initialised.
    with multiprocessing.get_context("fork").Pool(options.workers) as pool:
        builder = CorpusBuilder(options, pool)
        try:
            run_teacher(options, builder)
        finally:
            builder.finish()


if __name__ == "__main__":
    main()
