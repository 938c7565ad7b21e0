"""The short-time Fourier transform of each packed sequence and its inverse, for windows of a few samples.

A spectrum is magnitudes, then phases. A float64 matrix gives the transform, with real parts first.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.kernels.dispatch import has_kernel
from antiphon.kernels.packed import Layout, Packed

WIDTH = 32  # of a padded spectrum, as a convolution takes it
OVERLAP = 4  # windows that cover each sample of the inverse
SILENT = 1e-6  # a bin this weak holds only rounding error, and gets no phase
# So does an imaginary part this small. A first window is symmetric, and its sign would choose between ±pi.
REAL = 1e-12


@has_kernel
def stft(samples: Packed, frames: Layout, dft: Tensor, hop: int, dtype: torch.dtype) -> Tensor:
    """[frames.rows, WIDTH], zero outside the sequences. `dft` is [window, 2 * bins].

    Each row of `samples` holds a run of them. Windows are centred, and reflected at a sequence's ends.
    """
    layout, per_row, flat = samples.layout, samples.values.shape[1], samples.values.flatten()
    last = (layout.lengths * per_row - 1).int()[frames.owners, None]
    first = (layout.starts * per_row).int()[frames.owners, None]
    window = torch.arange(len(dft), dtype=torch.int32, device=dft.device) - len(dft) // 2
    reflected = last - (last - (frames.positions.int()[:, None] * hop + window).abs()).abs()
    windows = flat[(first + reflected).clamp(0, len(flat) - 1)]
    # In float64, or the order of the sum would decide the phase of weak bins.
    real, imaginary = (windows.double() @ dft).float().chunk(2, 1)
    magnitude = torch.hypot(real, imaginary)
    phase = torch.where(magnitude > SILENT, torch.atan2(imaginary.where(imaginary.abs() > REAL, 0), real), 0)
    spectrum = torch.where(frames.holds(), torch.cat([magnitude, phase], 1), 0)
    return F.pad(spectrum, (0, WIDTH - dft.shape[1])).to(dtype)


@has_kernel
def inverse_stft(x: Packed, basis: Tensor) -> Tensor:
    """float32 [rows, hop] from log magnitudes, and values whose sines are the phases.

    `basis` is [2 * bins, OVERLAP * hop]. A row's samples are those just before its window's middle.
    """
    bins = len(basis) // 2
    magnitude, phase = x.values[:, :bins].exp(), x.values[:, bins:].sin()
    spectrum = torch.cat([magnitude * phase.cos(), magnitude * phase.sin()], 1)
    windows = (torch.where(x.layout.holds(), spectrum, 0).double() @ basis).float()
    hops = F.pad(windows, (0, 0, 2, 1)).unflatten(1, (OVERLAP, -1))
    return hops[3:, 0] + hops[2:-1, 1] + hops[1:-2, 2] + hops[:-3, 3]
