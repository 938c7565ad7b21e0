"""The kernels behind `paged_attention`."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

_QUERIES = 16  # the fewest rows that the tensor cores take
_KEYS = 64


@triton.jit(do_not_specialize=["width"])
def _attend(  # type: ignore[no-untyped-def]
    queries,
    cache,
    tables,
    first,
    end,
    output,
    width,
    SCALE: tl.constexpr,
    TABLE: tl.constexpr,
    PAGE: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    LANES: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
):
    # Heads vary fastest, so programs that run together read neighbouring memory.
    head, tile = tl.program_id(0) % HEADS, tl.program_id(0) // HEADS
    columns = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)
    tokens, present = tile * width + columns, columns < width
    lanes = tl.arange(0, LANES)[None, :]
    own = (tokens[:, None] * HEADS + head) * SIZE + lanes
    own_mask = present[:, None] & (lanes < SIZE)
    query = tl.load(queries + own, own_mask, 0.0)

    lows = tl.load(first + tokens, present, 0).to(tl.int32)
    highs = tl.load(end + tokens, present, 0).to(tl.int32)
    high = tl.max(tl.where(lows < highs, highs, 0))
    start = tl.min(tl.where(lows < highs, lows, high))

    # Finite, so that a query with nothing to see in a block subtracts no infinities.
    peak = tl.full([QUERIES], -1e30, tl.float32)
    total = tl.zeros([QUERIES], tl.float32)
    mixed = tl.zeros([QUERIES, LANES], tl.float32)
    while start < high:
        positions = start + tl.arange(0, KEYS)
        pages = tl.load(tables + tile * TABLE + positions // PAGE % TABLE, positions < high, 0)
        places = pages.to(tl.int64) * PAGE + positions % PAGE
        held = cache + (places[:, None] * (2 * HEADS) + head) * SIZE + lanes
        held_mask = (positions < high)[:, None] & (lanes < SIZE)
        keys = tl.load(held, held_mask, 0.0)
        values = tl.load(held + HEADS * SIZE, held_mask, 0.0)

        scores = tl.dot(query, tl.trans(keys), input_precision="ieee") * SCALE
        seen = (positions[None, :] >= lows[:, None]) & (positions[None, :] < highs[:, None])
        scores = tl.where(seen, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        mixed = mixed * decay[:, None] + tl.dot(weights.to(values.dtype), values, input_precision="ieee")
        peak = new_peak
        start += KEYS
    tl.store(output + own, mixed / tl.where(total > 0, total, 1.0)[:, None], own_mask)


def paged_attention(queries: Tensor, cache: Tensor, tables: Tensor, first: Tensor, end: Tensor) -> Tensor:
    assert all(tensor.is_contiguous() for tensor in (queries, cache, tables, first, end))
    _, page_size, _, heads, head_size = cache.shape
    tiles, width = first.shape
    output = torch.empty_like(queries)
    _attend[tiles * heads, triton.cdiv(width, _QUERIES)](
        *(queries, cache, tables, first, end, output, width),
        SCALE=math.log2(math.e) / math.sqrt(head_size),
        TABLE=tables.shape[1],
        PAGE=page_size,
        HEADS=heads,
        SIZE=head_size,
        LANES=max(16, triton.next_power_of_2(head_size)),
        QUERIES=_QUERIES,
        KEYS=_KEYS,
    )
    return output


@triton.jit
def _turn(values, cosine, sine, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    real, imaginary = tl.split(tl.reshape(values.to(tl.float32), [BLOCK // 2, 2]))
    return tl.interleave(real * cosine - imaginary * sine, imaginary * cosine + real * sine)


@triton.jit
def _rotate_and_store(  # type: ignore[no-untyped-def]
    projected, turns, cache, places, queries, WIDTH: tl.constexpr, SIZE: tl.constexpr, BLOCK: tl.constexpr
):
    token = tl.program_id(0)
    lanes = tl.arange(0, BLOCK)
    mask = lanes < WIDTH
    cosine, sine = tl.split(tl.reshape(tl.load(turns + token * SIZE + lanes % SIZE), [BLOCK // 2, 2]))
    source = projected + token * (3 * WIDTH) + lanes
    query = tl.load(source, mask, 0.0)
    key = tl.load(source + WIDTH, mask, 0.0)
    value = tl.load(source + 2 * WIDTH, mask, 0.0)
    target = cache + tl.load(places + token).to(tl.int64) * (2 * WIDTH) + lanes
    tl.store(queries + token * WIDTH + lanes, _turn(query, cosine, sine, BLOCK), mask)
    tl.store(target, _turn(key, cosine, sine, BLOCK), mask)
    tl.store(target + WIDTH, value, mask)


def rotate_and_store(projected: Tensor, turns: Tensor, cache: Tensor, places: Tensor) -> Tensor:
    assert all(tensor.is_contiguous() for tensor in (projected, turns, cache, places))
    heads, head_size = cache.shape[-2:]
    width = heads * head_size
    queries = projected.new_empty(len(projected), width)
    _rotate_and_store[(len(projected),)](
        *(projected, turns, cache, places, queries),
        WIDTH=width,
        SIZE=head_size,
        BLOCK=triton.next_power_of_2(width),
        num_warps=2,
    )
    return queries


@triton.jit(do_not_specialize=["count", "width", "table_pages", "spare_page"])
def _cache_places(  # type: ignore[no-untyped-def]
    tables, positions, real, places, count, width, table_pages, spare_page,
    PAGE: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    tokens = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    present = tokens < count
    # Whole rings are added, because Triton rounds a negative quotient up where torch rounds it down.
    ring = table_pages * PAGE
    position = (tl.load(positions + tokens, present, 0).to(tl.int32) % ring + ring) % ring
    entry = tables + tokens // width * table_pages + position // PAGE
    page = tl.where(tl.load(real + tokens, present, 0), tl.load(entry, present, 0), spare_page)
    tl.store(places + tokens, page * PAGE + position % PAGE, present)


def cache_places(tables: Tensor, positions: Tensor, real: Tensor, page_size: int, spare_page: int) -> Tensor:
    places = tables.new_empty(positions.numel())
    _cache_places[(triton.cdiv(len(places), 128),)](
        *(tables.contiguous(), positions.contiguous(), real.expand_as(positions).contiguous(), places),
        *(len(places), positions.shape[1], tables.shape[1], spare_page),
        PAGE=page_size,
        BLOCK=128,
    )
    return places
