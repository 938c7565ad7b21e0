"""The kernel behind `harmonics`: a program takes some of the samples of each row in one tile."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl
from torch import Tensor

from antiphon.kernels.harmonics import TURN, VOICED_HZ
from antiphon.kernels.math_triton import sin, tanh
from antiphon.kernels.packed import Packed
from antiphon.kernels.packed_triton import read_tile

_COLUMNS = 32
_TURN, _VOICED_HZ = tl.constexpr(float(TURN)), tl.constexpr(VOICED_HZ)


@triton.jit(do_not_specialize=["stride"])
def _harmonics(
    pitch, mix, from_middle, y, tiles, stride, bias, row_seconds,
    HARMONICS: tl.constexpr, SAMPLES: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first, position, length, _ = read_tile(tiles, tl.program_id(0))
    if position >= length:
        return
    pitch += (first - position) * stride
    # Each tile sums the phase of all rows before it, which is little beside its sines.
    before = tl.zeros((512,), tl.int64)
    for start in range(0, position, 512):
        earlier = start + tl.arange(0, 512)
        turns = tl.load(pitch + earlier * stride, earlier < position, 0.0) * row_seconds
        before += (turns * _TURN).to(tl.int64)
    rows = position + tl.arange(0, ROWS)
    hertz = tl.load(pitch + rows * stride, rows < length, 0.0)
    total = tl.sum(before, 0) + tl.cumsum((hertz * row_seconds * _TURN).to(tl.int64), 0)
    middle = total.to(tl.uint32).to(tl.float32) * (1 / _TURN)
    into = tl.where(rows > 0, hertz, 0.0) * row_seconds
    onward = tl.load(pitch + (rows + 1) * stride, rows + 1 < length, 0.0) * row_seconds

    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    distance = tl.load(from_middle + columns, columns < SAMPLES, 0.0)
    rate = tl.where(distance < 0, into[:, None], onward[:, None])
    angle = (middle[:, None] + rate * distance) * 6.283185307179586
    mixed = tl.zeros((ROWS, COLUMNS), tl.float32)
    for index in range(HARMONICS):
        mixed += sin(angle * (index + 1)) * tl.load(mix + index)
    mixed = tl.where(hertz[:, None] > _VOICED_HZ, tl.where(rate < 0, -mixed, mixed), 0.0)
    target = y + (first - position + rows[:, None]) * SAMPLES + columns
    tl.store(target, tanh(mixed + bias), (rows[:, None] < length) & (columns < SAMPLES))


def harmonics(pitch: Packed, mix: Tensor, bias: float, from_middle: Tensor, sample_rate: int) -> Packed:
    layout, samples = pitch.layout, len(from_middle)
    y = pitch.values.new_empty(layout.rows, samples)
    _harmonics[len(layout.tiles), triton.cdiv(samples, _COLUMNS)](
        pitch.values, mix, from_middle, y, layout.tiles, pitch.values.stride(0), bias, samples / sample_rate,
        HARMONICS=len(mix), SAMPLES=samples, ROWS=layout.tile, COLUMNS=_COLUMNS, num_warps=8,
    )  # fmt: skip
    return pitch.like(y)
