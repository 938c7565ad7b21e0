"""Decoding and compression with FFmpeg."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from antiphon.audio.pcm import to_pcm
from antiphon.errors import InvalidInput

_RATES = range(4_000, 768_001)  # a forged rate would turn a small file into days of audio
# Playlists and manifests name other files and URLs, so only containers that hold their audio are read.
_SELF_CONTAINED = {
    "format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,aac,ogg,matroska,mov,amr,asf,mpeg",
    "protocol_whitelist": "none",
}
_READ_BYTES = 2**14  # at a time. A WAV's packets are otherwise so small that Python is most of their cost
# Container, codec and its options. Encoding can take longer than a GPU's synthesis, so effort is turned down.
_CODECS = {
    "mp3": ("mp3", "libmp3lame", {"b": "64k", "compression_level": "7"}),
    "flac": ("flac", "flac", {}),
    "opus": ("ogg", "libopus", {"b": "48k", "compression_level": "5"}),
    "aac": ("adts", "aac", {"b": "64k", "aac_coder": "fast"}),
}


def decode(file: BinaryIO, rate: int, max_seconds: float | None) -> Iterator[NDArray[np.int16]]:
    if file.seekable() and max_seconds is not None:
        _check_length(file, max_seconds)
    with _open(file) as container:
        yield from _mono(_frames(container, max_seconds), rate)


class Compressor:
    """Writes mono PCM16 to `file`, which needs only a `write` method."""

    def __init__(self, file: Any, format: str, rate: int) -> None:
        container, codec, settings = _CODECS[format]
        # Ogg would otherwise hold back a second of audio for each page.
        options = {"page_duration": "100000"} if container == "ogg" else {}
        self._container = av.open(file, "w", container, container_options=options)
        rates = av.Codec(codec, "w").audio_rates or [rate]
        coded_rate = min((option for option in rates if option >= rate), default=max(rates))
        stream = self._container.add_stream(codec, coded_rate, dict(settings), layout="mono")
        assert isinstance(stream, av.AudioStream)
        self._stream = stream
        self._rate = rate
        self._written = 0
        self._container.start_encoding()

    def write(self, pcm: NDArray[np.int16]) -> None:
        for start in range(0, len(pcm), self._rate):
            block = np.ascontiguousarray(pcm[None, start : start + self._rate])
            frame = av.AudioFrame.from_ndarray(block, format="s16", layout="mono")
            frame.sample_rate = self._rate
            frame.pts = self._written
            self._written += frame.samples
            self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode(None))
        self._container.close()


@contextlib.contextmanager
def _open(file: BinaryIO) -> Iterator[av.container.InputContainer]:
    try:
        options = _SELF_CONTAINED | {"max_size": str(_READ_BYTES)}
        container = av.open(
            file, "r", container_options=options, metadata_errors="ignore", buffer_size=_READ_BYTES
        )
    except (av.FFmpegError, OSError) as error:
        raise InvalidInput(
            "The file is not audio in a known format (WAV, FLAC, MP3, Ogg, WebM, M4A, AAC, AIFF), "
            "or its header is damaged."
        ) from error
    with container:
        if not container.streams.audio:
            raise InvalidInput("The file has no audio track.")
        try:
            yield container
        except av.FFmpegError as error:
            raise InvalidInput("The audio file is truncated or damaged.") from error


def _check_length(file: BinaryIO, max_seconds: float) -> None:
    """Add up the packets, which is far quicker than decoding them. A browser's recording states no length."""
    with _open(file) as container:
        stream = container.streams.audio[0]
        tick, seconds = float(stream.time_base or 0), 0.0
        for packet in container.demux(stream):
            seconds += (packet.duration or 0) * tick
            if seconds > max_seconds + 0.5:  # codecs pad by less than this
                raise _too_long(max_seconds)
    file.seek(0)


def _too_long(max_seconds: float) -> InvalidInput:
    return InvalidInput(f"The audio is longer than {max_seconds:g} seconds.")


def _frames(container: av.container.InputContainer, max_seconds: float | None) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    stated = _stated_seconds(container, stream)
    seconds = end = 0.0  # of audio, and on the file's clock, which can have gaps
    for frame in container.decode(stream):
        if frame.sample_rate not in _RATES:
            raise InvalidInput(f"The audio's sample rate must be {_RATES[0]} to {_RATES[-1]} Hz.")
        seconds += frame.samples / frame.sample_rate
        end = max(end, frame.time or 0) + frame.samples / frame.sample_rate
        if max_seconds is not None and round(seconds, 6) > max_seconds:
            raise _too_long(max_seconds)
        yield frame
    if end < stated - 0.5:  # codecs and recorders pad and trim by less than this
        raise InvalidInput(f"The audio file is truncated: it has {end:.1f} of {stated:.1f} seconds.")


def _stated_seconds(container: av.container.InputContainer, stream: av.AudioStream) -> float:
    """The length that the file's header gives, or 0 where FFmpeg only guesses it from the bit rate."""
    kind = container.format.name.partition(",")[0]
    if kind == "matroska" and len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    # An MP3's start time comes from the same optional header as its length.
    if kind in ("flac", "mov", "aiff") or (kind == "mp3" and stream.start_time):
        return float((stream.duration or 0) * (stream.time_base or 0))
    return 0.0


def _mono(frames: Iterable[av.AudioFrame], rate: int) -> Iterator[NDArray[np.int16]]:
    # Recordings that were joined end to end can change their rate or channels part-way.
    runs = itertools.groupby(frames, lambda f: (f.sample_rate, f.layout.nb_channels, f.format.name))
    for (source_rate, channels, _), run in runs:
        to_float = av.AudioResampler("flt", frame_size=source_rate)
        resampler = soxr.ResampleStream(source_rate, rate, 1)
        for frame in itertools.chain(run, [None]):
            for block in to_float.resample(frame):
                mixed = np.einsum("sc->s", block.to_ndarray().reshape(-1, channels)) / channels
                yield to_pcm(resampler.resample_chunk(np.nan_to_num(mixed, posinf=1, neginf=-1)))
        if len(tail := resampler.resample_chunk(np.zeros(0, np.float32), last=True)):
            yield to_pcm(tail)
