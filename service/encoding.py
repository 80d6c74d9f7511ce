"""From chunks of samples, or of a mel, to a file's bytes."""

import io
import struct
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from melserve.models.audio.mel import MelConvention
from melserve.models.errors import InputError
from melserve.service.engine.chunk import Floats
from melserve.service.request import AnyFormat, Format

KNEE, CEILING = 0.85, 0.98  # peaks above the knee are bent to stay under the ceiling
UNKNOWN_SIZE = 0xFFFFFFFF
BLOCK_BYTES = 3 * 2**15  # a multiple of three, so that each block can become base64 by itself


class Codec(NamedTuple):
    container: str
    name: str
    options: dict[str, str]


MEDIA_TYPES: dict[Format, str] = {
    "wav": "audio/wav",
    "flac": "audio/flac",
    "mp3": "audio/mpeg",
    "opus": "audio/ogg",
    "aac": "audio/aac",
    "pcm": "audio/pcm",
    "mulaw": "audio/basic",
    "alaw": "audio/x-alaw-basic",
    "mel": "application/x-npy",
}
CODECS: dict[AnyFormat, Codec] = {
    "flac": Codec("flac", "flac", {"compression_level": "3"}),
    "mp3": Codec("mp3", "libmp3lame", {"b": "64k", "compression_level": "7"}),
    "opus": Codec("ogg", "libopus", {"b": "48k", "compression_level": "2"}),
    "aac": Codec("adts", "aac", {"b": "64k", "aac_coder": "fast"}),
    "mulaw": Codec("mulaw", "pcm_mulaw", {}),
    "alaw": Codec("alaw", "pcm_alaw", {}),
    "float": Codec("f32le", "pcm_f32le", {}),
    "float_wav": Codec("wav", "pcm_f32le", {}),
    "mulaw_wav": Codec("wav", "pcm_mulaw", {}),
    "alaw_wav": Codec("wav", "pcm_alaw", {}),
}
DEFAULT_RATES: dict[AnyFormat, int] = {"opus": 24000, "mulaw": 8000, "alaw": 8000}
SUFFIXES: dict[str, Format] = {f".{name}": name for name in MEDIA_TYPES}
SUFFIXES |= {".npy": "mel", ".ogg": "opus", ".raw": "pcm", ".ulaw": "mulaw"}


def format_of(path: Path) -> Format:
    if (format := SUFFIXES.get(path.suffix.lower())) is None:
        raise InputError(
            f"{path} must end in one of {', '.join(SUFFIXES)}, unless you name its format", "format"
        )
    return format


def media_type_of(format: AnyFormat) -> str:
    plain: Any = "wav" if format.endswith("_wav") else "pcm" if format == "float" else format
    return MEDIA_TYPES[plain]


def bytes_a_second(format: AnyFormat, rate: int, mel: MelConvention) -> float:
    """For flac, a little more than speech takes."""
    by_rate = {"wav": 2, "pcm": 2, "flac": 1.3, "mulaw": 1, "alaw": 1, "float": 4}
    if format == "mel":
        return 4 * mel.bands * mel.frame_rate
    if width := by_rate.get(format.removesuffix("_wav")):
        return width * rate
    return 6500 if format == "opus" else 8200


def output_rate(format: AnyFormat, asked: int | None, voice_rate: int) -> int:
    rate = asked or DEFAULT_RATES.get(format, voice_rate)
    rates = [voice_rate] if format == "mel" else None
    if format in CODECS:
        rates = av.Codec(CODECS[format].name, "w").audio_rates
    if rates and rate not in rates:
        choices = ", ".join(str(rate) for rate in sorted(rates) if rate >= 8000)
        raise InputError(f"sample_rate: {format} takes {choices}, not {rate}", "sample_rate")
    return rate


def limited(samples: Floats) -> Floats:
    """The limiter has no memory, so that a stream equals the whole."""
    if len(samples) and max(samples.max(), -samples.min()) > KNEE:
        excess = (np.abs(samples) - KNEE).clip(0)
        room = CEILING - KNEE
        samples = samples - np.sign(samples) * (excess - room * np.tanh(excess / room))
    return samples


def to_int16(samples: Floats) -> NDArray[np.int16]:
    return np.asarray(np.rint(limited(samples) * np.float32(32767)), "<i2")


