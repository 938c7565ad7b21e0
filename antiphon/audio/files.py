"""Reads and writes audio files. Plain PCM and WAV are handled here, and all else by FFmpeg."""

import io
import os
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from antiphon.audio import wav
from antiphon.audio.pcm import LISTEN_RATE, AnyPcm, as_array
from antiphon.errors import InvalidInput

if TYPE_CHECKING:
    from antiphon.audio.ffmpeg import Compressor

Format: TypeAlias = Literal["pcm", "wav", "mp3", "flac", "opus", "aac"]

_UNCOMPRESSED = ("pcm", "wav")
_WAV_HEADER_BYTES = 44
_UNKNOWN_SIZE = 0xFFFF_FFFF


def decode(
    file: str | os.PathLike[str] | BinaryIO, rate: int = LISTEN_RATE, max_seconds: float | None = None
) -> Iterator[NDArray[np.int16]]:
    """A file's first audio track as blocks of mono PCM16, about a second each.

    Damage raises InvalidInput where it is found, which can be after some blocks. So does excess length
    that the file's packets do not show.
    """
    if isinstance(file, str | os.PathLike):
        try:
            opened = open(file, "rb")  # noqa: PTH123, SIM115
        except OSError as error:
            raise InvalidInput(f"The audio file cannot be opened: {error.strerror}.") from error
        with opened:
            yield from decode(opened, rate, max_seconds)
        return
    parts = [wav.Part()]
    if file.seekable():
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        head = file.read(_WAV_HEADER_BYTES)
        if not size:
            raise InvalidInput("The audio file is empty.")
        samples = (size - len(head)) // 2
        within_limit = max_seconds is None or samples <= max_seconds * rate
        # A mono PCM16 WAV at this rate, such as the start-up check's clip, already holds the result.
        if (
            within_limit
            and 0 < 2 * samples < wav.PLACEHOLDER_SIZES
            and head == _header("wav", rate, 2 * samples)
        ):
            for start in range(0, samples, rate):
                yield as_array(bytearray(file.read(2 * min(rate, samples - start))))
            return
        parts = wav.parts(file, size)
    from antiphon.audio import ffmpeg

    yield from ffmpeg.decode(file, rate, max_seconds, parts)


def encode(pcm: AnyPcm, format: Format, rate: int) -> bytes:
    """A whole clip as a file, whose header gives its length where the format has one."""
    samples = as_array(pcm)
    if format in _UNCOMPRESSED:
        return _header(format, rate, samples.nbytes) + samples.tobytes()
    file = io.BytesIO()
    compressor = _compressor(file, format, rate)
    compressor.write(samples)
    compressor.close()
    return file.getvalue()


class Encoder:
    """Encodes a clip as it is made. The file is all that `write` and then `close` return, joined."""

    def __init__(self, format: Format, rate: int) -> None:
        self._pipe = _Pipe()
        self._compressor = None if format in _UNCOMPRESSED else _compressor(self._pipe, format, rate)
        if not self._compressor:
            self._pipe.write(_header(format, rate, _UNKNOWN_SIZE))

    def write(self, pcm: AnyPcm) -> bytes:
        if self._compressor:
            self._compressor.write(as_array(pcm))
        else:
            self._pipe.write(as_array(pcm).tobytes())
        return self._pipe.drain()

    def close(self) -> bytes:
        if self._compressor:
            self._compressor.close()
        return self._pipe.drain()


class _Pipe:
    """A file without `seek`, so that a muxer never goes back to bytes that have been sent."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def _compressor(file: io.BytesIO | _Pipe, format: Format, rate: int) -> "Compressor":
    if format not in get_args(Format):
        raise InvalidInput(f"format: choose from {', '.join(get_args(Format))}.")
    from antiphon.audio.ffmpeg import Compressor

    return Compressor(file, format, rate)


def _header(format: Format, rate: int, size: int) -> bytes:
    """What precedes `size` bytes of uncompressed samples."""
    if format == "pcm":
        return b""
    riff = struct.pack("<4sI4s", b"RIFF", min(size + 36, _UNKNOWN_SIZE), b"WAVE")
    layout = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, rate, 2 * rate, 2, 16)
    return riff + layout + struct.pack("<4sI", b"data", size)
