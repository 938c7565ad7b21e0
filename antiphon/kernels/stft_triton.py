"""The kernels behind `stft`: a program takes one tile of frames."""

# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor

from antiphon.kernels.math_triton import atan2, sin
from antiphon.kernels.packed import Layout, Packed
from antiphon.kernels.packed_triton import read_tile
from antiphon.kernels.stft import OVERLAP, REAL, SILENT, WIDTH

_OVERLAP, _REAL, _SILENT, _WIDTH = map(tl.constexpr, (OVERLAP, REAL, SILENT, WIDTH))


@triton.jit
def _stft(
    samples, starts, lengths, dft, y, tiles,
    PER_ROW: tl.constexpr, WINDOW: tl.constexpr, HOP: tl.constexpr, BINS: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    first, position, length, sequence = read_tile(tiles, tl.program_id(0))
    if position >= length:
        return
    samples += tl.load(starts + sequence) * PER_ROW
    last = tl.load(lengths + sequence).to(tl.int32) * PER_ROW - 1
    rows, bins = tl.arange(0, ROWS)[:, None], tl.arange(0, _WIDTH // 2)[None, :]
    inside = position + rows < length
    real, imaginary = tl.zeros((ROWS, _WIDTH // 2), tl.float64), tl.zeros((ROWS, _WIDTH // 2), tl.float64)
    for tap in range(WINDOW):
        reflected = last - tl.abs(last - tl.abs((position + rows) * HOP + tap - WINDOW // 2))
        sample = tl.load(samples + reflected, inside, 0.0).to(tl.float64)
        real += sample * tl.load(dft + tap * 2 * BINS + bins, bins < BINS, 0.0)
        imaginary += sample * tl.load(dft + tap * 2 * BINS + BINS + bins, bins < BINS, 0.0)
    across, up = real.to(tl.float32), imaginary.to(tl.float32)
    magnitude = tl.sqrt(across * across + up * up)
    target, wanted = y + (first + rows) * _WIDTH + bins, inside & (bins < BINS)
    tl.store(target, magnitude, wanted)
    phase = atan2(tl.where(tl.abs(up) > _REAL, up, 0.0), across)
    tl.store(target + BINS, tl.where(magnitude > _SILENT, phase, 0.0), wanted)


def stft(samples: Packed, frames: Layout, dft: Tensor, hop: int, dtype: torch.dtype) -> Tensor:
    assert samples.values.is_contiguous() and dft.is_contiguous() and dft.shape[1] <= WIDTH
    y = samples.values.new_zeros(frames.rows, WIDTH, dtype=dtype)
    _stft[(len(frames.tiles),)](
        samples.values, samples.layout.starts, samples.layout.lengths, dft, y, frames.tiles,
        PER_ROW=samples.values.shape[1], WINDOW=len(dft), HOP=hop, BINS=dft.shape[1] // 2, ROWS=frames.tile,
        num_warps=8,
    )  # fmt: skip
    return y


@triton.jit
def _windows(x, basis, windows, tiles, stride, WINDOW: tl.constexpr, BINS: tl.constexpr, ROWS: tl.constexpr):
    first, position, length, _ = read_tile(tiles, tl.program_id(0))
    if position >= length:
        return
    rows, bins, taps = tl.arange(0, ROWS)[:, None], tl.arange(0, _WIDTH // 2), tl.arange(0, _WIDTH)[None, :]
    inside = position + rows < length
    source, held = x + (first + rows) * stride + bins[None, :], inside & (bins[None, :] < BINS)
    magnitude, phase = tl.exp(tl.load(source, held, 0.0)), sin(tl.load(source + BINS, held, 0.0))
    table, in_table = basis + bins[:, None] * WINDOW + taps, (bins[:, None] < BINS) & (taps < WINDOW)
    cosines = tl.load(table, in_table, 0.0).to(tl.float32)
    sines = tl.load(table + BINS * WINDOW, in_table, 0.0).to(tl.float32)
    total = tl.dot(magnitude * sin(1.570796327 - phase), cosines, input_precision="ieee")
    total = tl.dot(magnitude * sin(phase), sines, total, input_precision="ieee")
    tl.store(windows + (first + rows) * WINDOW + taps, total, inside & (taps < WINDOW))


@triton.jit
def _overlap_add(windows, y, tiles, HOP: tl.constexpr, ROWS: tl.constexpr):
    first, position, length, _ = read_tile(tiles, tl.program_id(0))
    if position >= length:
        return
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, _WIDTH // _OVERLAP)[None, :]
    total = tl.zeros((ROWS, _WIDTH // _OVERLAP), tl.float32)
    for part in tl.static_range(_OVERLAP):
        read = rows + 1 - part
        held = (position + read >= 0) & (position + read < length) & (columns < HOP)
        total += tl.load(windows + ((first + read) * _OVERLAP + part) * HOP + columns, held, 0.0)
    tl.store(y + (first + rows) * HOP + columns, total, (position + rows < length) & (columns < HOP))


def inverse_stft(x: Packed, basis: Tensor) -> Tensor:
    layout, (spectrum, window) = x.layout, basis.shape
    assert x.values.stride(1) == 1 and basis.is_contiguous() and max(spectrum, window) <= WIDTH
    windows, y = x.values.new_empty(layout.rows, window), x.values.new_empty(layout.rows, window // OVERLAP)
    _windows[(len(layout.tiles),)](
        x.values, basis, windows, layout.tiles, x.values.stride(0),
        WINDOW=window, BINS=spectrum // 2, ROWS=layout.tile, num_warps=8,
    )  # fmt: skip
    _overlap_add[(len(layout.tiles),)](windows, y, layout.tiles, HOP=window // OVERLAP, ROWS=layout.tile)
    return y
