"""The kernel behind `gated_conv`: a program takes one tile of rows for some of the channels."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl
from torch import Tensor

from antiphon.kernels.packed import Packed
from antiphon.kernels.packed_triton import read_tile

_COLUMNS = 64


@triton.jit
def _gated_conv(
    x, weight, bias, y, tiles,
    CHANNELS: tl.constexpr, TAPS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first, position, length, _ = read_tile(tiles, tl.program_id(0))
    if position >= length:
        return
    steps = tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32) + tl.load(bias + columns)
    for tap in tl.static_range(TAPS):
        read = steps + (tap - TAPS // 2)
        exists = (position + read >= 0) & (position + read < length)
        source = x + (first + read) * 2 * CHANNELS + columns
        values, gates = tl.load(source, exists, 0.0), tl.load(source + CHANNELS, exists, 0.0)
        total += (
            values.to(tl.float32)
            * tl.sigmoid(gates.to(tl.float32))
            * tl.load(weight + tap * CHANNELS + columns)
        )
    tl.store(y + (first + steps) * CHANNELS + columns, total * tl.sigmoid(total), position + steps < length)


def gated_conv(x: Packed, weight: Tensor, bias: Tensor) -> Packed:
    layout, (taps, channels) = x.layout, weight.shape
    assert x.values.is_contiguous() and weight.is_contiguous() and channels % _COLUMNS == 0
    y = x.values.new_empty(layout.rows, channels)
    _gated_conv[len(layout.tiles), channels // _COLUMNS](
        x.values, weight, bias, y, layout.tiles,
        CHANNELS=channels, TAPS=taps, ROWS=layout.tile, COLUMNS=_COLUMNS, num_warps=8,
    )  # fmt: skip
    return x.like(y)
