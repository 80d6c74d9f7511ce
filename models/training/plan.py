"""Decides once what a run is: fresh, fine-tuned or resumed, and on which clips."""

import logging
from dataclasses import dataclass, replace

from accelerate import Accelerator

from melserve.models.errors import TrainingError
from melserve.models.loading import BUNDLE, BUNDLED_VOICES, load_start
from melserve.models.storage import read_config
from melserve.models.text.registry import language_code
from melserve.models.text.tokens import ENGLISH
from melserve.models.training import resuming
from melserve.models.training.checkpoint import TrainingCheckpoint, read_checkpoint
from melserve.models.training.corpus.clip import Clip
from melserve.models.training.corpus.layouts import read_corpus
from melserve.models.training.cutting.corpus import make_corpus
from melserve.models.training.cutting.kept import read_record
from melserve.models.training.cutting.sources import need_cutting, read_sources
from melserve.models.training.cutting.transcription import Transcriber
from melserve.models.training.options import AUTO, TRANSCRIBER, TrainingOptions
from melserve.models.training.output import CORPUS_FOLDER
from melserve.models.training.settings import (
    Fields,
    Hyperparameters,
    changed,
    default_settings,
    read_config_file,
)
from melserve.models.vocoders.base import Vocoder
from melserve.models.voice import Voice, VoiceConfig

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "fastspeech2"


@dataclass(frozen=True)
class Fresh:
    shapes: Fields  # the config file's `network` and `mel`


@dataclass(frozen=True)
class FineTuned:
    start: Voice | Vocoder


@dataclass(frozen=True)
class Resumed:
    run: TrainingCheckpoint


@dataclass(frozen=True)
class Plan:
    beginning: Fresh | FineTuned | Resumed
    options: TrainingOptions  # with the model, the start and the language decided
    settings: Hyperparameters
    clips: list[Clip]


def default_start(language: str) -> str:
    """The bundled voice of that language, or else the default one."""
    for name in BUNDLED_VOICES:
        config = read_config(BUNDLE / name, VoiceConfig)
        if (config.network.kind, config.text.language) == (DEFAULT_MODEL, language_code(language)):
            return name
    return BUNDLED_VOICES[0]


def _clips(
    options: TrainingOptions, language: str | None, accelerator: Accelerator
) -> tuple[list[Clip], str | None]:
    """Cut first if need be. Also returns their language, if melserve has cut them."""
    corpus, clips = options.corpus, read_corpus(options.corpus, options.alignments)
    is_recording = clips[0].path == corpus
    if is_recording or options.transcript or need_cutting(clips):
        corpus = options.out / CORPUS_FOLDER
        if accelerator.is_main_process:
            transcriber = Transcriber(options.transcriber or TRANSCRIBER, options.device)
            make_corpus(read_sources(clips, options.transcript), corpus, language, transcriber)
        accelerator.wait_for_everyone()
        clips = read_corpus(corpus)
    return clips, read_record(corpus if corpus.is_dir() else corpus.parent).language


def _resumed(run: TrainingCheckpoint, options: TrainingOptions, accelerator: Accelerator) -> Plan:
    changes, shapes = read_config_file(options.config)
    resuming.check_same_options(run, options, shapes)
    before = Hyperparameters.model_validate(run.settings)
    settings = changed(before, changes)
    for name in ("adapt_vocoder", "adversarial"):  # they decide which networks there are
        if getattr(settings, name) != getattr(before, name):
            raise TrainingError(f"{name} cannot change within a run; train --from this one")
    options = replace(options, model=run.model, start=options.start or run.origin.get("from"))
    clips = read_corpus(options.corpus, options.alignments)
    # A run that began on cut clips goes on with them, whatever else their folder holds.
    if (options.out / CORPUS_FOLDER).exists() or not resuming.is_same_corpus(run, clips):
        clips, _ = _clips(options, options.language or run.origin.get("language"), accelerator)
    if not resuming.is_same_corpus(run, clips):
        raise TrainingError(
            f"{options.out} holds a run on another corpus; train --from it into another --out"
        )
    return Plan(Resumed(run), options, settings, clips)


def _fine_tuned(name: str, options: TrainingOptions) -> tuple[FineTuned, TrainingOptions]:
    start = load_start(name)
    kind = start.config.network.kind if isinstance(start, Voice) else "vocoder"
    if options.model not in (AUTO, "vocoder", kind):
        raise TrainingError(f"--from {name} is not a {options.model} voice")
    model = kind if options.model == AUTO else options.model
    return FineTuned(start), replace(options, start=name, model=model)


def _new(options: TrainingOptions, accelerator: Accelerator) -> Plan:
    changes, shapes = read_config_file(options.config)
    beginning: Fresh | FineTuned = Fresh(shapes)
    language = options.language
    if options.start:  # ahead of the cutting, so that a wrong name shows at once
        if shapes:
            raise TrainingError("--from gives the network and the mel; take them out of --config")
        beginning, options = _fine_tuned(options.start, options)
        if isinstance(beginning.start, Voice):
            language = language or beginning.start.config.text.language
    clips, recorded_language = _clips(options, language, accelerator)
    options = replace(options, language=options.language or recorded_language)
    if options.model == AUTO and (shapes or options.size or options.tokens):
        options = replace(options, model=DEFAULT_MODEL)  # these describe a new network
    elif options.model == AUTO:
        beginning, options = _fine_tuned(default_start(options.language or ENGLISH), options)
    if accelerator.is_main_process:
        logger.info("training a %s from %s", options.model, options.start or "scratch")
    is_tuned, gpu = isinstance(beginning, FineTuned), options.device.type == "cuda"
    settings = default_settings(options.model, is_tuned, gpu, accelerator.num_processes)
    settings = changed(settings, {"adapt_vocoder": is_tuned and not options.vocoder} | changes)
    return Plan(beginning, options, settings, clips)


def make_plan(options: TrainingOptions, accelerator: Accelerator) -> Plan:
    """Every process calls it. Recordings that need it are cut on the way."""
    if run := read_checkpoint(options.out, options.device.type == "cuda"):
        return _resumed(run, options, accelerator)
    return _new(options, accelerator)
