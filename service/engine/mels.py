"""From a caller's mel to pieces. They are cut at its pauses, as they were when it was made."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from melserve.models.audio.mel import MelConvention
from melserve.models.errors import InputError
from melserve.models.text.words import Piece
from melserve.service import limits
from melserve.service.engine.chunk import Floats
from melserve.service.engine.controls import Controls
from melserve.service.engine.runners.base import Array, VoiceStages

# A mel's pauses are no deeper than recorded silence, which is all that a vocoder has met.
QUIETEST, QUIETEST_NORMALISED = 1e-5, -3.0
LOWEST, HIGHEST = -40, 15  # natural logarithms; sound at full scale is near 2
LONGEST_STEP = 2048  # frames, for a vocoder that must take a whole piece at once


@dataclass(slots=True)
class MelPiece(Piece):
    mel: Floats = field(kw_only=True)


def silence_level(mel: MelConvention) -> np.float32:
    quietest = math.log(max(mel.floor, QUIETEST)) / mel.nats
    return np.float32(QUIETEST_NORMALISED if mel.normalised else quietest)


def _refusal(cause: str) -> InputError:
    return InputError(f"mel: {cause}", "mel")


def _check_type(dtype: np.dtype[Any]) -> None:
    if dtype.kind != "f":
        raise _refusal(f"its type is {dtype.name}; send floats, such as float32")


def check_array(mel: Array) -> Array:
    """What can be said without its voice. A batch of one is taken for its only row."""
    _check_type(mel.dtype)
    mel = mel[0] if mel.ndim == 3 and len(mel) == 1 else mel
    if mel.ndim != 2 or not mel.size:
        raise _refusal(f"its shape is {mel.shape}; send frames by bands, with at least one frame")
    if len(mel) > limits.MEL_FRAMES:
        raise _refusal(f"its shape is {mel.shape}, and the limit is {limits.MEL_FRAMES:,} frames")
    return mel


def read_npy(content: bytes) -> Array:
    """Unlike `numpy.load`, it sets aside no memory on the word of the file's header."""
    file, npy = io.BytesIO(content), np.lib.format
    try:
        is_first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
    except Exception:  # the header is Python's syntax, which has errors of many kinds
        raise _refusal("the body is not a .npy file, such as numpy.save writes") from None
    _check_type(dtype)
    size, expected = len(content) - file.tell(), math.prod(shape) * dtype.itemsize
    if size != expected or not all(0 <= length <= len(content) for length in shape):
        raise _refusal(
            f"the file has {size:,} bytes of values, which do not fit its header's shape"
        )
    values = np.frombuffer(content, dtype, offset=file.tell())
    return check_array(values.reshape(shape, order="F" if is_fortran else "C"))


def _check_values(mel: Array, convention: MelConvention) -> None:
    if mel.shape[1] != convention.bands:
        advice = "transpose it" if len(mel) == convention.bands else "see its mel_convention"
        raise _refusal(
            f"its shape is {mel.shape}, and the voice takes frames by {convention.bands} bands; "
            + advice
        )
    if not (is_finite := np.isfinite(mel).all(1)).all():
        raise _refusal(f"frame {is_finite.argmin()} has a NaN or an infinite value")
    low, high = float(mel.min()), float(mel.max())
    if low * convention.nats < LOWEST or high * convention.nats > HIGHEST:
        raise _refusal(
            f"its values run from {low:.4g} to {high:.4g}, which no sound gives; "
            f"the voice takes the {convention.log} of magnitudes, and not decibels"
        )


def _in_steps(mel: Floats) -> Iterator[Floats]:
    """Cut at quiet frames."""
    while len(mel) > LONGEST_STEP:
        cut = LONGEST_STEP // 2 + mel[LONGEST_STEP // 2 : LONGEST_STEP].max(1).argmin()
        yield mel[:cut]
        mel = mel[cut:]
    yield mel


def pieces_of_mel(given: Array, stages: VoiceStages, controls: Controls) -> list[Piece]:
    convention, vocoder = stages.config.mel, stages.vocode.vocoder
    if controls.prosody.pitch != 1 and not vocoder.shifts_pitch:
        raise InputError("this voice's vocoder cannot apply pitch; omit it", "pitch")
    _check_values(given, convention)
    mel = np.asarray(given, np.float32)
    is_pause = (mel == silence_level(convention)).all(1)
    edges = np.flatnonzero(np.diff(is_pause, prepend=True, append=True)).tolist()
    pieces: list[Piece] = []
    done = 0
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        for part in (
            [mel[start:stop]] if vocoder.context is not None else _in_steps(mel[start:stop])
        ):
            pause = max(0, start - done) / convention.frame_rate
            pieces.append(MelPiece([], [], [], pause=pause, mel=part))
            done = stop
    return [*pieces, Piece([], [], [], pause=(len(mel) - done) / convention.frame_rate)]
