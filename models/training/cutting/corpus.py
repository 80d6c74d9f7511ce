"""Makes a corpus of clips from recordings: find the speech, transcribe, cut, match and keep."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import median

from tqdm import tqdm

from melserve.models.audio.files import stated_seconds
from melserve.models.errors import TrainingError
from melserve.models.text.registry import language_code
from melserve.models.training.cutting import kept
from melserve.models.training.cutting.cuts import (
    NO_WORDS,
    Cut,
    contrast,
    cut_passage,
    without_noisy,
)
from melserve.models.training.cutting.matching import TranscriptFinder, reader_of
from melserve.models.training.cutting.passages import find_passages
from melserve.models.training.cutting.sources import SourceRecording
from melserve.models.training.cutting.transcription import Place, Transcriber
from melserve.models.training.cutting.voice_activity import Activity, measure_activity
from melserve.models.training.parallel import in_parallel

logger = logging.getLogger(__name__)

# Whisper's probabilities. It takes related languages for each other, and an accent for a language.
LEAST_FOR_GIVEN_LANGUAGE, LEAST_FOR_ENGLISH = 0.002, 0.2
WHISPERS_CODES = {"nb": "no", "jv": "jw", "fil": "tl", "cmn": "zh"}
LEAST_FOUND = 0.2  # of the speech or of the transcript, whichever is shorter
LEAST_CONTRAST = 25  # in dB; a recording with less is warned of
NOT_FOUND = "its words are not in the transcript"


class _UnusableRecordingError(Exception):
    """The other recordings are still used."""


def _activities(sources: Sequence[SourceRecording]) -> list[Activity | str]:
    """Or why a recording is unreadable."""

    def seconds(source: SourceRecording) -> float:
        try:
            return stated_seconds(source.path)
        except (OSError, ValueError):
            return 0

    def measure(source: SourceRecording) -> Activity | str:
        try:
            return measure_activity(source.path, source.audio_digest, bar)
        except ValueError as error:
            return f"cannot read {source.path} as audio: {error}"

    form = "{l_bar}{bar}| [{elapsed}<{remaining}]"
    total = sum(map(seconds, sources))
    with tqdm(desc="finding speech", total=total, bar_format=form, disable=None) as bar:
        return in_parallel(measure, sources)


def _language(transcriber: Transcriber, places: Sequence[Place], given: str | None) -> str:
    """In the wrong language Whisper would translate, and the texts would be of no use."""
    shares = transcriber.language_probabilities(places)
    likeliest = max(shares, key=shares.__getitem__)
    if given is None:
        language = "en" if shares.get("en", 0) >= LEAST_FOR_ENGLISH else likeliest
        logger.info("the language is taken to be %s; --language sets another", language)
        return language
    if (code := _whispers(given)) not in shares:
        raise TrainingError(
            f"the transcriber does not know the language {given}; cut the recordings into clips "
            "of up to 30 s, and give each its text"
        )
    if shares[code] < LEAST_FOR_GIVEN_LANGUAGE:
        raise TrainingError(
            f"the speech seems to be in the language {likeliest}, and the voice's is {given}; "
            f"give --language {likeliest}"
        )
    return given


def _whispers(language: str) -> str:
    return WHISPERS_CODES.get(code := language_code(language), code)


def _matched(cuts: list[Cut], source: SourceRecording, finder: TranscriptFinder) -> list[Cut]:
    texts = [finder.find(cut.text) for cut in cuts]
    heard, found = (
        sum(map(str.isalpha, "".join(own))) for own in ([c.text for c in cuts], filter(None, texts))
    )
    if not found or found < LEAST_FOUND * min(heard, len(finder)):
        example = max((cut.text for cut in cuts), key=len)
        raise _UnusableRecordingError(
            f"the transcript {source.transcript_name} is not of {source.path}, which says "
            f"{example[:100]!r}. Give the right one, or remove it to have the recording transcribed"
        )
    return [
        cut._replace(text=text) if text else cut._replace(fault=cut.fault or NOT_FOUND)
        for cut, text in zip(cuts, texts, strict=True)
    ]


def _checked(
    cuts: list[Cut], source: SourceRecording, activity: Activity, finder: TranscriptFinder | None
) -> list[Cut]:
    """Each with its final text, and its fault if it is left out."""
    if all(cut.fault == NO_WORDS for cut in cuts):
        raise _UnusableRecordingError(f"no speech was found in {source.path}")
    cuts = without_noisy(cuts, activity)
    if finder is None:
        cuts = [cut._replace(fault=cut.fault or cut.doubt) for cut in cuts]
    else:
        cuts = _matched(cuts, source, finder)
    # The comma tells training that the sentence goes on.
    return [cut._replace(text=cut.text + "," * cut.text[-1:].isalnum()) for cut in cuts]


def _report(
    folder: Path,
    cuts: dict[SourceRecording, list[Cut]],
    activities: dict[SourceRecording, Activity],
) -> None:
    usable = [(source, cut.span) for source, own in cuts.items() for cut in own if not cut.fault]
    left_out = sum(cut.fault not in ("", NO_WORDS) for own in cuts.values() for cut in own)
    seconds = sum(end - start for _, (start, end) in usable)
    logger.info(
        "%s lists %d new clips (%.1f minutes); %d more are in %s, with the reasons",
        folder / kept.LIST_FILE, len(usable), seconds / 60, left_out, kept.LEFT_OUT_FILE,
    )  # fmt: skip
    if median(contrast(activities[source], span) for source, span in usable) < LEAST_CONTRAST:
        logger.warning(
            "most of the speech has noise or music behind it, which the voice will learn"
        )


def make_corpus(
    sources: Sequence[SourceRecording], folder: Path, language: str | None, transcriber: Transcriber
) -> None:
    """Adds the recordings that `folder` lacks. With no `language`, it is detected."""
    record = kept.read_record(folder)
    if gone := record.recordings.keys() - {source.key for source in sources}:
        raise TrainingError(
            f"{folder} was cut from another recording or transcript ({record.recordings[min(gone)]}"
            "); delete that folder to cut again, or choose another --out"
        )
    sources = [source for source in sources if source.key not in record.recordings]
    results = dict(zip(sources, _activities(sources), strict=True)) if sources else {}
    faults = [own for own in results.values() if isinstance(own, str)]
    activities = {source: own for source, own in results.items() if not isinstance(own, str)}
    passages = {source: find_passages(own) for source, own in activities.items()}
    places = [(source.path, passage) for source, own in passages.items() for passage in own]
    heard, language = {}, record.language or language
    if places:
        minutes = sum(passage.seconds for _, passage in places) / 60
        logger.info("transcribing %.1f minutes of speech with %s", minutes, transcriber.name)
        language = _language(transcriber, places, language)
        heard = transcriber.transcribe(places, _whispers(language))
    code = language_code(language or "en")
    finder_of = cache(lambda text: TranscriptFinder(text, reader_of(code)) if text else None)
    cuts = {}
    for source, own in passages.items():
        found = [
            cut for passage in own for cut in cut_passage(passage, heard[source.path, passage])
        ]
        try:
            cuts[source] = _checked(found, source, activities[source], finder_of(source.transcript))
        except _UnusableRecordingError as error:
            faults.append(str(error))
    is_usable = any(not cut.fault for own in cuts.values() for cut in own)
    if cuts and not is_usable:
        source, (first, *_) = next(iter(cuts.items()))
        faults.append(
            f"no clear speech was found in {source.path}; of its first clip: {first.fault}"
        )
    for fault in faults if is_usable or record.recordings else faults[1:]:
        logger.warning("skipping a recording: %s", fault)
    if is_usable and language:
        kept.add_clips(folder, cuts, language)
        _report(folder, cuts, activities)
    elif not record.recordings:
        raise TrainingError(faults[0])
