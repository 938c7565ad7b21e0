"""Sample rates, and conversion between floating-point samples and PCM16."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

LISTEN_RATE = 16_000
SPEAK_RATE = 24_000

AnyPcm: TypeAlias = bytes | bytearray | memoryview | NDArray[np.int16]  # mono, little-endian

_FULL_SCALE = 32_768


def to_pcm(samples: NDArray[np.floating]) -> NDArray[np.int16]:
    """Samples from -1 to 1 as PCM16. Louder ones clip."""
    scaled = np.clip(samples, -1, (_FULL_SCALE - 1) / _FULL_SCALE, dtype=np.float32) * _FULL_SCALE
    return np.rint(scaled, out=scaled).astype(np.int16)


def to_samples(pcm: AnyPcm) -> NDArray[np.float32]:
    return np.multiply(as_array(pcm), 1 / _FULL_SCALE, dtype=np.float32)


def as_array(pcm: AnyPcm) -> NDArray[np.int16]:
    return pcm if isinstance(pcm, np.ndarray) else np.frombuffer(pcm, np.int16)


def levels(samples: NDArray[np.float32], length: int) -> NDArray[np.float32]:
    """The root mean square of each stretch of `length` samples."""
    return np.sqrt(np.square(np.pad(samples, (0, -len(samples) % length)).reshape(-1, length)).mean(1))
