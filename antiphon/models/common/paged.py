"""Attention state that grows a page at a time, and the tiles in which a batch reaches it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from antiphon.kernels.paged_attention import cache_places
from antiphon.models.common.graphs import bucket
from antiphon.models.common.slots import Slots

PAGE = 16  # positions
TILE = 16  # positions of one caller that a captured batch takes together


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

    def grow(self, table: list[int], positions: int) -> None:
        """Extend `table` to hold `positions`, or leave it as it is and raise Overloaded."""
        held = len(table)
        try:
            while len(table) * PAGE < positions:
                table.append(self._pages.take())
        except BaseException:
            self.shrink(table, held)
            raise

    def shrink(self, table: list[int], pages: int = 0) -> None:
        while len(table) > pages:
            self._pages.give_back(table.pop())


def stack_tables(tables: Sequence[Sequence[int]], rows: int, pages: int) -> NDArray[np.int64]:
    stacked = np.zeros((rows, pages), np.int64)
    held = np.arange(pages) < np.fromiter(map(len, tables), np.int64, len(tables))[:, None]
    stacked[: len(tables)][held] = np.fromiter(itertools.chain.from_iterable(tables), np.int64)
    return stacked


@dataclass(frozen=True)
class Tiling:
    """Callers' runs of positions, cut to one width so that a single count describes the batch."""

    width: int
    tiles: list[tuple[int, int, int]]  # run, offset into it, positions
    padded: int  # how many tiles the batch has room for

    @classmethod
    def cut(cls, runs: Sequence[int], buckets: Sequence[int]) -> "Tiling":
        """Pad to one of the `buckets`. With none there are no graphs to fit, so waste the least."""

        def cost(width: int) -> int:
            return sum(-(-run // width) for run in runs) * (width + 2)  # a tile has overheads of its own

        width = TILE if buckets else min({TILE, *runs}, key=cost)
        tiles = [
            (index, offset, min(width, run - offset))
            for index, run in enumerate(runs)
            for offset in range(0, run, width)
        ]
        return cls(width, tiles, bucket(len(tiles), buckets))
