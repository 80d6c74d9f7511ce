"""How likely each frame of a recording is to be speech, by Silero VAD, and how loud it is."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tqdm import tqdm

from melserve.models.audio.files import Samples, read_blocks
from melserve.models.cache import cache_path, read_cache_entry, write_cache_entry
from melserve.models.training.cutting.audio import ANALYSIS_RATE, decibels

VERSION = b"1"  # raise it when the measurement changes
# Silero's own wrapper takes a whole recording at once, and importing it leaves torch one thread.
MODEL_FILE = "silero_vad/data/silero_vad_16k_sequence.onnx"
FRAME, CONTEXT, STATE_WIDTH = 512, 64, 128  # the model's
FRAME_SECONDS = FRAME / ANALYSIS_RATE
SURELY_SPEECH, PERHAPS_SPEECH = 0.5, 0.3  # probabilities
WANTED_PEAK, MOST_GAIN = 0.5, 30.0  # the model misses speech that was recorded very quietly


class Activity(NamedTuple):
    speech: NDArray[np.float32]  # [frames]: probabilities
    levels: NDArray[np.float32]  # in dB


@cache
def _session() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        str(distribution("silero-vad").locate_file(MODEL_FILE)), options, ["CPUExecutionProvider"]
    )


def _frames(path: Path) -> Iterator[Samples]:
    """Blocks of [frames, CONTEXT + FRAME]: each frame follows the end of the one before it."""
    held = np.zeros(CONTEXT, np.float32)
    for block in read_blocks(path, ANALYSIS_RATE, skips_damage=True):
        if not np.isfinite(block).all():
            raise ValueError("its samples are not finite")
        held = np.concatenate([held, block])
        if count := (len(held) - CONTEXT) // FRAME:
            yield sliding_window_view(held, CONTEXT + FRAME)[::FRAME]
            held = held[count * FRAME :]


def _measure(path: Path, bar: "tqdm[Any]") -> NDArray[np.float32]:
    hidden = cell = np.zeros((1, 1, STATE_WIDTH), np.float32)
    parts = [np.zeros((2, 0), np.float32)]
    for frames in _frames(path):
        gain = np.float32(np.clip(WANTED_PEAK / np.abs(frames).max(initial=1e-6), 1, MOST_GAIN))
        inputs = {"input": frames * gain, "h": hidden, "c": cell}
        speech, hidden, cell = _session().run(["speech_probs", "hn", "cn"], inputs)
        parts.append(np.stack([speech.ravel(), decibels(frames[:, CONTEXT:])]))
        bar.update(len(frames) * FRAME_SECONDS)
    return np.concatenate(parts, 1)


def measure_activity(path: Path, digest: bytes, bar: "tqdm[Any]") -> Activity:
    """`digest` is the file's, and `bar` counts seconds. Raises OSError or ValueError."""
    stored = cache_path("activity", VERSION, digest)
    content = read_cache_entry(stored)
    if content is None:
        rows = _measure(path, bar)
        write_cache_entry(stored, rows.astype(np.float32).tobytes())
    else:
        rows = np.frombuffer(bytearray(content), np.float32).reshape(len(Activity._fields), -1)
        bar.update(rows.shape[1] * FRAME_SECONDS)
    return Activity(*rows)
