"""Runs a chain of operations a chunk of rows at a time, so that a CPU keeps each result in its cache."""

from collections.abc import Callable

import torch
from torch import Tensor

_CACHED_VALUES = 192 << 10  # of one tensor, for each thread; a chunk this size is within a core's L2 cache
_LENGTH_STEP = 64  # oneDNN compiles a kernel for each length that it sees, so there should be few


def cached_rows(width: int) -> int:
    return max(_CACHED_VALUES * torch.get_num_threads() // width, 1)


def in_chunks(function: Callable[[Tensor], Tensor], x: Tensor, y: Tensor, reach: int) -> None:
    """Fill `y` with `function(x)`, each row of which depends on the `reach` rows to either side of it."""
    count = -(-len(x) // max(cached_rows(y.shape[1]) - 2 * reach, 2 * reach))
    kept = -(-len(x) // count)
    length = kept + 2 * reach + -(kept + 2 * reach) % _LENGTH_STEP
    for first in range(0, len(x), kept):
        start = max(min(first - reach, len(x) - length), 0)
        y[first : first + kept] = function(x[start : start + length])[first - start : first - start + kept]
