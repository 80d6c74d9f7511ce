"""What is wrong with a request is found here, before any sound is made."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from melserve.models.errors import InputError
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.notices import warn
from melserve.models.text.ssml import is_ssml
from melserve.models.text.words import Piece, Prosody, Word
from melserve.service import limits
from melserve.service.engine.controls import Controls
from melserve.service.engine.voice import ServedVoice
from melserve.service.errors import NotFoundError
from melserve.service.request import SpeechOptions

SECONDS_A_CHARACTER = 0.055
LEAST_SHARE = 0.7  # of the expected length, that even a fast speaker takes
FORESEEN_CHARACTERS = 1000  # of a stream, whose warnings are sent ahead of its sound
LONG_SECONDS = 1800  # a whole reply that may be longer has its text read through first


def check_size(options: SpeechOptions, characters: int) -> None:
    if characters > limits.TEXT_CHARACTERS:
        raise InputError(
            f"text has {characters:,} characters, and the limit is {limits.TEXT_CHARACTERS:,}; "
            "send it in parts"
        )
    if options.traces and characters > limits.TRACED_CHARACTERS:
        raise InputError(
            f"include: {options.traces[0]} needs a text of at most "
            f"{limits.TRACED_CHARACTERS:,} characters",
            "include",
        )


def check_length(seconds: float) -> None:
    if seconds > limits.AUDIO_SECONDS:
        raise InputError(
            f"the speech is longer than the limit of {limits.AUDIO_SECONDS} s; "
            "stream it, or send it in parts"
        )


def controls_for(options: SpeechOptions, voice: ServedVoice) -> tuple[Controls, list[str]]:
    """With the warnings about them."""
    audio, speakers = options.format != "mel", voice.config.speakers
    if options.speaker is not None and options.speaker not in speakers:
        raise NotFoundError("speaker", options.speaker, speakers)
    for name in voice.fixed_factors(audio):
        if getattr(options, name) != 1:
            advice = "omit it" if name in voice.fixed_factors(audio=True) else "ask for audio"
            raise InputError(f"{voice.name} cannot apply {name} to this output; {advice}", name)
    if "stop_logits" in options.include and not voice.has_gate:
        raise InputError(f"include: {voice.name} has no gate, and so no stop_logits", "include")
    warnings = [
        f"{name} has no effect: {voice.name} has no gate"
        for name in ("stop_threshold", "guard")
        if getattr(options, name) is not None and name not in voice.controls
    ]
    controls = Controls(
        stop_threshold=options.stop_threshold,
        max_steps=options.max_decoder_steps,
        guard=options.guard is not False,
        seed=options.seed,
        speaker=0 if options.speaker is None else speakers.index(options.speaker),
        prosody=Prosody(options.speed, options.pitch, options.energy),
        audio=audio,
        trace=bool(options.traces),
        with_phonemes="phonemes" in options.include,
        with_mel="mel" in options.include,
    )
    return controls, warnings


def drop_fixed_factors(
    piece: Piece, voice: ServedVoice, controls: Controls, warnings: list[str]
) -> None:
    """Takes out of a piece what its SSML asks for and the voice cannot do."""
    parts: list[Piece | Word] = [piece, *piece.words]
    for name in voice.fixed_factors(controls.audio):
        for part in parts:
            if getattr(part.prosody, name) != 1:
                part.prosody = replace(part.prosody, **{name: 1.0})
                warn(warnings, f"Ignored SSML's {name}: {voice.name} cannot apply it here.")


def _expected_seconds(piece: Piece, voice: ServedVoice, controls: Controls) -> float:
    lengths = ((len(word.text) + 1) / controls.prosody_of(word).speed for word in piece.words)
    seconds = sum(lengths) * SECONDS_A_CHARACTER
    if controls.max_steps:
        frames = controls.max_steps * getattr(voice.config.network, "reduction", 1)
        seconds = min(seconds, frames / voice.config.mel.frame_rate)
    return piece.pause + seconds


def parsed_bytes(text: str | Sequence[str], options: SpeechOptions) -> int:
    """The memory that a request's markup, list and lexicon take once they are parsed."""
    texts = [text] if isinstance(text, str) else text
    markup = sum(own.count(sign) for own in texts if is_ssml(own) for sign in "<&\n\r")
    return 500 * markup + 2000 * len(texts) + 600 * len(options.lexicon or ())


def rough_seconds(characters: int, controls: Controls) -> float:
    return characters * SECONDS_A_CHARACTER / controls.prosody.speed


def needs_reading(text: str | Sequence[str], controls: Controls, stream: bool) -> bool:
    """Any other text's first piece, which comes ahead of all sound, shows what is wrong with it."""
    if not isinstance(text, str) or is_ssml(text):
        return True
    return not stream and rough_seconds(len(text), controls) > LONG_SECONDS


def read_through(
    text: str | Sequence[str],
    front_end: FrontEnd,
    voice: ServedVoice,
    controls: Controls,
    stream: bool,
    check_ended: Callable[[], None],
) -> float:
    """Raises what is wrong with a text, or with any of a list. Returns the seconds to expect."""
    texts, seconds = [text] if isinstance(text, str) else text, 0.0
    is_long = rough_seconds(sum(map(len, texts)), controls) > LONG_SECONDS
    for index, own in enumerate(texts):
        try:
            for piece in front_end.pieces(own, []):
                check_ended()
                if stream or not (is_long or is_ssml(own)):
                    seconds += rough_seconds(len(own), controls)
                    break
                seconds += _expected_seconds(piece, voice, controls)
                if not stream and LEAST_SHARE * seconds > limits.AUDIO_SECONDS:
                    return seconds
        except InputError as error:
            if isinstance(text, str) or error.param != "text":
                raise
            raise InputError(f"text[{index}]: {error}", f"text[{index}]") from error
    return seconds


def foresee_warnings(
    text: str, front_end: FrontEnd, voice: ServedVoice, controls: Controls, warnings: list[str]
) -> None:
    """Adds those about the start of a text. Its faults are left for the synthesis to report."""
    with suppress(InputError):
        for piece in front_end.pieces(text, warnings):
            drop_fixed_factors(piece, voice, controls, warnings)
            if piece.words and (place := piece.words[0].span[0]) > FORESEEN_CHARACTERS:
                warnings.append(f"Only a JSON stream has the warnings after character {place}.")
                return
