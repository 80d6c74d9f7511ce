"""`melserve train`: prepare the corpus, set up the networks, and run or resume the loop."""

import logging
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from tqdm.contrib.logging import logging_redirect_tqdm

from melserve.models.errors import TrainingError
from melserve.models.training import output, resuming
from melserve.models.training.checkpoint import TrainingCheckpoint, write_checkpoint
from melserve.models.training.corpus.clip import Skipped
from melserve.models.training.critic import Critic
from melserve.models.training.crops import Cropper
from melserve.models.training.examples import Examples
from melserve.models.training.job import Job, make_job
from melserve.models.training.loop import Hooks, Means, run_training
from melserve.models.training.monitor import Monitor, Preview, resynthesis
from melserve.models.training.objective import Objective
from melserve.models.training.options import TrainingOptions
from melserve.models.training.plan import Fresh, Plan, Resumed, make_plan
from melserve.models.training.prepare import Utterance
from melserve.models.training.settings import Hyperparameters
from melserve.models.training.vocoder import trainable_part
from melserve.models.vocoders.stored import write_vocoder
from melserve.models.voice import Voice

logger = logging.getLogger(__name__)

DEFAULT_MINUTES = 30.0
CLIPS_FOR_EACH_HELD_OUT = 25
PREPARATION_LIMIT = timedelta(hours=6)  # the other processes wait while the first prepares

Speak = Callable[[Voice, Utterance], Preview]


def _split(job: Job, settings: Hyperparameters) -> tuple[list[Utterance], list[Utterance]]:
    """Into training and validation, by the text, so that its other takes are held out too."""
    count = min(settings.validation_clips, len(job.utterances) // CLIPS_FOR_EACH_HELD_OUT)
    sums = [resuming.checksum(utterance.recording.clip) for utterance in job.utterances]
    limit, pairs = sorted(sums)[count], list(zip(job.utterances, sums, strict=True))
    held_out = [item for item, own in pairs if own < limit]
    return [item for item, own in pairs if own >= limit], held_out


def _checkpoint(plan: Plan, job: Job) -> TrainingCheckpoint:
    """The run's state, with the settings and the end that this command gives it."""
    options, beginning = plan.options, plan.beginning
    if isinstance(beginning, Resumed):
        run = beginning.run
    else:
        origin = resuming.origin_of(
            options, beginning.shapes if isinstance(beginning, Fresh) else {}
        )
        config, sample = job.config.model_dump_json(), resuming.corpus_sample(plan.clips)
        run = TrainingCheckpoint(options.model, config, options.seed, {}, origin, sample)
        run.minutes = DEFAULT_MINUTES
    run.settings = plan.settings.model_dump()
    if options.steps is not None:
        run.total_steps, run.minutes = options.steps, None
    elif options.minutes not in (None, run.minutes):
        run.total_steps, run.minutes = None, options.minutes
    return run


def _hooks(
    out: Path, job: Job, run: TrainingCheckpoint, critic: Critic | None, monitor: Monitor
) -> Hooks:
    def save(means: Means) -> None:
        write_checkpoint(out, run)
        if isinstance(job.product, Voice):
            output.save_voice(out, job.product)
        else:
            write_vocoder(out, job.product, half=True)
            if critic is not None:
                critic.write(out)
        monitor.report(means)

    return Hooks(monitor.record, save)


def _train(
    options: TrainingOptions, accelerator: Accelerator, speak: Speak, scope: ExitStack
) -> None:
    if accelerator.is_main_process:
        scope.enter_context(output.claimed(options.out))

    def report(skipped: Skipped) -> None:
        if accelerator.is_main_process:
            output.report_skipped(options.out, skipped)

    plan = make_plan(options, accelerator)
    torch.manual_seed(options.seed)
    with accelerator.local_main_process_first():  # the others then find the cache filled
        job = make_job(plan, report)
    run, settings = _checkpoint(plan, job), plan.settings
    voice, vocoder, product = job.voice, job.vocoder, job.product
    objective = Objective(voice, vocoder, settings, teacher=voice is not product).to(options.device)
    if voice:
        voice.network.to(options.device).eval()
    if run.weights:
        objective.load_state_dict(run.weights)
    cropper = None
    if vocoder and (network := trainable_part(vocoder)):
        cropper = Cropper(vocoder.mel, network.mel, settings.crop_frames, voice is not None)
    kept, held_out = _split(job, settings)
    examples = Examples(kept, voice.config if voice else None, cropper, settings, run.seed)
    hooks = None
    if accelerator.is_main_process:
        output.check_space(options.out, objective)
        minutes = sum(item.frames for item in kept) / job.config.mel.frame_rate / 60
        speakers = len({item.recording.clip.speaker for item in kept})
        logger.info(
            "training on %d clips (%.1f minutes, %d speaker(s)) from step %d; %d more validate",
            len(kept), minutes, speakers, run.step, len(held_out),
        )  # fmt: skip
        monitor = Monitor(
            options.out,
            run,
            objective,
            replace(examples, utterances=held_out) if held_out else None,
            (held_out or kept)[0],
            partial(speak, product)
            if isinstance(product, Voice)
            else partial(resynthesis, product),
            job.config.mel.sample_rate,
        )
        scope.enter_context(closing(monitor))
        hooks = _hooks(options.out, job, run, objective.critic, monitor)
    own = replace(examples, rank=accelerator.process_index, processes=accelerator.num_processes)
    was_done = run.is_done
    run_training(objective, own, accelerator, run, hooks)
    if was_done and accelerator.is_main_process:
        logger.info("this run had ended already; give more --steps, or another --out")


def train(options: TrainingOptions, speak: Speak) -> None:
    """`speak` makes the sample that TensorBoard plays, the way that a server would."""
    # It is about the stride of a dimension of size 1, which costs nothing.
    warnings.filterwarnings("ignore", "Grad strides do not match")
    handlers = [InitProcessGroupKwargs(timeout=PREPARATION_LIMIT)]
    accelerator = Accelerator(cpu=options.device.type == "cpu", kwargs_handlers=handlers)
    if accelerator.num_processes > 1:
        options = replace(options, device=accelerator.device)
    try:
        with logging_redirect_tqdm(), ExitStack() as scope:
            _train(options, accelerator, speak, scope)
    except torch.OutOfMemoryError as error:
        raise TrainingError("out of memory; lower batch_frames in a --config file") from error
    accelerator.end_training()
