"""From a run's plan to its networks and its aligned clips."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from melserve.models.audio.mel import MelConvention
from melserve.models.errors import TrainingError
from melserve.models.loading import choose_vocoder, load_start
from melserve.models.storage import is_stored_folder
from melserve.models.training import voice_setup
from melserve.models.training.bandwidth import warn_of_narrowband_audio
from melserve.models.training.checkpoint import TrainingCheckpoint
from melserve.models.training.corpus.clip import Clip, Skipped
from melserve.models.training.features import prepare_recordings
from melserve.models.training.output import read_edited_config
from melserve.models.training.plan import FineTuned, Fresh, Plan, Resumed
from melserve.models.training.prepare import Utterance, prepare_utterances
from melserve.models.training.settings import Fields, shaped
from melserve.models.training.vocoder import trainable_part
from melserve.models.vocoders.base import Vocoder
from melserve.models.vocoders.source_filter import SourceFilterConfig
from melserve.models.vocoders.stored import VocoderConfig, build_vocoder, config_of, read_vocoder
from melserve.models.voice import VOCODER_FOLDER, Voice, VoiceConfig, build_network

logger = logging.getLogger(__name__)

Report = Callable[[Skipped], None]


@dataclass(frozen=True)
class Job:
    config: VoiceConfig | VocoderConfig
    product: Voice | Vocoder  # what `--out` will hold
    voice: Voice | None  # in a vocoder's job, the one whose mels it learns
    vocoder: Vocoder | None  # if it is trained
    utterances: list[Utterance]


def _utterances(
    clips: Sequence[Clip], mel: MelConvention, config: VoiceConfig | None, report: Report
) -> list[Utterance]:
    if config and config.text.is_verbatim and config.text.kind == "phonemes":
        clips = [replace(clip, text=clip.phonemes or clip.text) for clip in clips]
    skipped: Skipped = []
    recordings = prepare_recordings(clips, mel, skipped)
    warn_of_narrowband_audio(recordings, mel.sample_rate)
    if config:
        utterances = prepare_utterances(recordings, config, skipped)
    else:
        nothing = np.zeros(0, np.int64)
        utterances = [Utterance(item, nothing, nothing, 0, item.frames) for item in recordings]
    report(skipped)
    if not utterances:
        raise TrainingError(
            f"no clip is usable; the first, {skipped[0][0].name!r}: {skipped[0][1]}"
        )
    return utterances


def _carried_vocoder(plan: Plan, mel: MelConvention, start: Voice | Vocoder) -> Vocoder | None:
    """That of a voice that is fine-tuned."""
    options = plan.options
    own = start.vocoder if isinstance(start, Voice) and start.config.mel == mel else None
    vocoder = choose_vocoder(mel, options.vocoder, own)
    if plan.settings.adapt_vocoder and own and not trainable_part(own) and not options.vocoder:
        vocoder = choose_vocoder(mel, None, None) or own
        logger.info("only the light vocoder can adapt; --vocoder %s keeps its own", options.start)
    return vocoder


def _resumed_vocoder(plan: Plan, mel: MelConvention) -> Vocoder | None:
    options, kept = plan.options, plan.options.out / VOCODER_FOLDER
    if is_stored_folder(kept) and (plan.settings.adapt_vocoder or not options.vocoder):
        return read_vocoder(kept)
    if options.start and not is_stored_folder(options.out):  # it was killed in its first save
        return _carried_vocoder(plan, mel, load_start(options.start))
    return choose_vocoder(mel, options.vocoder, None)


def _voice_job(
    plan: Plan, config: VoiceConfig, vocoder: Vocoder | None, utterances: list[Utterance]
) -> Job:
    built = config
    if not plan.settings.dropout:
        built = VoiceConfig.model_validate(voice_setup.without_dropout(config.model_dump()))
    voice = Voice(config, build_network(built), vocoder)
    adapts = plan.settings.adapt_vocoder and trainable_part(vocoder) is not None
    return Job(config, voice, voice, vocoder if adapts else None, utterances)


def _fresh_voice(plan: Plan, shapes: Fields, report: Report) -> Job:
    config = voice_setup.new_config(plan.options, shapes, plan.clips)
    vocoder = choose_vocoder(config.mel, plan.options.vocoder, None)
    utterances = _utterances(plan.clips, config.mel, config, report)
    return _voice_job(plan, voice_setup.fitted(config, utterances, None), vocoder, utterances)


def _fine_tuned_voice(plan: Plan, start: Voice, report: Report) -> Job:
    config = voice_setup.tuned_config(plan.options, start, plan.clips)
    vocoder = _carried_vocoder(plan, config.mel, start)
    utterances = _utterances(plan.clips, config.mel, config, report)
    job = _voice_job(plan, voice_setup.fitted(config, utterances, start), vocoder, utterances)
    assert job.voice is not None
    voice_setup.take_weights(job.voice, start)
    return job


def _resumed_voice(plan: Plan, run: TrainingCheckpoint, report: Report) -> Job:
    read_edited_config(plan.options.out)  # reports an invalid edit before any training
    config = VoiceConfig.model_validate_json(run.config)
    vocoder = _resumed_vocoder(plan, config.mel)
    utterances = _utterances(plan.clips, config.mel, config, report)
    speakers = {utterance.recording.clip.speaker for utterance in utterances}
    if len(speakers) > 1 and (new := speakers - set(config.speakers)):
        raise TrainingError(
            f"{plan.options.out} has no speaker {min(new)!r}; train --from it to add one"
        )
    return _voice_job(plan, config, vocoder, utterances)


def _vocoder_and_teacher(plan: Plan) -> tuple[Vocoder, Voice | None]:
    """From a voice, the vocoder learns that voice's own mels."""
    match plan.beginning:
        case Fresh(shapes):
            network, mel = shaped(SourceFilterConfig(), shapes)
            return build_vocoder(VocoderConfig(network=network, mel=mel)), None
        case FineTuned(Voice() as voice):
            config = VocoderConfig(network=SourceFilterConfig(), mel=voice.config.mel)
            return voice.vocoder or build_vocoder(config), voice
        case FineTuned(start):
            assert isinstance(start, Vocoder)
            return start, None
        case Resumed(run):
            source = load_start(plan.options.start) if plan.options.start else None
            vocoder = build_vocoder(VocoderConfig.model_validate_json(run.config))
            return vocoder, source if isinstance(source, Voice) else None


def _vocoder_job(plan: Plan, report: Report) -> Job:
    (vocoder, teacher), name = _vocoder_and_teacher(plan), plan.options.start
    if not trainable_part(vocoder):
        raise TrainingError(f"the vocoder of {name} is not one that melserve can train")
    if vocoder.mel.normalised:
        raise TrainingError(f"{name} has lost its mel statistics; fine-tune the voice itself")
    if vocoder.mel.hop % 2:
        raise TrainingError("the light vocoder needs an even mel.hop")
    utterances = _utterances(plan.clips, vocoder.mel, teacher.config if teacher else None, report)
    return Job(config_of(vocoder), vocoder, teacher, vocoder, utterances)


def make_job(plan: Plan, report: Report) -> Job:
    if plan.options.model == "vocoder":
        return _vocoder_job(plan, report)
    match plan.beginning:
        case Fresh(shapes):
            return _fresh_voice(plan, shapes, report)
        case FineTuned(start):
            assert isinstance(start, Voice)  # the plan has refused a vocoder
            return _fine_tuned_voice(plan, start, report)
        case Resumed(run):
            return _resumed_voice(plan, run, report)
