"""The twins against torch's transforms, and the kernels against their twins."""

import pytest
import torch

from antiphon.kernels.dispatch import use_triton
from antiphon.kernels.harmonics import harmonics
from antiphon.kernels.packed import Layout
from antiphon.kernels.stft import inverse_stft, stft
from tests.kernels.harness import DEVICES, on_device, poisoned_memory, relative_error
from tests.kernels.test_packed import error_against_twin, layout_of, noise

HANN = torch.hann_window(20, dtype=torch.float64)


def dft(device):
    transform = torch.fft.rfft(torch.diag(HANN))
    return torch.cat([transform.real, transform.imag], 1).to(device)


def frames_of(layout):
    """Sixty to a row, and one more in the spare row before each sequence."""
    return Layout(layout.starts * 60 - 1, layout.lengths * 60 + (layout.lengths > 0), layout.rows * 60, 128)


def stft_errors(device):
    torch.manual_seed(0)
    samples = noise(layout_of([1, 5, 3], device), 300)
    frames, errors = frames_of(samples.layout), []
    for kernel in (True, False):
        with use_triton(kernel), poisoned_memory():
            spectrum = stft(samples, frames, dft(device), 5, torch.float32).cpu()
        assert not spectrum[:, 22:].any() and not spectrum[~frames.holds()[:, 0].cpu()].any()
        for rows, span in zip(samples.layout.spans, frames.spans, strict=True):
            signal = samples.values[rows].flatten().double().cpu()
            want = torch.stft(signal, 20, 5, window=HANN, return_complex=True).T
            got = torch.polar(spectrum[span, :11], spectrum[span, 11:22])
            errors.append(relative_error(torch.view_as_real(got), torch.view_as_real(want)))
            # Bins that are real and negative have a phase of pi, never of minus pi.
            assert (spectrum[span][:, [11, 21]] >= 0).all() and (spectrum[span.start] >= 0).all()
    return errors


@pytest.mark.parametrize("device", DEVICES)
def test_stft_kernel_and_twin_equal_torch(device):
    assert all(error < 1e-6 for error in on_device(device, stft_errors))


def inverse_stft_error(device):
    torch.manual_seed(0)
    frames = frames_of(layout_of([1, 5, 3], device))
    x, basis = noise(frames, 32), dft(device).T.contiguous()
    x = x.like((x.values * torch.tensor([1] * 11 + [20] * 21, device=device))[:, :22])
    return error_against_twin(lambda: x.like(inverse_stft(x, basis)))


@pytest.mark.parametrize("device", DEVICES)
def test_inverse_stft_kernel_equals_twin(device):
    assert on_device(device, inverse_stft_error) < 2e-6


def harmonics_error(device):
    torch.manual_seed(0)
    curves = noise(layout_of([1, 600, 65], device), 2)
    pitch = curves.like((100 + 100 * curves.values)[:, :1])  # a sixth is unvoiced, and most of that negative
    mix, from_middle = 0.1 * torch.randn(9).to(device), torch.linspace(-0.49, 0.49, 40, device=device)
    return error_against_twin(lambda: harmonics(pitch, mix, 0.02, from_middle, 3_200))


@pytest.mark.parametrize("device", DEVICES)
def test_harmonics_kernel_equals_twin(device):
    assert on_device(device, harmonics_error) < 2e-5
