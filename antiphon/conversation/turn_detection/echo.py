"""Tells the agent's own voice, coming back through the caller's microphone, from the caller's.

A browser cancels most echo itself. What is left is too faint to be the caller, given what was just
played. Echo that is louder than that has had no cancelling, so it still matches the played waveform.
"""

import math
from collections import deque

import numpy as np
import soxr

from antiphon.audio import LISTEN_RATE, SPEAK_RATE, to_samples
from antiphon.engine.interfaces import VAD_WINDOW, Samples

REACH = 25  # windows: the longest way round, through network, loudspeaker and microphone
COMPARED = 4  # windows of the microphone that are matched against what was played
_WINDOW = VAD_WINDOW * SPEAK_RATE // LISTEN_RATE  # samples
_AUDIBLE = 0.01  # RMS
_FIRST_GAIN = 0.16  # the share of the played level that is taken for echo, until less is seen
_MARGIN = 1.6
_DECAY = 0.96  # a window
_MATCH = 0.7  # normalised correlation
_DRIFT = 32  # samples by which two matches of one echo can differ


class Echo:
    """Keeps the agent's audio on the microphone's clock, which counts windows."""

    def __init__(self) -> None:
        self._played = bytearray()  # PCM16 at SPEAK_RATE, from the window `_first`
        self._first = 0
        self._levels = deque([0.0] * REACH, maxlen=REACH)
        self._gain = self._max_gain = _FIRST_GAIN
        self._last_delay = -math.inf
        self._matched_at = 0  # when that delay was first found

    def play(self, pcm: memoryview, now: int) -> None:
        """Audio that was sent at `now`. It plays after all that was sent before."""
        if not self._played:
            self._first = now
        self._played += bytes(max(self._offset(now) - len(self._played), 0))
        self._played += pcm

    def stop(self, now: int) -> None:
        del self._played[self._offset(now + 1) :]

    def explains(self, at: int, heard: Samples, level: float, voiced: bool) -> bool:
        """Whether the window `at` holds only echo. `heard` ends with it. Call for every window, in order."""
        if not self._played:
            return False
        window = to_samples(self._played[self._offset(at) : self._offset(at + 1)])
        self._levels.append(float(window @ window / _WINDOW) ** 0.5)
        del self._played[: self._offset(at - REACH - COMPARED)]
        self._first = max(self._first, at - REACH - COMPARED)
        loudest = max(self._levels)
        if loudest < _AUDIBLE:
            return False
        gain = level / loudest
        if gain > self._gain:
            if not voiced or (delay := self._delay(at, heard)) is None:
                return False
            if abs(delay - self._last_delay) > _DRIFT:
                self._last_delay, self._matched_at = delay, at
            if at - self._matched_at < COMPARED:
                return True  # the start of a word can match by chance, and must not leave the caller unheard
            self._max_gain = max(self._max_gain, _MARGIN * gain)
        # Early in a reply the microphone is quiet only because the echo is still on its way.
        decay = _DECAY if self._levels[0] >= _AUDIBLE else 1
        self._gain = max(self._gain * decay, min(_MARGIN * gain, self._max_gain))
        return True

    def _offset(self, at: int) -> int:
        return 2 * _WINDOW * max(at - self._first, 0)

    def _delay(self, at: int, heard: Samples) -> int | None:
        """In samples, since what `heard` matches was played."""
        played = soxr.resample(
            to_samples(self._played[: self._offset(at + 1)]), SPEAK_RATE, LISTEN_RATE, "LQ"
        )
        # Differences, because two voices at one pitch match each other in their lowest harmonics.
        heard, played = np.diff(heard), np.diff(np.pad(played, len(heard)))
        size = 1 << len(played).bit_length()
        products = np.fft.irfft(np.fft.rfft(played, size) * np.fft.rfft(heard, size).conj())
        summed = np.cumsum(played**2, dtype=np.float64)
        energies = summed[len(heard) :] - summed[: -len(heard)]
        matches = products[1 : len(energies) + 1] ** 2 / (energies * (heard @ heard) + 1e-9)
        return len(matches) - int(matches.argmax()) if matches.max() > _MATCH**2 else None
