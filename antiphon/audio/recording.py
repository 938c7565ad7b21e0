"""An uploaded file as blocks of audio."""

import threading
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from antiphon import audio


class Recording:
    """Every method blocks. A cancelled request can leave a thread reading, which `close` waits for."""

    def __init__(self, file: BinaryIO, max_seconds: float) -> None:
        self.seconds = 0.0  # decoded so far
        self._blocks = audio.decode(file, max_seconds=max_seconds)
        self._reading = threading.Lock()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> NDArray[np.int16]:
        with self._reading:
            block = next(self._blocks)
        self.seconds += len(block) / audio.LISTEN_RATE
        return block

    def close(self) -> None:
        with self._reading:
            self._blocks = iter(())
