"""Into and out of the generator's short-time spectrum. Half precision would ruin the phases on the way."""

import torch
from torch import Tensor

from antiphon.audio import SPEAK_RATE
from antiphon.kernels.harmonics import harmonics
from antiphon.kernels.packed import Layout, Packed
from antiphon.kernels.stft import inverse_stft, stft
from antiphon.models.common.weights import Weights
from antiphon.models.tts.kokoro.layers import FRAME_SAMPLES

WINDOW, HOP = 20, 5
BINS = WINDOW // 2 + 1
SPECTRUM = 2 * BINS  # magnitudes, then phases
# What the overlapping windows sum to. The ONNX export does not divide by it, so it is this much louder.
EXPORT_GAIN = 1.5

_PITCH_SAMPLES = FRAME_SAMPLES // 2
_HARMONICS = 9


def _windowed_dft() -> Tensor:
    """[WINDOW, SPECTRUM]: real parts, then imaginary ones."""
    transform = torch.fft.rfft(torch.diag(torch.hann_window(WINDOW, dtype=torch.float64)))
    return torch.cat([transform.real, transform.imag], 1)


class Excitation:
    """The spectrum of a mix of the pitch's harmonics."""

    def __init__(self, weights: Weights) -> None:
        mix, bias = weights.read_linear(_HARMONICS, 1)
        self._mix, self._bias = weights.place(0.1 * mix.flatten(), torch.float32), bias.item()
        self._from_middle = weights.place(
            (torch.arange(_PITCH_SAMPLES) + 0.5) / _PITCH_SAMPLES - 0.5, torch.float32
        )
        self._dft, self._dtype = weights.place(_windowed_dft(), torch.float64), weights.dtype

    def __call__(self, pitch: Packed, frames: Layout) -> Tensor:
        """[frames.rows, aligned SPECTRUM], zero outside the sequences."""
        samples = harmonics(pitch, self._mix, self._bias, self._from_middle, SPEAK_RATE)
        return stft(samples, frames, self._dft, HOP, self._dtype)


class InverseStft:
    def __init__(self, weights: Weights) -> None:
        counted = torch.tensor([1, *[2] * (BINS - 2), 1]).repeat(2)
        self._basis = weights.place((_windowed_dft() * counted / WINDOW / EXPORT_GAIN).T, torch.float64)

    def __call__(self, x: Packed) -> Tensor:
        """[rows * HOP] from log magnitudes and phases. A sequence's samples begin one row after it does."""
        return inverse_stft(x, self._basis).flatten()
