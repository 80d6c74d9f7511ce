"""Train a student and its vocoder until a deadline. Each step is one CUDA graph replay."""

import argparse
import logging
import random
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import torch
import torch._dynamo  # the optimizers import it lazily, which would delay the first step by seconds
from torch import Tensor, nn

from melserve.models.stages import ToMel
from melserve.models.training.acoustic import normalize_prosody
from melserve.models.training.critic import Critic
from melserve.models.training.losses.fastspeech2 import fastspeech2_loss
from melserve.models.training.optimizer import Optimizer
from melserve.models.training.precision import mixed_precision
from melserve.models.training.settings import Hyperparameters
from melserve.models.training.teacher_forcing.fastspeech2 import (
    Variances,
    teacher_force_fastspeech2,
)
from melserve.models.training.vocoder import input_mels, vocoder_terms
from melserve.models.voice import Voice, read_voice, write_voice
from recipes.distillation.labels import INDEX_FILE
from recipes.distillation.sampler import Bucket, Sampler
from recipes.distillation.students import SHAPES, build_student

logger = logging.getLogger(__name__)

VOCODER_RATE_FACTOR = 0.6  # also the discriminator's; relative to the acoustic learning rate
WARMUP_STEPS = 150
DECAY_FRACTION = 0.75
CAPTURE_WARMUP_STEPS = 2
STEPS_PER_SYNC = 10
NON_FINITE = "non_finite"


