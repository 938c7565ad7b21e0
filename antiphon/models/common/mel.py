"""The log-mel features of Whisper, and of models built on its encoder."""

import numpy as np

from antiphon.engine.interfaces import Samples

FFT, HOP = 400, 160  # samples


class LogMel:
    """Whisper's features, computed for the audio alone and not for its padding."""

    def __init__(self, filters: Samples) -> None:
        # Each filter [mels, bins] covers a few bins. Summing only those needs no BLAS thread pool.
        covered = filters > 0
        self._bins = np.argsort(~covered, axis=1, kind="stable")[:, : covered.sum(1).max()]
        self._weights = np.take_along_axis(filters, self._bins, axis=1)
        self._taper = np.hanning(FFT + 1)[:-1].astype(np.float32)

    def __call__(self, samples: Samples) -> Samples:
        """[mels, frames]"""
        padded = np.pad(np.pad(samples, (0, HOP)), FFT // 2, "reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, FFT)[::HOP][:-1]
        spectra = np.fft.rfft(frames * self._taper).T
        power = spectra.real**2 + spectra.imag**2
        mel = np.log10(np.maximum(np.einsum("mb,mbt->mt", self._weights, power[self._bins]), 1e-10))
        return (np.maximum(mel, mel.max() - 8) + 4) / 4
