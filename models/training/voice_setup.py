"""The voice that a run begins with: a preset or another voice, fitted to the corpus."""

import logging
from collections.abc import Sequence

import torch

from melserve.models.audio.mel import MelScale
from melserve.models.errors import TrainingError, VoiceError
from melserve.models.fastspeech2 import config as fastspeech2
from melserve.models.tacotron2 import config as tacotron2
from melserve.models.text import ipa
from melserve.models.text.registry import LANGUAGES, language_code, language_of, new_text_config
from melserve.models.text.tokens import ENGLISH, TextConfig
from melserve.models.text.verbatim import Verbatim
from melserve.models.text.words import Word
from melserve.models.training.batches import measure_scales, sample_of
from melserve.models.training.corpus.clip import ONLY_SPEAKER, Clip
from melserve.models.training.options import TrainingOptions
from melserve.models.training.prepare import Utterance
from melserve.models.training.settings import Fields, shaped
from melserve.models.voice import Voice, VoiceConfig

logger = logging.getLogger(__name__)

PRESETS: dict[tuple[str, str], fastspeech2.FastSpeech2Config | tacotron2.Tacotron2Config] = {
    ("fastspeech2", "small"): fastspeech2.SMALL,
    ("fastspeech2", "reference"): fastspeech2.FastSpeech2Config(),
    ("tacotron2", "small"): tacotron2.SMALL,
    ("tacotron2", "reference"): tacotron2.Tacotron2Config(),
}
SPEAKER_TABLE = "speaker_embedding.weight"
SYMBOL_TABLES = ("embedding.weight", "encoder.embedding.weight")  # FastSpeech2's, Tacotron2's
NORMALISED_LIMIT = 50  # a bucket's edge beyond it is in Hz or in raw energy


def _sounds(clips: Sequence[Clip], phonemes: bool) -> list[str]:
    texts = ((phonemes and clip.phonemes) or clip.text for clip in clips)
    reader = Verbatim(new_text_config("phonemes" if phonemes else "characters", sounds=()))
    events = (event for text in texts for event in reader.scan_whole(text))
    sounds = {sound for event in events if isinstance(event, Word) for sound in event.phones or ()}
    return sorted(sound for sound in sounds if phonemes or not sound.isdecimal())


def _new_text(options: TrainingOptions, clips: Sequence[Clip]) -> TextConfig:
    """Outside English, `--tokens` says that the transcripts are to be taken as written."""
    language = options.language or ENGLISH
    if language == ENGLISH or (language_code(language) in LANGUAGES and not options.tokens):
        try:
            return new_text_config(options.tokens or "phonemes", language)
        except VoiceError as error:
            advice = "or give --tokens characters, to take the transcripts as written"
            raise TrainingError(f"{error}; {advice}") from None
    kind = options.tokens or "characters"
    logger.info("the transcripts are taken as written, and their %s are the symbols", kind)
    return new_text_config(kind, language, _sounds(clips, kind == "phonemes"))


def new_config(options: TrainingOptions, shapes: Fields, clips: Sequence[Clip]) -> VoiceConfig:
    preset = PRESETS[options.model, options.size or "small"]
    network, mel = shaped(preset, shapes)
    return VoiceConfig(
        network=network,
        text=_new_text(options, clips),
        mel=mel,
        mel_scale=MelScale(mean=(-5 / mel.nats,), std=(2 / mel.nats,)),
    )


def tuned_config(options: TrainingOptions, start: Voice, clips: Sequence[Clip]) -> VoiceConfig:
    config = start.config
    if config.network.kind != options.model:
        raise TrainingError(f"--from {options.start} is not a {options.model} voice")
    if options.language not in (None, config.text.language):
        config = config.model_copy(update={"text": _new_text(options, clips)})
    elif options.tokens not in (None, config.text.kind):
        raise TrainingError(f"--from {options.start} reads {config.text.kind}; leave --tokens out")
    # Where a checkpoint has lost its mel statistics, `fitted` measures the corpus's.
    return config.model_copy(update={"mel": config.mel.model_copy(update={"normalised": False})})


def fitted(
    config: VoiceConfig, utterances: Sequence[Utterance], start: Voice | None
) -> VoiceConfig:
    """The config with what it records of the corpus."""
    fields = config.model_dump()
    longest = max(len(utterance.tokens) for utterance in utterances)
    fields["text"]["max_tokens"] = max(longest, config.text.max_tokens if start else 0)
    speakers = tuple(dict.fromkeys(item.recording.clip.speaker for item in utterances))
    fields["speakers"] = speakers if len(speakers) > 1 else (ONLY_SPEAKER,)
    fields["speaker_traits"] = {
        name: traits
        for name, traits in config.speaker_traits.items()
        if name in speakers and len(speakers) > 1
    }
    if start and start.config.mel.normalised:
        mel = torch.cat([item.recording.features().mel for item in sample_of(utterances)])
        fields["mel_scale"] = MelScale.of(mel.mean(0), mel.std(0).clamp(min=0.1))
    if config.network.kind == "fastspeech2":
        scales = measure_scales(utterances, config)
        fields["network"]["pitch"]["scale"], fields["network"]["energy"]["scale"] = scales
    return VoiceConfig.model_validate(fields)


def without_dropout(fields: Fields) -> Fields:
    return {
        name: without_dropout(value)
        if isinstance(value, dict)
        else (0.0 if name.endswith(("dropout", "zoneout")) else value)
        for name, value in fields.items()
    }


def _symbol_rows(new: TextConfig, old: TextConfig, table: torch.Tensor) -> torch.Tensor:
    """Each symbol starts near the old one that sounds most like it, or else near their mean."""
    ours, theirs = language_of(new), language_of(old)
    spelt = {written: symbol for symbol, written in old.spellings if symbol not in old.symbols}
    rows = {
        theirs.ipa_of(spelt.get(symbol, symbol)): row
        for symbol, row in zip(old.symbols, table, strict=True)
    }
    alike = [ipa.nearest(ours.ipa_of(symbol), rows) for symbol in new.symbols]
    start = torch.stack([rows[sound] if sound else table.mean(0) for sound in alike])
    is_new = torch.tensor([ours.ipa_of(symbol) not in rows for symbol in new.symbols])
    return start + 0.3 * table.std() * torch.randn_like(start) * is_new[:, None]


def take_weights(voice: Voice, start: Voice) -> None:
    """A speaker that the old voice had keeps its embedding; a new one starts near their mean."""
    weights, fresh = start.network.state_dict(), voice.network.state_dict()
    known = weights.pop(SPEAKER_TABLE, None)
    if (table := fresh.get(SPEAKER_TABLE)) is not None and known is not None:
        rows = dict(zip(start.config.speakers, known, strict=True))
        for row, name in zip(table, voice.config.speakers, strict=True):
            row.copy_(rows.get(name, row + known.mean(0)))
    for name in list(weights):
        if name in SYMBOL_TABLES and voice.config.text.symbols != start.config.text.symbols:
            weights[name] = _symbol_rows(voice.config.text, start.config.text, weights[name])
        if name.endswith(".edges") and weights[name].abs().max() > NORMALISED_LIMIT:
            del weights[name]
    voice.network.load_state_dict(fresh | weights)
