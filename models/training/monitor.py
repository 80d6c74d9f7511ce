"""What a run shows of itself: validation, the log, TensorBoard, and the attention warning."""

import logging
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from melserve.models.audio.files import Samples
from melserve.models.audio.mel import mel_spectrogram
from melserve.models.training.acoustic import FOCUS
from melserve.models.training.checkpoint import TrainingCheckpoint
from melserve.models.training.examples import Examples
from melserve.models.training.loop import Means
from melserve.models.training.objective import Objective
from melserve.models.training.prepare import Utterance
from melserve.models.vocoders.base import Excitation, Vocoder

logger = logging.getLogger(__name__)

FOLDER = "tensorboard"
RECORDED_EVERY = 10
FOCUS_STEPS, LEAST_FOCUS = 250, 0.4
MEL_RANGE = 10.0  # nats that an image shows


class Preview(NamedTuple):
    samples: Samples
    mel: Tensor  # [frames, bands]
    alignments: Tensor | None = None  # [steps, tokens]


def resynthesis(vocoder: Vocoder, utterance: Utterance) -> Preview:
    """A vocoder's preview: the recording, from its own mel."""
    mel = utterance.recording.features().mel[None].to(next(vocoder.parameters()).device)
    zero = torch.zeros(1, dtype=torch.int64, device=mel.device)
    samples = vocoder(mel, zero + mel.shape[1], Excitation(zero, zero.double(), zero, zero + 1.0))[
        0
    ]
    return Preview(samples[0].cpu().numpy(), mel_spectrogram(samples[0].cpu(), vocoder.mel))


def _image(values: Tensor) -> Tensor:
    """[time, rows] from 0 to 1, with the first row at the bottom."""
    return values.float().cpu().T.flip(0).clamp(0, 1)[None]


class Monitor:
    def __init__(
        self,
        folder: Path,
        run: TrainingCheckpoint,
        objective: Objective,
        held_out: Examples | None,
        shown: Utterance,
        preview: Callable[[Utterance], Preview],
        sample_rate: int,
    ) -> None:
        self._run, self._objective, self._held_out = run, objective, held_out
        self._shown, self._preview, self._sample_rate = shown, preview, sample_rate
        # What a killed run logged after its last save is dropped.
        self._writer = SummaryWriter(str(folder / FOLDER), purge_step=run.step + 1, flush_secs=20)
        self._focus: list[float] = []

    def close(self) -> None:
        self._writer.close()

    def _write(self, group: str, means: Means) -> None:
        for name, mean in means.items():
            self._writer.add_scalar(f"{group}/{name}", mean, self._run.step)

    def record(self, means: Means) -> None:
        if self._run.step % RECORDED_EVERY == 0:
            self._write("training", means | {"skipped_steps": self._run.skipped_steps})
        if FOCUS in means:
            self._focus.append(means[FOCUS])
        if len(self._focus) == FOCUS_STEPS:
            if (focus := np.mean(self._focus[-FOCUS_STEPS // 5 :])) < LEAST_FOCUS:
                logger.warning(
                    "attention has not formed by step %d: %.0f%% of it is on the right tokens. "
                    "Check the transcripts, keep loss.attention above 0, or start --from a voice",
                    self._run.step,
                    100 * focus,
                )
            self._focus.clear()

    def _validate(self, examples: Examples) -> Means:
        device = next(self._objective.parameters()).device
        totals: Counter[str] = Counter()
        sizes: Counter[str] = Counter()
        for step in range(len(examples.order)):
            terms = self._objective(send_to_device(examples[step], device))
            totals.update({name: float(mean * size) for name, (mean, size) in terms.items()})
            sizes.update({name: float(size) for name, (_, size) in terms.items()})
        return {name: total / sizes[name] for name, total in totals.items()}

    def _show(self) -> None:
        step, recording = self._run.step, self._shown.recording
        preview, true = self._preview(self._shown), recording.features().mel
        audio = {"made": torch.from_numpy(preview.samples), "recorded": recording.samples()}
        for name, mel in (("made", preview.mel), ("recorded", true)):
            self._writer.add_image(f"mel/{name}", _image(1 + (mel - true.max()) / MEL_RANGE), step)
            if name == "made" or step == 0:
                samples = audio[name].clamp(-1, 1)
                self._writer.add_audio(f"audio/{name}", samples, step, self._sample_rate)
        if preview.alignments is not None:
            self._writer.add_image("alignment", _image(preview.alignments), step)

    @torch.no_grad()
    def report(self, means: Means) -> None:
        run = self._run
        torch.manual_seed(run.seed)
        self._objective.eval()
        held_out = self._validate(self._held_out) if self._held_out else {}
        self._write("validation", held_out)
        self._show()
        self._objective.train()
        parts = [f"step {run.step} of {run.total_steps or '?'}"]
        for label, values in (("training", means), ("validation", held_out)):
            if values:
                parts.append(f"{label}: " + ", ".join(f"{k} {v:.4f}" for k, v in values.items()))
        if run.skipped_steps:
            parts.append(f"{run.skipped_steps} steps were not finite")
        logger.info("; ".join(parts))
