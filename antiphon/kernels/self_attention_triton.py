"""Self-attention with a running softmax: a program takes one tile of queries for one head."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl
from torch import Tensor

from antiphon.kernels.packed import Packed
from antiphon.kernels.packed_triton import read_tile


@triton.jit
def _gather_or_zero(values, columns, COUNT: tl.constexpr):
    """Each row's values in these columns, or zero for a column outside the first COUNT."""
    exists = (columns >= 0) & (columns < COUNT)
    return tl.where(exists, tl.gather(values, tl.where(exists, columns, 0), 1), 0.0)


@triton.jit
def _self_attention(
    qkv, relative, y, tiles, channels, scale,
    WIDTH: tl.constexpr, PADDED: tl.constexpr, NEAR: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    first, position, length, _ = read_tile(tiles, tl.program_id(0))
    if position >= length:
        return
    queries, lanes = position + tl.arange(0, ROWS)[:, None], tl.arange(0, PADDED)[None, :]
    qkv += (first - position) * 3 * channels + tl.program_id(1) * WIDTH
    wanted = (queries < length) & (lanes < WIDTH)
    q = tl.load(qkv + queries * 3 * channels + lanes, wanted, 0.0)
    if relative is not None:
        distances = tl.arange(0, 16)
        table, in_table = distances[:, None] * WIDTH + lanes, (distances[:, None] < NEAR) & (lanes < WIDTH)
        bonus = tl.dot(q, tl.trans(tl.load(relative + table, in_table, 0.0)))
        near_shares = tl.zeros((ROWS, 16), tl.float32)

    best, total = tl.full((ROWS,), float("-inf"), tl.float32), tl.zeros((ROWS,), tl.float32)
    mixed = tl.zeros((ROWS, PADDED), tl.float32)
    for start in range(0, length, KEYS):
        keys = start + tl.arange(0, KEYS)
        source, exists = (
            qkv + keys[:, None] * 3 * channels + lanes,
            (keys[:, None] < length) & (lanes < WIDTH),
        )
        scores = tl.dot(q, tl.trans(tl.load(source + channels, exists, 0.0)))
        if relative is not None:
            scores += _gather_or_zero(bonus, keys[None, :] - queries + NEAR // 2, NEAR)
        scores = tl.where(keys[None, :] < length, scores * scale, float("-inf"))
        new_best = tl.maximum(best, tl.max(scores, 1))
        fade, shares = tl.exp(best - new_best), tl.exp(scores - new_best[:, None])
        best, total = new_best, total * fade + tl.sum(shares, 1)
        mixed = tl.dot(shares.to(q.dtype), tl.load(source + 2 * channels, exists, 0.0), mixed * fade[:, None])
        if relative is not None:
            near_keys = queries + distances[None, :] - NEAR // 2 - start
            near_shares = near_shares * fade[:, None] + _gather_or_zero(shares, near_keys, KEYS)

    if relative is not None:
        mixed = tl.dot(
            near_shares.to(q.dtype), tl.load(relative + NEAR * WIDTH + table, in_table, 0.0), mixed
        )
    y += (first - position) * channels + tl.program_id(1) * WIDTH
    tl.store(y + queries * channels + lanes, mixed / total[:, None], wanted)


def self_attention(qkv: Packed, heads: int, relative: Tensor | None = None) -> Packed:
    layout, channels = qkv.layout, qkv.values.shape[1] // 3
    width = channels // heads
    assert relative is None or (relative.shape[1] <= 16 and relative.is_contiguous())
    y = qkv.values.new_empty(layout.rows, channels)
    _self_attention[len(layout.tiles), heads](
        qkv.values.contiguous(), relative, y, layout.tiles, channels, width**-0.5,
        WIDTH=width, PADDED=triton.next_power_of_2(width), NEAR=0 if relative is None else relative.shape[1],
        ROWS=layout.tile, KEYS=64 if relative is None else 16, num_stages=2,
    )  # fmt: skip
    return qkv.like(y)
