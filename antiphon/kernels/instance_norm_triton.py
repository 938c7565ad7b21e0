"""Instance norm in three passes: sums per tile, a scale and shift per sequence, and the activation.

The convolution before it usually supplies the first. Nothing is atomic, so every run gives the same bits.
"""

# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor

from antiphon.kernels.instance_norm import EPSILON
from antiphon.kernels.packed import Packed
from antiphon.kernels.packed_triton import read_tile, store_sums

_MARGIN = 32  # the most rows of zeros around a sequence, which spare the next convolution its masks


@triton.jit
def _measure(x, sums, tiles, channels, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    tile = tl.program_id(0)
    first, position, length, _ = read_tile(tiles, tile)
    if position >= length:
        return
    rows, columns = tl.arange(0, ROWS)[:, None], tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    values = tl.load(
        x + first * channels + (rows * channels + columns[None, :]), position + rows < length, 0.0
    )
    store_sums(sums, tile, channels, columns, values.to(tl.float32))


@triton.jit
def _fold(
    sums, affine, folded, first_tiles, lengths, channels, affine_stride, tile_rows, epsilon,
    TILES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    sequence = tl.program_id(0)
    length = tl.load(lengths + sequence).to(tl.int32)
    if length == 0:
        return
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    sums += tl.load(first_tiles + sequence) * 2 * channels
    count = (length + tile_rows - 1) // tile_rows
    total, squares = tl.zeros((TILES, COLUMNS), tl.float32), tl.zeros((TILES, COLUMNS), tl.float32)
    for start in range(0, count, TILES):
        tiles = start + tl.arange(0, TILES)[:, None]
        source = sums + tiles * 2 * channels + columns[None, :]
        total += tl.load(source, tiles < count, 0.0)
        squares += tl.load(source + channels, tiles < count, 0.0)
    mean = tl.sum(total, 0) / length
    variance = tl.maximum(tl.sum(squares, 0) / length - mean * mean, 0.0)
    affine += sequence * affine_stride
    scale = tl.load(affine + columns) * tl.rsqrt(variance + epsilon)
    folded += sequence * 2 * channels
    tl.store(folded + columns, scale)
    tl.store(folded + channels + columns, tl.load(affine + channels + columns) - mean * scale)


@triton.jit
def _sine_squared(half_turns):
    """sin(pi * half_turns)² to five digits. `tl.sin` is too slow to keep up with memory."""
    r = half_turns - tl.floor(half_turns + 0.5)
    s = r * r
    sine = r * (3.14158968 + s * (-5.16736654 + s * (2.54359240 + s * -0.55836377)))
    return sine * sine


@triton.jit(do_not_specialize=["margin"])
def _activate(
    x, folded, alpha, y, tiles, channels, slope, margin,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, MARGIN: tl.constexpr,
):  # fmt: skip
    blocks = channels // COLUMNS
    first, position, length, sequence = read_tile(tiles, tl.program_id(0) // blocks)
    if position >= length:
        return
    rows = tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(0) % blocks * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    spare, start = tl.arange(0, MARGIN)[:, None], y + (first - position) * channels + columns
    if position == 0:
        tl.store(start + (-1 - spare) * channels, 0.0, spare < margin)
    if position + ROWS >= length:
        tl.store(start + (length + spare) * channels, 0.0, spare < margin)
    offsets, inside = rows * channels + columns, position + rows < length
    folded += sequence * 2 * channels
    v = tl.load(x + first * channels + offsets, inside, 0.0).to(tl.float32)
    v = v * tl.load(folded + columns) + tl.load(folded + channels + columns)
    if alpha is None:
        v = tl.where(v < 0, v * slope, v)
    else:
        a = tl.load(alpha + columns)
        v += _sine_squared(v * (a * 0.318309886)) * (1 / a)
    tl.store(y + first * channels + offsets, v, inside)


def instance_norm(x: Packed, affine: Tensor, *, slope: float = 1.0, alpha: Tensor | None = None) -> Packed:
    layout, values, sums = x.layout, x.values.contiguous(), x.sums
    tiles, sequences, channels = layout.tiles, len(layout.starts), values.shape[1]
    assert channels % 32 == 0 and affine.shape == (sequences, 2 * channels) and affine.stride(1) == 1
    columns = 32 if channels % 64 else 64
    if sums is None:
        sums = values.new_empty(len(tiles), 2, channels, dtype=torch.float32)
        _measure[len(tiles), channels // columns](
            values, sums, tiles, channels, ROWS=layout.tile, COLUMNS=columns
        )
    folded = affine.new_empty(sequences, 2, channels)
    _fold[sequences, channels // 32](
        sums, affine, folded, layout.first_tiles, layout.lengths, channels, affine.stride(0), layout.tile,
        EPSILON, TILES=64, COLUMNS=32,
    )  # fmt: skip
    y = values.new_empty(layout.rows + 2 * _MARGIN + layout.tile, channels)[_MARGIN : _MARGIN + layout.rows]
    margin = min(layout.gap, _MARGIN)
    _activate[(len(tiles) * (channels // columns),)](
        values, folded, alpha, y, tiles, channels, float(slope), margin,
        ROWS=layout.tile, COLUMNS=columns, MARGIN=_MARGIN, num_warps=8, maxnreg=80,
    )  # fmt: skip
    return Packed(y, layout, margin=margin)
