"""`melserve say`. The text, the audio and the captions are streamed through files."""

import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path
from typing import Any, BinaryIO

from tqdm import tqdm

from melserve.models.errors import InputError, MelserveError
from melserve.models.loading import BUNDLED_VOICES
from melserve.models.output_files import open_output, spool_output
from melserve.models.text_files import iter_text_blocks, iter_text_file
from melserve.service.captions import CAPTION_SUFFIXES, write_captions
from melserve.service.commands.tuning import tune_for_speaking
from melserve.service.encoding import format_of
from melserve.service.engine.chunk import TimedWord
from melserve.service.library.stream import SpeechStream
from melserve.service.library.synthesizer import load
from melserve.service.request import SpeechOptions, validated
from melserve.service.settings import MAX_SECONDS, SaySettings, SpeakingSettings
from melserve.service.spooled_text import spool_text

logger = logging.getLogger(__name__)

STANDARD_STREAM = Path("-")
PROGRESS_LOG_SECONDS = 600  # of audio, between two log lines if stderr is not a terminal


def _get_request_fields(settings: SaySettings) -> dict[str, Any]:
    """Validate the request's fields, so that an error is reported before the voice is loaded."""
    names = SpeechOptions.model_fields.keys() - {"voice", "lexicon"}
    fields = settings.model_dump(include=names, exclude_none=True)
    if settings.no_guard:
        fields["guard"] = False
    if "format" not in fields:
        fields["format"] = (
            "wav" if settings.output == STANDARD_STREAM else format_of(settings.output)
        )
    try:
        validated(SpeechOptions, fields)
    except InputError as error:
        raise MelserveError(f"--{error}".replace("_", "-")) from error
    return fields


def _check_paths(settings: SaySettings) -> None:
    if settings.captions and settings.captions.suffix.lower() not in CAPTION_SUFFIXES:
        raise MelserveError(f"--captions takes a .srt or .vtt file, not {settings.captions}")
    paths = {
        f"--{name}": path
        for name in ("input", "lexicon", "output", "captions")
        if (path := getattr(settings, name)) not in (None, STANDARD_STREAM)
    }
    for first, second in combinations(paths, 2):
        if os.path.realpath(paths[first]) == os.path.realpath(paths[second]):
            raise MelserveError(f"{first} and {second} are the same file, {paths[second]}")


def _select_input(settings: SaySettings) -> Iterable[str]:
    """Return the blocks of the text."""
    text = settings.text
    if text == "-" or settings.input == STANDARD_STREAM:
        return iter_text_blocks(sys.stdin.buffer, "standard input")
    if settings.input is not None:
        return iter_text_file(settings.input)
    assert text is not None  # SaySettings requires one of the two
    if os.path.isfile(text):  # noqa: PTH113 - Path.is_file raises for a long text on Python 3.12
        message = f"{text} is a file; pass --input {text} to speak its content"
        if Path(text).suffix or os.sep in text:
            raise MelserveError(f"{message}, or send its name on standard input")
        logger.warning("warning: %s", message)  # a single word may match a file by coincidence
    return [text]


def _encode_speech(speech: SpeechStream, file: BinaryIO, text_length: int) -> Iterator[TimedWord]:
    """Write the audio to `file`, report the progress, and yield each word once it is encoded."""
    next_log_seconds = PROGRESS_LOG_SECONDS
    with tqdm(total=text_length, unit="char", unit_scale=True, delay=1, disable=None) as bar:
        encoder = speech.encoder(file)
        for chunk in speech.voice_chunks():
            encoder.write(chunk.data)
            for word in chunk.words:
                bar.update(word.span[1] - bar.n)
                if bar.disable and word.end >= next_log_seconds:
                    next_log_seconds += PROGRESS_LOG_SECONDS
                    percent = 100 * word.span[1] // text_length
                    logger.info("%d%% of the text, %d minutes of audio", percent, word.end // 60)
                yield word
        encoder.finish()
        file.flush()  # so that a full disk is detected before the captions are replaced
        bar.update(text_length - bar.n)


def run(settings: SaySettings) -> None:
    _check_paths(settings)
    fields = _get_request_fields(settings)
    options = settings.model_dump(include=set(SpeakingSettings.model_fields))
    with ExitStack() as stack:
        # Unwind on SIGTERM, which deletes the temporary files on any file system.
        handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, handler)
        # The input is decoded and the outputs are opened first, so their errors come early.
        text = stack.enter_context(spool_text(_select_input(settings)))
        audio_file = stack.enter_context(
            spool_output(sys.stdout.buffer)
            if settings.output == STANDARD_STREAM
            else open_output(settings.output)
        )
        if settings.captions:
            caption_file = stack.enter_context(open_output(settings.captions))
        tune_for_speaking(settings)
        with (
            load(
                settings.voice or BUNDLED_VOICES[0], request_timeout=MAX_SECONDS, **options
            ) as tts,
            tts.stream(text.iter_blocks(), live=False, **fields) as speech,
        ):
            speech.remove_length_limits()
            words = _encode_speech(speech, audio_file, text.length)
            if settings.captions:
                write_captions(caption_file, settings.captions.suffix, text, words)
            else:
                for _ in words:
                    pass
    for warning in speech.warnings:
        logger.warning("warning: %s", warning)
    if speech.stop_reason == "max_steps":
        logger.warning("warning: the speech was cut short by the step limit")
