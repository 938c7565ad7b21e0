"""Into and out of the generator's short-time spectrum. Always float32, since half precision ruins phases."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.audio import SPEAK_RATE
from antiphon.kernels.conv import aligned
from antiphon.kernels.packed import Layout, Packed
from antiphon.models.common.weights import Weights
from antiphon.models.tts.kokoro.layers import FRAME_SAMPLES

WINDOW, HOP = 20, 5
BINS = WINDOW // 2 + 1
SPECTRUM = 2 * BINS  # magnitudes, then phases
# What the overlapping windows sum to. The ONNX export does not divide by it, so it is this much louder.
EXPORT_GAIN = 1.5

_PITCH_SAMPLES = FRAME_SAMPLES // 2
_HARMONICS = 9
_VOICED_HZ = 10
_TURN = 1 << 32
_SILENT = 1e-6  # a bin this weak holds only rounding error


def _windowed_dft() -> Tensor:
    """[WINDOW, SPECTRUM]: real parts, then imaginary ones."""
    transform = torch.fft.rfft(torch.diag(torch.hann_window(WINDOW, dtype=torch.float64)))
    return torch.cat([transform.real, transform.imag], 1)


class Excitation:
    """The spectrum of a mix of the pitch's harmonics."""

    def __init__(self, weights: Weights) -> None:
        mix, bias = weights.read_linear(_HARMONICS, 1)
        self._mix, self._bias = (0.1 * mix.flatten()).tolist(), bias.item()
        self._from_middle = weights.place(
            (torch.arange(_PITCH_SAMPLES) + 0.5) / _PITCH_SAMPLES - 0.5, torch.float32
        )
        self._window = weights.place(torch.arange(WINDOW) - WINDOW // 2, torch.int32)
        self._dft = weights.place(_windowed_dft(), torch.float64)

    def __call__(self, pitch: Packed, frames: Layout) -> Tensor:
        """[frames.rows, aligned SPECTRUM], zero outside the sequences."""
        samples = self._samples(pitch)
        last = (pitch.layout.lengths * _PITCH_SAMPLES - 1).int()[frames.owners, None]
        first = (pitch.layout.starts * _PITCH_SAMPLES).int()[frames.owners, None]
        reflected = last - (last - (frames.positions.int()[:, None] * HOP + self._window).abs()).abs()
        windows = samples[(first + reflected).clamp(0, len(samples) - 1)]
        # In float64, or the order of the sum would decide the phase of weak bins.
        real, imaginary = (windows.double() @ self._dft).float().chunk(2, 1)
        magnitude = torch.hypot(real, imaginary)
        phase = torch.where(magnitude > _SILENT, torch.atan2(imaginary + 0.0, real), 0)
        spectrum = torch.where(frames.holds(), torch.cat([magnitude, phase], 1), 0)
        return F.pad(spectrum, (0, aligned(SPECTRUM) - SPECTRUM))

    def _samples(self, pitch: Packed) -> Tensor:
        layout = pitch.layout
        hertz = torch.where(layout.holds(), pitch.values, 0)
        turns = hertz * (_PITCH_SAMPLES / SPEAK_RATE)
        # Summed as integers, which is exact, so that the sequences before this one leave no trace.
        total = (turns[:, 0] * _TURN).long().cumsum(0)
        middle = ((total - total[layout.starts - 1][layout.owners]) % _TURN / _TURN)[:, None]
        # The phase runs straight from the middle of one row to that of the next.
        rate = torch.where(self._from_middle < 0, turns * layout.holds(-1), layout.shifted(turns, 1))
        angle = torch.addcmul(middle, rate, self._from_middle) * (2 * math.pi)
        mixed = torch.zeros_like(angle)
        for harmonic, weight in enumerate(self._mix, 1):
            mixed.add_((angle * harmonic).sin_(), alpha=weight)
        # The model was trained with a negative rate wrapped to a whole turn a sample, which flips the sign.
        mixed = torch.where(rate < 0, -mixed, mixed)
        return (mixed * (hertz > _VOICED_HZ) + self._bias).tanh().flatten()


class InverseStft:
    def __init__(self, weights: Weights) -> None:
        counted = torch.tensor([1, *[2] * (BINS - 2), 1]).repeat(2)
        self._basis = weights.place((_windowed_dft() * counted / WINDOW / EXPORT_GAIN).T, torch.float64)

    def __call__(self, x: Packed) -> Tensor:
        """[rows * HOP] from log magnitudes and phases. A sequence's samples begin one row after it does."""
        magnitude, phase = x.values[:, :BINS].exp(), x.values[:, BINS:].sin()
        spectrum = torch.cat([magnitude * phase.cos(), magnitude * phase.sin()], 1)
        windows = (torch.where(x.layout.holds(), spectrum, 0).double() @ self._basis).float()
        hops = F.pad(windows, (0, 0, 2, 1)).unflatten(1, (-1, HOP))
        return (hops[3:, 0] + hops[2:-1, 1] + hops[1:-2, 2] + hops[:-3, 3]).flatten()