class _BlockFile(io.RawIOBase):
    """A file in blocks of one size. One growing buffer would leave holes in the heap, which in
    the end take as much memory again."""

    def __init__(self, is_sent_as_written: bool) -> None:
        self._is_sent, self._place = is_sent_as_written, 0
        self.blocks: list[bytearray] = []

    def seekable(self) -> bool:
        return not self._is_sent  # what has been sent cannot be revised, and a muxer must know

    def writable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._place = offset + (0, self._place, sum(map(len, self.blocks)))[whence]
        return self._place

    def tell(self) -> int:
        return self._place

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            index, start = divmod(self._place, BLOCK_BYTES)
            part, rest = rest[: BLOCK_BYTES - start], rest[BLOCK_BYTES - start :]
            if index == len(self.blocks):
                self.blocks.append(bytearray())
            self.blocks[index][start : start + len(part)] = part
            self._place += len(part)
        return len(whole)

    def take(self) -> list[bytearray]:
        blocks, self.blocks, self._place = self.blocks, [], 0
        return blocks


class Writer(Protocol):
    def write(self, values: NDArray[Any], /) -> None: ...

    def close(self) -> None: ...


class _PcmWriter:
    def __init__(self, file: _BlockFile | BinaryIO, rate: int, header: bool) -> None:
        self._file, self._rate, self._header = file, rate, header
        self._write_header(None)

    def _write_header(self, size: int | None) -> None:
        if self._header:
            whole, data = (UNKNOWN_SIZE, UNKNOWN_SIZE) if size is None else (size - 8, size - 44)
            mono_16_bit = (16, 1, 1, self._rate, 2 * self._rate, 2, 16)
            fields = (b"RIFF", whole, b"WAVEfmt ", *mono_16_bit, b"data", data)
            self._file.write(struct.pack("<4sI8sIHHIIHH4sI", *fields))

    def write(self, samples: NDArray[np.int16]) -> None:
        self._file.write(samples.data)

    def close(self) -> None:
        if self._file.seekable():
            size = self._file.tell()
            self._file.seek(0)
            self._write_header(size if size < UNKNOWN_SIZE else None)  # RIFF sizes have 32 bits


class _CodecWriter:
    def __init__(self, file: _BlockFile | BinaryIO, rate: int, codec: Codec) -> None:
        # Bit-exact, so that a request repeats: Ogg would draw a serial number.
        options = {"fflags": "+bitexact"}
        if not file.seekable():
            options["flush_packets"] = "1"
            options |= {"page_duration": "20000"} if codec.container == "ogg" else {}
        self._container = av.open(file, "w", codec.container, container_options=options)
        stream = self._container.add_stream(codec.name, rate, codec.options, layout="mono")
        assert isinstance(stream, av.AudioStream)
        self._stream, self._rate, self._position = stream, rate, 0

    def write(self, samples: NDArray[np.int16]) -> None:
        if len(samples):
            frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            frame.sample_rate, frame.time_base = self._rate, Fraction(1, self._rate)
            frame.pts, self._position = self._position, self._position + len(samples)
            self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode(None))
        self._container.close()


class _NpyWriter:
    """NumPy pads the header so that the number of frames can grow in place."""

    def __init__(self, file: _BlockFile | BinaryIO, bands: int) -> None:
        self._file, self._bands, self._frames = file, bands, 0
        self.close()

    def write(self, mel: Floats) -> None:
        self._file.write(mel.tobytes())
        self._frames += len(mel)

    def close(self) -> None:
        self._file.seek(0)
        header = {"descr": "<f4", "fortran_order": False, "shape": (self._frames, self._bands)}
        np.lib.format.write_array_header_1_0(self._file, header)


class AudioEncoder:
    """Streamed, each call returns the new bytes. Otherwise `finish` has the whole file.

    If a seekable `file` is passed, all bytes are written to it instead.
    """

    def __init__(
        self,
        format: AnyFormat,
        mel: MelConvention,
        rate: int,
        stream: bool = False,
        file: BinaryIO | None = None,
    ) -> None:
        self._buffer = _BlockFile(stream)
        self._file = file or self._buffer
        self._is_mel = format == "mel"
        resamples = rate != mel.sample_rate
        self._resampler = soxr.ResampleStream(mel.sample_rate, rate, 1) if resamples else None
        self.is_quick = format not in CODECS and not resamples
        self._writer: Writer
        if format == "mel":
            self._writer = _NpyWriter(self._file, mel.bands)
        elif format in CODECS:
            self._writer = _CodecWriter(self._file, rate, CODECS[format])
        else:
            self._writer = _PcmWriter(self._file, rate, format == "wav")

    @property
    def size(self) -> int:
        """Of a whole file so far."""
        return self._file.tell()

    def write(self, data: Floats) -> bytes:
        if self._resampler:
            data = self._resampler.resample_chunk(np.ascontiguousarray(data))
        self._writer.write(data if self._is_mel else to_int16(data))
        return b"" if self._file.seekable() else b"".join(self._buffer.take())

    def finish(self) -> list[bytearray]:
        if self._resampler:
            tail = self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)
            self._writer.write(to_int16(tail))
        self._writer.close()
        return self._buffer.take()
