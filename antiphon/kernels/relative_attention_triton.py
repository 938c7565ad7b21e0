"""Relative attention with a running softmax: a program takes one tile of queries for one head."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl
from torch import Tensor

from antiphon.kernels.packed import Packed
from antiphon.kernels.packed_triton import read_tile


@triton.jit
def _relative_attention(
    qkv, distances, query_offset, y, tiles, scale,
    CHANNELS: tl.constexpr, WIDTH: tl.constexpr, COUNT: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    first, position, length, _ = read_tile(tiles, tl.program_id(0))
    if position >= length:
        return
    head, steps, lanes = tl.program_id(1), tl.arange(0, ROWS), tl.arange(0, WIDTH)[None, :]
    queries = position + steps[:, None]
    qkv += (first - position) * 3 * CHANNELS + head * WIDTH
    q = tl.load(qkv + queries * 3 * CHANNELS + lanes, queries < length, 0.0)
    offset_q = q + tl.load(query_offset + head * WIDTH + lanes)
    distances += head * COUNT * WIDTH
    # A square of queries and keys spans 2 * ROWS - 1 distances. This is each pair's place among them.
    pair_distance = steps[None, :] - steps[:, None] + ROWS - 1

    best, total = tl.full((ROWS,), float("-inf"), tl.float32), tl.zeros((ROWS,), tl.float32)
    mixed = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, length, ROWS):
        keys = start + steps
        source, exists = qkv + keys[:, None] * 3 * CHANNELS + lanes, keys[:, None] < length
        entries = COUNT // 2 + start - position - (ROWS - 1) + tl.arange(0, 2 * ROWS)[:, None]
        reached = tl.load(distances + entries * WIDTH + lanes, (entries >= 0) & (entries < COUNT), 0.0)
        scores = tl.gather(tl.dot(offset_q, tl.trans(reached)), pair_distance, 1)
        scores = tl.dot(q, tl.trans(tl.load(source + CHANNELS, exists, 0.0)), scores)
        scores = tl.where(keys[None, :] < length, scores * scale, float("-inf"))
        new_best = tl.maximum(best, tl.max(scores, 1))
        fade, shares = tl.exp(best - new_best), tl.exp(scores - new_best[:, None])
        best, total = new_best, total * fade + tl.sum(shares, 1)
        mixed = tl.dot(shares.to(q.dtype), tl.load(source + 2 * CHANNELS, exists, 0.0), mixed * fade[:, None])

    y += (first - position) * CHANNELS + head * WIDTH
    tl.store(y + queries * CHANNELS + lanes, mixed / total[:, None], queries < length)


def relative_attention(qkv: Packed, distances: Tensor, query_offset: Tensor) -> Packed:
    layout, (heads, count, width) = qkv.layout, distances.shape
    assert qkv.values.is_contiguous() and distances.is_contiguous() and query_offset.is_contiguous()
    y = qkv.values.new_empty(layout.rows, heads * width)
    _relative_attention[len(layout.tiles), heads](
        qkv.values, distances, query_offset, y, layout.tiles, width**-0.5,
        CHANNELS=heads * width, WIDTH=width, COUNT=count, ROWS=layout.tile, num_stages=2,
    )  # fmt: skip
    return qkv.like(y)
