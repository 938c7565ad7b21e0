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

MATCH_WINDOWS = 4  # windows of the microphone that are matched against what was played
_MAX_DELAY = 25  # windows that an echo can take, through network, loudspeaker and microphone
_PLAYED_WINDOW = VAD_WINDOW * SPEAK_RATE // LISTEN_RATE  # samples of the agent's audio in one window
_AUDIBLE_RMS = 0.01
# A gain is the microphone's level as a share of the level played. Up to some gain, sound is taken for echo.
_INITIAL_GAIN = 0.16  # that limit, until the call's own echo has been measured
_GAIN_MARGIN = 1.6  # how far the limit stays above the measured echo
_GAIN_DECAY = 0.96  # the limit is multiplied by this in each window of fainter echo
_MIN_CORRELATION = 0.7  # normalised, for the microphone to match what was played
_MAX_DELAY_DRIFT = 32  # samples by which the delays of two matches can differ, and be one echo


class Echo:
    """Keeps the agent's audio on the microphone's clock, which counts windows."""

    def __init__(self) -> None:
        self._played = bytearray()  # PCM16 at SPEAK_RATE, from the window `_first`
        self._first = 0
        self._played_levels = deque([0.0] * _MAX_DELAY, maxlen=_MAX_DELAY)  # RMS of the windows just played
        self._gain_limit = self._max_gain_limit = _INITIAL_GAIN
        self._last_delay = -math.inf  # samples, at the last match
        self._matched_at = 0  # when that delay was first found

    def play(self, pcm: memoryview, now: int) -> None:
        """Take audio that was sent at `now`. It plays after all that was sent before."""
        if not self._played:
            self._first = now
        self._played += bytes(max(self._offset(now) - len(self._played), 0))
        self._played += pcm

    def stop(self, now: int) -> None:
        """Forget the audio that had not been played by `now`."""
        del self._played[self._offset(now + 1) :]

    def is_echo(self, at: int, heard: Samples, level: float, voiced: bool) -> bool:
        """Whether the window `at` holds only echo. `heard` ends with it. Call for every window, in order."""
        if not self._played:
            return False
        window = to_samples(self._played[self._offset(at) : self._offset(at + 1)])
        self._played_levels.append(float(window @ window / _PLAYED_WINDOW) ** 0.5)
        del self._played[: self._offset(at - _MAX_DELAY - MATCH_WINDOWS)]
        self._first = max(self._first, at - _MAX_DELAY - MATCH_WINDOWS)
        loudest = max(self._played_levels)
        if loudest < _AUDIBLE_RMS:
            return False
        gain = level / loudest
        if gain > self._gain_limit:  # too loud for cancelled echo, so it must match the waveform
            if not voiced or (delay := self._delay(at, heard)) is None:
                return False
            if abs(delay - self._last_delay) > _MAX_DELAY_DRIFT:
                self._last_delay, self._matched_at = delay, at
            if at - self._matched_at < MATCH_WINDOWS:
                # The start of a word can match by chance. Raising the limit then would mute the caller.
                return True
            self._max_gain_limit = max(self._max_gain_limit, _GAIN_MARGIN * gain)
        # Early in a reply the microphone is quiet only because the echo is still on its way.
        decay = _GAIN_DECAY if self._played_levels[0] >= _AUDIBLE_RMS else 1
        self._gain_limit = max(self._gain_limit * decay, min(_GAIN_MARGIN * gain, self._max_gain_limit))
        return True

    def _offset(self, at: int) -> int:
        """Where the window `at` begins in `_played`, in bytes."""
        return 2 * _PLAYED_WINDOW * max(at - self._first, 0)

    def _delay(self, at: int, heard: Samples) -> int | None:
        """How many samples ago the audio that `heard` matches was played, or None if it matches none."""
        played = soxr.resample(
            to_samples(self._played[: self._offset(at + 1)]), SPEAK_RATE, LISTEN_RATE, "LQ"
        )
        # Differencing weakens the lowest harmonics, in which any two voices at one pitch would match.
        heard, played = np.diff(heard), np.diff(np.pad(played, len(heard)))
        size = 1 << len(played).bit_length()
        products = np.fft.irfft(np.fft.rfft(played, size) * np.fft.rfft(heard, size).conj())
        summed = np.cumsum(played**2, dtype=np.float64)
        energies = summed[len(heard) :] - summed[: -len(heard)]
        matches = products[1 : len(energies) + 1] ** 2 / (energies * (heard @ heard) + 1e-9)
        return len(matches) - int(matches.argmax()) if matches.max() > _MIN_CORRELATION**2 else None
