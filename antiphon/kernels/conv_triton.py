"""The convolution as one matrix product over taps and input channels, with all that follows it fused."""

# mypy: disable-error-code="no-untyped-def"

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl

from antiphon.kernels.conv import Filter
from antiphon.kernels.packed import Packed
from antiphon.kernels.packed_triton import read_tile, store_sums


class Variant(NamedTuple):
    columns: int  # the most outputs for one program
    warps: int
    stages: int  # blocks of the product that are being loaded at once
    constant_widths: bool  # which shortens the loop, but compiles a kernel for each pair of them


# By the rows in a tile. Short sequences get small tiles and narrow blocks, which spread one sentence over
# more of the GPU. Their layers have many widths and little of the work, so they share compiled kernels.
VARIANTS = {64: Variant(64, 4, 4, False), 128: Variant(128, 4, 3, True)}


@triton.jit(do_not_specialize=["taps", "dilation"])
def _conv(
    x, weight, bias, first_addend, second_addend, y, sums, tiles,
    inputs, outputs, taps, dilation, scale, slope,
    GELU: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    blocks = outputs // COLUMNS
    tile, left = tl.program_id(0) // blocks, tl.program_id(0) % blocks * COLUMNS
    first, position, length, _ = read_tile(tiles, tile)
    if position >= length:
        return
    rows, inner, reach = tl.arange(0, ROWS)[:, None], tl.arange(0, DEPTH), taps // 2 * dilation
    x += (first - reach) * inputs + (rows * inputs + inner[None, :])
    weight += inner[:, None] * outputs + left + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    shift, channel = 0, 0
    for step in range(taps * (inputs // DEPTH)):
        if MASKED:
            # Unsigned, so that one comparison covers both ends of the sequence.
            exists = (position - reach + shift + rows).to(tl.uint32) < length.to(tl.uint32)
            values = tl.load(x + (shift * inputs + channel), exists, 0.0)
        else:
            values = tl.load(x + (shift * inputs + channel))
        total = tl.dot(values, tl.load(weight + step * DEPTH * outputs), total)
        # Counted, since a GPU has no instruction that divides integers.
        next_tap = channel + DEPTH == inputs
        shift += tl.where(next_tap, dilation, 0)
        channel = tl.multiple_of(tl.where(next_tap, 0, channel + DEPTH), DEPTH)

    # Half the columns at a time: all at once, the addends would spill out of the registers.
    halves = tl.split(total.reshape(ROWS, 2, COLUMNS // 2).permute(0, 2, 1))
    inside = position + rows < length
    for half in tl.static_range(2):
        columns = left + half * (COLUMNS // 2) + tl.arange(0, COLUMNS // 2)
        offsets = rows * outputs + columns[None, :]
        result = halves[half] + tl.load(bias + columns)[None, :]
        if first_addend is not None:
            result += tl.load(first_addend + first * outputs + offsets, inside, 0.0).to(tl.float32)
        if second_addend is not None:
            result += tl.load(second_addend + first * outputs + offsets, inside, 0.0).to(tl.float32)
        result *= scale
        result = tl.maximum(result, result * slope)
        if GELU:
            result *= tl.sigmoid(1.5957691216 * (result + 0.044715 * result * result * result))
        if sums is not None:
            result = tl.where(inside, result, 0.0)  # before the store, or two copies would fill the registers
        tl.store(y + first * outputs + offsets, result, inside)
        if sums is not None:
            store_sums(sums, tile, outputs, columns, result)


def conv(
    x: Packed,
    filter: Filter,
    *addends: Packed,
    scale: float = 1.0,
    slope: float = 1.0,
    gelu: bool = False,
    measure: bool = False,
    precise: bool = False,
) -> Packed:
    layout, padded = x.layout, filter.padded
    taps, inputs, outputs = padded.weight.shape
    y = x.values.new_empty(layout.rows, outputs, dtype=torch.float32 if precise else None)
    assert x.values.shape == (layout.rows, inputs) and all(a.values.shape == y.shape for a in addends)
    first_addend, second_addend = [a.values.contiguous() for a in addends] + [None] * (2 - len(addends))
    sums = y.new_empty(len(layout.tiles), 2, outputs, dtype=torch.float32) if measure else None
    variant = VARIANTS[layout.tile]
    columns = math.gcd(variant.columns, outputs)
    constant = variant.constant_widths and second_addend is None  # with two addends it would spill
    widths = map(tl.constexpr if constant else int, (inputs, outputs))
    # Zeros around the sequences do the masks' job. One tap is masked too, to spare a variant.
    masked = not 0 < taps // 2 * padded.dilation <= x.margin
    _conv[(len(layout.tiles) * (outputs // columns),)](
        x.values.contiguous(), padded.weight, padded.bias, first_addend, second_addend, y, sums, layout.tiles,
        *widths, taps, padded.dilation, float(scale), float(slope),
        GELU=gelu, ROWS=layout.tile, COLUMNS=columns, DEPTH=32 if inputs % 64 else 64, MASKED=masked,
        num_warps=variant.warps, num_stages=variant.stages,
    )  # fmt: skip
    return Packed(y[:, : len(filter.bias)], layout, sums)
