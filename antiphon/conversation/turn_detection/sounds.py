"""Tells speech from a cough or a backchannel by its sound alone, before there is a transcript."""

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import VAD_WINDOW, Samples

# The spotter is a small causal network that hears the start of any word but a backchannel.
SPOTTER = Path(__file__).with_name("spotter.npz")
HOP = VAD_WINDOW // 2
DILATIONS = (1, 2, 3, 5)  # of its layers, which have three taps
SPOTTED = VAD_WINDOW + HOP * (1 + 2 * sum(DILATIONS))  # samples that it takes for one window

_TAPER = np.hanning(VAD_WINDOW).astype(np.float32)
_FFT = 2 * VAD_WINDOW
_HZ = np.fft.rfftfreq(_FFT, 1 / LISTEN_RATE)
_ALL, _PITCHED, _OPEN = (
    (low <= _HZ) & (high > _HZ) for low, high in ((60, 8_000), (60, 1_500), (450, 4_000))
)
_PERIODS = slice(LISTEN_RATE // 450, LISTEN_RATE // 70)  # of a voice, in samples
_TAPER_LIKENESS = np.fft.irfft(np.abs(np.fft.rfft(_TAPER, _FFT)) ** 2)[_PERIODS] / (_TAPER @ _TAPER)

_OPENNESS = 0.03  # share of the power: closed lips let out little above the first harmonics
_PERIODICITY = 0.78
_OPENING = 9  # windows, in which even a backchannel could be the start of something else
_LOUD = 0.15  # of a sound's highest level. Voice activity outlasts a word by its fading and its echo


class Window(NamedTuple):
    speech: float  # its probability, or 0 for the agent's own echo
    vowel: bool = False
    wordiness: float = -math.inf  # the spotter's log odds
    level: float = 0.0  # RMS
    masked: bool = False  # by echo that is loud enough to hide a soft syllable


def classify(recent: Samples, speech: float, level: float) -> Window:
    """The window that `recent` ends with."""
    recent = np.concatenate([np.zeros(SPOTTED, np.float32), recent])[-SPOTTED:]
    return Window(speech, _is_vowel(recent[-VAD_WINDOW:]), float(spot(recent, _weights()).max()), level)


def spectra(samples: Samples) -> Samples:
    """Power [frames, bins]."""
    return np.abs(np.fft.rfft(sliding_window_view(samples, VAD_WINDOW)[::HOP] * _TAPER)) ** 2


def features(power: Samples, filters: Samples) -> Samples:
    return (np.log10(power @ filters + 1e-7) + 3) / 2


def spot(samples: Samples, weights: Mapping[str, Samples]) -> Samples:
    """Log odds for each frame that has enough before it."""
    x = features(spectra(samples), weights["filters"])
    for layer, step in enumerate(DILATIONS):
        taps = np.hstack([x[: -2 * step], x[step:-step], x[2 * step :]])
        y = np.maximum(taps @ weights[f"matrix{layer}"] + weights[f"bias{layer}"], 0)
        x = y + x[2 * step :] if layer else y
    return x @ weights["head"] + weights["head_bias"]


@functools.cache
def _weights() -> dict[str, Samples]:
    with np.load(SPOTTER) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


def _is_vowel(window: Samples) -> bool:
    power = np.abs(np.fft.rfft(window * _TAPER, _FFT)) ** 2
    likeness = np.fft.irfft(power * _PITCHED)
    periodic = (likeness[_PERIODS] / _TAPER_LIKENESS).max() >= _PERIODICITY * likeness[0]
    return bool(periodic and power @ _OPEN > _OPENNESS * (power @ _ALL))


class Sound:
    """What one run of voiced windows has held so far."""

    def __init__(self) -> None:
        self.vowels = 0
        self.wordiness = self.later_wordiness = -math.inf  # the most in any window, and past its opening
        self.loud_for = 0  # windows from its start to the end of its last loud one
        self._peak = 0.0

    def add(self, window: Window, length: int) -> None:
        self.wordiness = max(self.wordiness, window.wordiness)
        if length > _OPENING:
            self.later_wordiness = max(self.later_wordiness, window.wordiness)
        self._peak = max(self._peak, window.level)
        if window.level >= _LOUD * self._peak:
            self.loud_for = length
            self.vowels += window.vowel  # a faint one can be the echo under a cough
