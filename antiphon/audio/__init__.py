"""Sample rates, and conversion between samples, PCM and audio files.

FFmpeg (the `av` package) is imported only when a file needs it, so an engine runs without it.
"""

from antiphon.audio.files import Encoder, Format, decode, encode
from antiphon.audio.pcm import LISTEN_RATE, SPEAK_RATE, AnyPcm, levels, to_pcm, to_samples

__all__ = [
    "LISTEN_RATE",
    "SPEAK_RATE",
    "AnyPcm",
    "Encoder",
    "Format",
    "decode",
    "encode",
    "levels",
    "to_pcm",
    "to_samples",
]
