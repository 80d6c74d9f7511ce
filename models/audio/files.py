"""Reading recordings."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

import av
import numpy as np
import soxr
from av.container import InputContainer
from numpy.typing import NDArray

Samples = NDArray[np.float32]
# Demuxers that would open other files, network addresses or devices.
INDIRECT_FORMATS = {"concat", "dash", "hls", "image2", "imf", "lavfi", "rtp", "rtsp", "sap", "sdp"}
# Telephony files have no header. By suffix: the demuxer and the sample rate.
HEADERLESS_FORMATS = {
    ".g722": ("g722", 16000),
    ".g729": ("g729", 8000),
    ".gsm": ("gsm", 8000),
    **dict.fromkeys((".ulaw", ".mulaw", ".ul"), ("mulaw", 8000)),
    **dict.fromkeys((".alaw", ".al"), ("alaw", 8000)),
    ".sln": ("s16le", 8000),
    **{f".sln{khz}": ("s16le", khz * 1000) for khz in (16, 24, 32, 48)},
}
FIXED_RATE_FORMATS = ("g722", "g729")  # their demuxers have no sample_rate option
BLOCK_SAMPLES = 2**17


def resample(samples: Samples, from_rate: float, to_rate: float) -> Samples:
    if from_rate == to_rate:
        return samples
    return np.asarray(soxr.resample(samples, from_rate, to_rate))


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    formats = ",".join(sorted(av.formats_available - INDIRECT_FORMATS))
    options = {"format_whitelist": formats, "protocol_whitelist": "none"}
    format_name = None
    if path.suffix.lower() in HEADERLESS_FORMATS:
        format_name, sample_rate = HEADERLESS_FORMATS[path.suffix.lower()]
        if format_name not in FIXED_RATE_FORMATS:
            options["sample_rate"] = str(sample_rate)
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", format_name, container_options=options) as container,
        ):
            if not container.streams.audio:
                raise ValueError("it has no audio stream")
            yield container
    except av.FFmpegError as error:
        raise ValueError(error.strerror) from error


def has_audio_stream(path: Path) -> bool:
    try:
        with _opened(path):
            return True
    except (OSError, ValueError):
        return False


def stated_seconds(path: Path) -> float:
    """About how long it lasts, or 0 where the file does not say."""
    with _opened(path) as container:
        return (container.duration or 0) / av.time_base


def _frames(path: Path, skips_damage: bool) -> Iterator[av.AudioFrame]:
    with _opened(path) as container:
        for packet in container.demux(container.streams.audio[0]):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                if not skips_damage:
                    raise


def first_sample_rate(path: Path) -> int:
    return next(_frames(path, skips_damage=True)).sample_rate


def _mono(path: Path, skips_damage: bool) -> Iterator[tuple[int, Samples]]:
    """Blocks with their rate. In files that were joined, the rate and the channels may change."""
    frames = _frames(path, skips_damage)
    for (rate, *_), own in groupby(frames, lambda f: (f.sample_rate, f.layout.name, f.format.name)):
        planar = av.AudioResampler("fltp", frame_size=BLOCK_SAMPLES)
        for frame in chain(own, [None]):
            for block in planar.resample(frame):
                yield rate, np.asarray(block.to_ndarray(), np.float32).mean(0)


def read_blocks(path: Path, sample_rate: int, skips_damage: bool = False) -> Iterator[Samples]:
    """A few seconds at a time, in mono. Raises OSError or ValueError with the cause."""
    for rate, blocks in groupby(_mono(path, skips_damage), itemgetter(0)):
        if rate == sample_rate:
            yield from (block for _, block in blocks)
            continue
        stream = soxr.ResampleStream(rate, sample_rate, 1)
        yield from (stream.resample_chunk(block) for _, block in blocks)
        yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def read_mono(path: Path, sample_rate: int, most_seconds: float = math.inf) -> Samples:
    """Reading ends soon after `most_seconds`. Raises OSError or ValueError with the cause."""
    blocks, length = [np.zeros(0, np.float32)], 0
    for block in read_blocks(path, sample_rate):
        blocks.append(block)
        if (length := length + len(block)) > most_seconds * sample_rate:
            break
    return np.concatenate(blocks)
