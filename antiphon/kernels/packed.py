"""Sequences of different lengths, laid end to end in one [rows, channels] buffer.

Rows that belong to no sequence hold anything, NaN included. No operation lets them, or another
sequence, reach a result. Only `spans` reads the device, so all else can be captured in a CUDA graph.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from antiphon.kernels.dispatch import has_kernel


@dataclass(frozen=True, eq=False)
class Layout:
    starts: Tensor  # int64 [sequences], ascending
    lengths: Tensor  # int64 [sequences]; those that pad a batch are empty and come last
    rows: int
    tile: int = 64  # rows that one kernel program works on
    gap: int = 0  # there are at least this many spare rows between sequences

    @staticmethod
    def single(rows: int, device: torch.device) -> "Layout":
        start = torch.zeros(1, dtype=torch.int64, device=device)
        return Layout(start, start + rows, rows)

    def scaled(self, factor: int, tile: int = 64) -> "Layout":
        """The same sequences at `factor` times the rate."""
        return Layout(
            self.starts * factor, self.lengths * factor, self.rows * factor, tile, self.gap * factor
        )

    @cached_property
    def spans(self) -> list[slice]:
        """The rows of each sequence that has any. For twins only: it waits for the device."""
        pairs = zip(self.starts.tolist(), self.lengths.tolist(), strict=True)
        return [slice(start, start + length) for start, length in pairs if length]

    @property
    def owners(self) -> Tensor:
        """[rows]: the sequence that each row is in or follows."""
        return self._row_table[0]

    @property
    def positions(self) -> Tensor:
        """[rows]: each row's index in its owner."""
        return self._row_table[1]

    def holds(self, offset: int = 0) -> Tensor:
        """[rows, 1]: whether the row `offset` further on is inside this row's owner."""
        positions = self.positions + offset
        return ((positions >= 0) & (positions < self.lengths[self.owners]))[:, None]

    def shifted(self, values: Tensor, offset: int) -> Tensor:
        """For each row, the one `offset` further on in its sequence, or zeros past either end."""
        return shift_rows(values, self, offset)

    @property
    def first_tiles(self) -> Tensor:
        """[sequences]: tiles start at each sequence's start, so its sums never depend on where it lies."""
        return self._tile_table[0]

    @property
    def tiles(self) -> Tensor:
        """int32 [tiles, 4]: first row, its position, the sequence's length, and the sequence.

        There are enough for any lengths. A spare tile's position is not below its length.
        """
        return self._tile_table[1]

    @cached_property
    def _row_table(self) -> tuple[Tensor, Tensor]:
        return row_table(self.starts, self.rows)

    @cached_property
    def _tile_table(self) -> tuple[Tensor, Tensor]:
        return tile_table(self.starts, self.lengths, self.tile, self.rows // self.tile + len(self.starts))


@dataclass(frozen=True, eq=False)
class Packed:
    values: Tensor  # [rows, channels]
    layout: Layout
    # [tiles, 2, channels]: sums of values and of squares, where the kernel that made them kept count.
    sums: Tensor | None = None
    # Rows of zeros before and after each sequence, where the kernel that made `values` wrote them. Then
    # the memory goes on past both ends too, so that a whole tile and this many rows around it can be read.
    margin: int = 0

    @property
    def is_cuda(self) -> bool:
        return self.values.is_cuda

    def like(self, values: Tensor) -> "Packed":
        return Packed(values, self.layout)


@has_kernel
def row_table(starts: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    """A layout's `owners` and `positions`."""
    owners = _last_at_or_before(starts, rows)
    return owners, torch.arange(rows, device=starts.device) - starts[owners]


@has_kernel
def tile_table(starts: Tensor, lengths: Tensor, tile: int, count: int) -> tuple[Tensor, Tensor]:
    """A layout's `first_tiles`, and `count` of its `tiles`."""
    counts = (lengths + tile - 1) // tile
    first_tiles = counts.cumsum(0) - counts
    owners = _last_at_or_before(first_tiles, count)
    positions = (torch.arange(count, device=owners.device) - first_tiles[owners]) * tile
    return first_tiles, torch.stack([starts[owners] + positions, positions, lengths[owners], owners], 1).int()


@has_kernel
def shift_rows(values: Tensor, layout: Layout, offset: int) -> Tensor:
    return torch.where(layout.holds(offset), values.roll(-offset, 0), 0)


def _last_at_or_before(ascending: Tensor, count: int) -> Tensor:
    indices = torch.arange(count, device=ascending.device)
    return (torch.searchsorted(ascending, indices, right=True) - 1).clamp(min=0)
