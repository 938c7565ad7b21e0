"""Attention state that grows a page at a time, and the tiles in which a batch reaches it."""

import itertools
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from antiphon.kernels.paged_attention import cache_places
from antiphon.models.common.graphs import bucket
from antiphon.models.common.slots import Slots

PAGE = 16  # positions
TILE = 16  # positions of one caller that a captured batch takes together

Ints: TypeAlias = NDArray[np.int64]
# One caller's pages, in order. A batch copies an array whole, where it would visit each number of a list.
Table: TypeAlias = "array[int]"


def new_table(pages: Iterable[int] = ()) -> Table:
    return array("q", pages)


def pages_for(positions: int) -> int:
    return -(-positions // PAGE)


class Cache:
    """Keys and values for `paged_attention`, a cache per layer. It starts uninitialised."""

    def __init__(self, pages: int, layers: int, heads: int, head_size: int, like: Tensor) -> None:
        self._spare = pages  # one more page takes what padding writes
        self.layers = like.new_empty(layers, pages + 1, PAGE, 2, heads, head_size)
        self.rows = self.layers.view(layers, -1, 2 * heads * head_size)  # by place

    def places(self, tables: Tensor, positions: Tensor, real: Tensor) -> Tensor:
        """Where `positions` [tiles, width] are kept, flattened. Those not `real` go to the spare page."""
        return cache_places(tables, positions, real, PAGE, self._spare)


class PagePool:
    """Hands out a cache's pages. Use it from the engine's event loop only."""

    def __init__(self, pages: int, what: str) -> None:
        self._pages = Slots(pages, what)

    @property
    def free(self) -> int:
        return self._pages.free

    def grow(self, table: Table, positions: int) -> None:
        """Extend `table` to hold `positions`, or leave it as it is and raise Overloaded."""
        held = len(table)
        try:
            while len(table) * PAGE < positions:
                table.append(self._pages.take())
        except BaseException:
            self.shrink(table, held)
            raise

    def shrink(self, table: Table, pages: int = 0) -> None:
        while len(table) > pages:
            self._pages.give_back(table.pop())


def stack_tables(tables: Sequence[Table], rows: int, pages: int) -> Ints:
    stacked = np.zeros((rows, pages), np.int64)
    held = np.arange(pages) < _lengths(tables)[:, None]
    stacked[: len(tables)][held] = np.frombuffer(b"".join(tables), np.int64)
    return stacked


def stack_columns(rows: int, *columns: Sequence[int] | Ints) -> Ints:
    """[rows, columns], with zeros below their end."""
    stacked = np.zeros((rows, len(columns)), np.int64)
    for index, column in enumerate(columns):
        stacked[: len(column), index] = column
    return stacked


def _lengths(sequences: Sequence[Sequence[int]]) -> Ints:
    return np.fromiter(map(len, sequences), np.int64, len(sequences))


@dataclass(frozen=True)
class Tiling:
    """Callers' runs of positions, cut to one width so that a single count describes the batch."""

    width: int
    padded: int  # how many tiles the batch has room for
    # For each tile:
    owners: Ints  # its run
    offsets: Ints  # into that run
    counts: Ints  # of its positions

    @classmethod
    def cut(cls, runs: Sequence[int], buckets: Sequence[int]) -> "Tiling":
        """Pad to one of the `buckets`. With none there are no graphs to fit, so waste the least."""

        def cost(width: int) -> int:
            return sum(-(-run // width) for run in runs) * (width + 2)  # a tile has overheads of its own

        width, lengths = TILE if buckets else min({TILE, *runs}, key=cost), np.array(runs, np.int64)
        tiles = -(-lengths // width)
        owners = np.arange(len(runs)).repeat(tiles)
        offsets = (np.arange(len(owners)) - (tiles.cumsum() - tiles)[owners]) * width
        counts = (lengths[owners] - offsets).clip(max=width)
        return cls(width, bucket(len(owners), buckets), owners, offsets, counts)

    def by_tile(self, values: Sequence[int]) -> Ints:
        """From a value for each run."""
        return np.array(values, np.int64)[self.owners]

    def tables(self, tables: Sequence[Table], pages: int) -> Ints:
        """[padded, pages], from a table for each run."""
        return stack_tables([tables[owner] for owner in self.owners.tolist()], self.padded, pages)

    def tokens(self, runs: Sequence[Sequence[int]], width: int, filler: int) -> Ints:
        """[padded, width]: the runs' tokens from each tile's offset on, and `filler` past their end."""
        lengths = _lengths(runs)
        joined = np.fromiter(itertools.chain(*runs, [filler]), np.int64)
        ends = lengths.cumsum()
        places = ((ends - lengths)[self.owners] + self.offsets)[:, None] + np.arange(width)
        tokens = np.full((self.padded, width), filler, np.int64)
        tokens[: len(places)] = joined[np.where(places < ends[self.owners, None], places, -1)]
        return tokens
