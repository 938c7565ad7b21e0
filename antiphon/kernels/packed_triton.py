"""The kernels that make a layout's tables, and what all kernels over packed sequences share."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from antiphon.kernels.packed import Layout

# Kernel parameters are tensors, scalars or None, whichever a launch gives, so they carry no annotations.
# mypy: disable-error-code="no-untyped-def"

_ENTRIES = 32  # of a table, for one program
_SEQUENCES = 64  # that it compares them with at a time
_ELEMENTS = 1024


@triton.jit
def read_tile(tiles, tile):
    """A row of `Layout.tiles`. The first row is 64-bit, so that offsets from it cannot overflow."""
    entry = tiles + tile * 4
    return tl.load(entry).to(tl.int64), tl.load(entry + 1), tl.load(entry + 2), tl.load(entry + 3)


@triton.jit
def store_sums(sums, tile, channels, columns, values):
    """Fill a tile's part of `Packed.sums`. Rows past the sequence's end must be zero in `values`."""
    target = sums + tile.to(tl.int64) * 2 * channels + columns
    tl.store(target, tl.sum(values, 0))
    tl.store(target + channels, tl.sum(values * values, 0))


@triton.jit(do_not_specialize=["sequences", "rows"])
def _row_table(starts, owners, positions, sequences, rows, ENTRIES: tl.constexpr, SEQUENCES: tl.constexpr):
    row = tl.program_id(0) * ENTRIES + tl.arange(0, ENTRIES)
    begun = tl.zeros((ENTRIES,), tl.int32)
    for base in range(0, sequences, SEQUENCES):
        members = base + tl.arange(0, SEQUENCES)
        start = tl.load(starts + members, members < sequences, rows).to(tl.int32)
        begun += tl.sum((start[None, :] <= row[:, None]).to(tl.int32), 1)
    owner = tl.maximum(begun - 1, 0)
    tl.store(owners + row, owner, row < rows)
    tl.store(positions + row, row - tl.load(starts + owner, row < rows, 0), row < rows)


def row_table(starts: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    owners, positions = starts.new_empty(rows), starts.new_empty(rows)
    _row_table[(triton.cdiv(rows, _ENTRIES),)](
        starts.contiguous(), owners, positions, len(starts), rows, ENTRIES=_ENTRIES, SEQUENCES=_SEQUENCES
    )
    return owners, positions


@triton.jit(do_not_specialize=["sequences", "count"])
def _tile_table(
    starts, lengths, first_tiles, tiles, sequences, tile_rows, count,
    ENTRIES: tl.constexpr, SEQUENCES: tl.constexpr,
):  # fmt: skip
    tile = tl.program_id(0) * ENTRIES + tl.arange(0, ENTRIES)
    owner, owners_first = tl.full((ENTRIES,), -1, tl.int32), tl.zeros((ENTRIES,), tl.int32)
    earlier = 0  # tiles of the sequences before `base`
    for base in range(0, sequences, SEQUENCES):
        members = base + tl.arange(0, SEQUENCES)
        exists = members < sequences
        counts = tl.cdiv(tl.load(lengths + members, exists, 0).to(tl.int32), tile_rows)
        firsts = earlier + tl.cumsum(counts, 0) - counts
        tl.store(first_tiles + members, firsts, exists & (tl.program_id(0) == 0))
        begun = exists[None, :] & (firsts[None, :] <= tile[:, None])
        owner += tl.sum(begun.to(tl.int32), 1)
        owners_first = tl.maximum(owners_first, tl.max(tl.where(begun, firsts[None, :], 0), 1))
        earlier += tl.sum(counts, 0)
    position, entry, wanted = (tile - owners_first) * tile_rows, tiles + tile * 4, tile < count
    tl.store(entry, tl.load(starts + owner) + position, wanted)
    tl.store(entry + 1, position, wanted)
    tl.store(entry + 2, tl.load(lengths + owner), wanted)
    tl.store(entry + 3, owner, wanted)


def tile_table(starts: Tensor, lengths: Tensor, tile: int, count: int) -> tuple[Tensor, Tensor]:
    first_tiles, tiles = starts.new_empty(len(starts)), starts.new_empty(count, 4, dtype=torch.int32)
    _tile_table[(triton.cdiv(count, _ENTRIES),)](
        starts.contiguous(), lengths.contiguous(), first_tiles, tiles, len(starts), tile, count,
        ENTRIES=_ENTRIES, SEQUENCES=_SEQUENCES,
    )  # fmt: skip
    return first_tiles, tiles


@triton.jit(do_not_specialize=["rows", "offset"])
def _shift_rows(x, y, owners, positions, lengths, rows, channels, stride, offset, ELEMENTS: tl.constexpr):
    element = tl.program_id(0) * ELEMENTS + tl.arange(0, ELEMENTS)
    row = element // channels
    position = tl.load(positions + row, row < rows, 0) + offset
    length = tl.load(lengths + tl.load(owners + row, row < rows, 0))
    held = (row < rows) & (position >= 0) & (position < length)
    tl.store(y + element, tl.load(x + (row + offset) * stride + element % channels, held, 0.0), row < rows)


def shift_rows(values: Tensor, layout: Layout, offset: int) -> Tensor:
    (rows, channels), y = values.shape, values.new_empty(values.shape)
    assert rows == layout.rows and (channels == 1 or values.stride(1) == 1)
    _shift_rows[(triton.cdiv(y.numel(), _ELEMENTS),)](
        values, y, layout.owners, layout.positions, layout.lengths, rows, channels, values.stride(0), offset,
        ELEMENTS=_ELEMENTS,
    )  # fmt: skip
    return y