class Trainer:
    def __init__(self, voice: Voice, sampler: Sampler, settings: Hyperparameters) -> None:
        device = sampler.device
        self.voice = voice
        self.sampler = sampler
        self.discriminator = Critic()
        self._settings = settings
        self._networks = (
            nn.ModuleList([voice.network, voice.vocoder, self.discriminator]).to(device).train()
        )
        self._optimizers = [
            Optimizer(network, settings, capturable=device.type == "cuda")
            for network in (voice.network, self._networks[1:])
        ]
        self._to_mel = ToMel(voice.config.mel_scale, voice.config.mel.bands).to(device)
        self.learning_rate = torch.zeros((), device=device)
        self.loss_sums: dict[str, Tensor] = {}

    def _compute_losses(self, bucket: Bucket) -> dict[str, Tensor]:
        network = self.voice.network
        settings = self._settings
        rows = self.sampler.sample_rows(bucket, max(1, settings.batch_frames // bucket.frame_count))
        crops = self.sampler.sample_crops(rows, settings.crops, settings.crop_frames)
        pitch = normalize_prosody(rows.log_pitch, network.pitch.scale)
        energy = normalize_prosody(rows.log_energy, network.energy.scale)
        variances = Variances(rows.durations, pitch, energy)
        autocast = mixed_precision(self.sampler.device, settings.mixed_precision)
        with autocast:
            output = teacher_force_fastspeech2(
                network,
                rows.tokens,
                rows.token_lengths,
                variances,
                rows.speakers,
                bucket.frame_count,
            )
        losses = fastspeech2_loss(
            output,
            (rows.mel - self._to_mel.mean) / self._to_mel.std,
            variances._replace(durations=rows.unscaled_durations),
            rows.token_lengths,
            rows.durations.sum(1),
        )
        mel = input_mels(self.voice.vocoder, crops, self._to_mel(output.before_postnet))
        terms = vocoder_terms(self.voice.vocoder, self.discriminator, mel, crops, autocast)
        return losses._asdict() | {name: term.mean for name, term in terms.items()}

    @staticmethod
    def _clip_gradients(network: nn.Module) -> Tensor:
        """Clip the gradient's norm to 1, or zero it if it is not finite. Return the norm."""
        parameters = list(network.parameters())
        gradient = torch.cat([parameter.grad.flatten() for parameter in parameters])
        norm = gradient.norm()
        gradient = (gradient / norm.clamp(min=1)).nan_to_num_(0, 0, 0)
        parts = gradient.split([parameter.numel() for parameter in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.grad = part.view(parameter.shape)
        return norm

    def run_step(self, bucket: Bucket) -> None:
        self._networks.zero_grad()
        losses = self._compute_losses(bucket)
        sum(getattr(self._settings.loss, name) * loss for name, loss in losses.items()).backward()
        norms = torch.stack([self._clip_gradients(network) for network in self._networks])
        self._optimizers[0].apply_gradients(self.learning_rate)
        self._optimizers[1].apply_gradients(self.learning_rate * VOCODER_RATE_FACTOR)
        losses[NON_FINITE] = (~norms.isfinite()).any().float()
        for name, loss in losses.items():
            if name not in self.loss_sums:
                self.loss_sums[name] = torch.zeros((), device=self.sampler.device)
            self.loss_sums[name] += loss.detach()

    def capture_step(self, bucket: Bucket) -> Callable[[], None]:
        """Return a function that replays `run_step`. The warm-up runs at a learning rate of 0."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(CAPTURE_WARMUP_STEPS):
                self.run_step(bucket)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            self.run_step(bucket)
        logger.info("captured %d frames x %d tokens", bucket.frame_count, bucket.token_count)
        return graph.replay

    def pop_mean_losses(self, step_count: int) -> str:
        """Format the means over the last `step_count` steps, and reset the sums."""
        means = {name: float(total) / step_count for name, total in self.loss_sums.items()}
        for total in self.loss_sums.values():
            total.zero_()
        return " ".join(f"{name}={mean:.3f}" for name, mean in means.items())

    def save(self, directory: Path) -> None:
        if not torch.nn.utils.parameters_to_vector(self._networks.parameters()).isfinite().all():
            raise FloatingPointError(f"the weights are not finite; {directory} is left unchanged")
        write_voice(directory, self.voice, half=True)
        self.discriminator.write(directory)


def run_training(
    trainer: Trainer, steps: list[Callable[[], None]], options: argparse.Namespace
) -> None:
    """Sample each bucket by its padded frames, so that every row is drawn equally often."""
    weights = [len(bucket.rows) * bucket.frame_count for bucket in trainer.sampler.buckets]
    generator = random.Random(0)
    trainer.pop_mean_losses(1)  # discards the capture's warm-up steps
    logged_at = saved_at = time.time()
    decay_seconds = DECAY_FRACTION * (options.deadline - time.time())
    if decay_seconds <= 0:
        raise TimeoutError(f"--deadline ({options.deadline:.0f}) passed before the first step")
    logged_step = 0
    for step in count(1):
        remaining_seconds = max(0.0, options.deadline - time.time())
        factor = min(1.0, step / WARMUP_STEPS, remaining_seconds / decay_seconds)
        trainer.learning_rate.fill_(options.learning_rate * factor)
        generator.choices(steps, weights)[0]()
        if step % STEPS_PER_SYNC and remaining_seconds:
            continue
        trainer.learning_rate.item()  # bounds the queue of steps, whose rates follow the clock
        now = time.time()
        if not remaining_seconds or not logged_step or now - logged_at > options.log_seconds:
            step_count = step - logged_step
            milliseconds = 1000 * (now - logged_at) / step_count
            losses = trainer.pop_mean_losses(step_count)
            logger.info("step %d, %.1f ms each: %s", step, milliseconds, losses)
            logged_at = now
            logged_step = step
        if not remaining_seconds or now - saved_at > options.save_seconds:
            trainer.save(options.out)
            saved_at = now
        if not remaining_seconds:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpus", type=Path, help="from make_corpus; training starts once its index exists")
    add("--voice", type=Path, required=True, help="the initial weights")
    add("--shape", choices=SHAPES, required=True)
    add("--out", type=Path, required=True)
    add("--deadline", type=float, required=True, help="Unix time at which training stops")
    add("--learning-rate", type=float, default=1.8e-3)
    add("--batch-frames", type=int, default=20000)
    add("--crops", type=int, default=80)
    add("--device", type=torch.device, default="cuda")
    add("--eager", action="store_true", help="do not use CUDA graphs")
    add("--log-seconds", type=float, default=20)
    add("--save-seconds", type=float, default=30)
    options = parser.parse_args()
    log_format = f"%(asctime)s %(levelname)s {options.shape}: %(message)s"
    logging.basicConfig(level=logging.INFO, format=log_format)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it builds a plan for every shape
    torch.manual_seed(0)
    source = read_voice(options.voice)
    torch.zeros(1, device=options.device)  # initialises CUDA while the corpus is being made
    logger.info("waiting for the corpus")
    while not (options.corpus / INDEX_FILE).exists():
        if time.time() > options.deadline:
            raise TimeoutError(f"{options.corpus / INDEX_FILE} did not appear before --deadline")
        time.sleep(0.1)
    sampler = Sampler(options.corpus, options.device)
    logger.info("rows per bucket: %s", [len(bucket.rows) for bucket in sampler.buckets])
    settings = Hyperparameters(batch_frames=options.batch_frames, crops=options.crops)
    trainer = Trainer(build_student(source, options.shape, sampler.speakers), sampler, settings)
    is_eager = options.eager or options.device.type != "cuda"
    steps = [
        partial(trainer.run_step, bucket) if is_eager else trainer.capture_step(bucket)
        for bucket in sampler.buckets
    ]
    run_training(trainer, steps, options)


if __name__ == "__main__":
    main()
