"""The kernels behind `transducer`: a program takes one slot."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl
from torch import Tensor

from antiphon.kernels import transducer
from antiphon.kernels.math_triton import tanh

_ROW, _END, _TOKENS_ON_ROW, _EMITTED, _RESTRICTED, _CURSOR_WIDTH, _DURATIONS = map(
    tl.constexpr,
    (
        *(transducer.ROW, transducer.END, transducer.TOKENS_ON_ROW, transducer.EMITTED),
        *(transducer.RESTRICTED, transducer.CURSOR_WIDTH, transducer.DURATIONS),
    ),
)


@triton.jit
def _lstm_step(gates, cell, hidden, cursors, hidden_stride, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    slot, lanes = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    if tl.load(cursors + slot * _CURSOR_WIDTH + _EMITTED) == 0:
        return
    used = lanes < WIDTH
    gates += slot * 4 * WIDTH + lanes
    admit = tl.sigmoid(tl.load(gates, used, 0.0).to(tl.float32))
    keep = tl.sigmoid(tl.load(gates + WIDTH, used, 0.0).to(tl.float32))
    candidate = tanh(tl.load(gates + 2 * WIDTH, used, 0.0).to(tl.float32))
    show = tl.sigmoid(tl.load(gates + 3 * WIDTH, used, 0.0).to(tl.float32))
    updated = keep * tl.load(cell + slot * WIDTH + lanes, used, 0.0) + admit * candidate
    tl.store(cell + slot * WIDTH + lanes, updated, used)
    tl.store(hidden + slot * hidden_stride + lanes, show * tanh(updated), used)


def lstm_step(gates: Tensor, cell: Tensor, hidden: Tensor, cursors: Tensor) -> None:
    assert gates.is_contiguous() and cell.is_contiguous() and cursors.is_contiguous()
    slots, width = cell.shape
    # A lane for each thread, so that no two threads read and write the same cell.
    _lstm_step[slots, triton.cdiv(width, 128)](
        gates, cell, hidden, cursors, hidden.stride(0), WIDTH=width, BLOCK=128, num_warps=4
    )


@triton.jit
def _greedy_step(
    logits, cursors, banned, embeddings, encoded, next_token, next_row, record, logits_stride, inputs_stride,
    TOKENS: tl.constexpr, TOKEN_BLOCK: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr,
    MAX_ON_ROW: tl.constexpr,
):  # fmt: skip
    slot = tl.program_id(0)
    logits += slot * logits_stride
    cursor = cursors + slot * _CURSOR_WIDTH
    row, end, on_row = tl.load(cursor + _ROW), tl.load(cursor + _END), tl.load(cursor + _TOKENS_ON_ROW)
    active = row < end

    tokens = tl.arange(0, TOKEN_BLOCK)
    scores = tl.load(logits + tokens, tokens < TOKENS, float("-inf")).to(tl.float32)
    blank = tl.load(logits + TOKENS).to(tl.float32)
    barred = tl.load(banned + tokens, (tokens < TOKENS) & (tl.load(cursor + _RESTRICTED) > 0), 0)
    best, token = tl.max(tl.where(barred, float("-inf"), scores), 0, return_indices=True)
    top = tl.maximum(tl.max(scores, 0), blank)
    log_probability = best - top - tl.log(tl.sum(tl.exp(scores - top), 0) + tl.exp(blank - top))
    lengths = tl.arange(0, 8)
    by_duration = tl.load(logits + TOKENS + 1 + lengths, lengths < _DURATIONS, float("-inf"))
    duration = tl.argmax(by_duration.to(tl.float32), 0)
    emitted = active & (best >= blank) & (token < TOKENS)
    record += slot * 4
    tl.store(record, tl.where(emitted, token, -1))
    tl.store(record + 1, tl.where(emitted, row, -1))
    tl.store(record + 2, tl.where(emitted, duration, -1))
    tl.store(record + 3, tl.where(emitted, log_probability, -1))

    stays = emitted & (duration == 0) & (on_row + 1 < MAX_ON_ROW)
    row += tl.where(stays, 0, tl.where(active, tl.maximum(duration, 1), 0))
    tl.debug_barrier()  # every thread has read the cursor
    tl.store(cursor + _ROW, row)
    tl.store(cursor + _TOKENS_ON_ROW, tl.where(stays, on_row + 1, 0))
    tl.store(cursor + _EMITTED, tl.where(emitted, 1, 0))
    lanes = tl.arange(0, BLOCK)
    used, own = lanes < WIDTH, slot * inputs_stride + lanes
    tl.store(next_token + own, tl.load(embeddings + token * WIDTH + lanes, used & emitted, 0.0), used)
    tl.store(next_row + own, tl.load(encoded + row * WIDTH + lanes, used & (row < end), 0.0), used)


def greedy_step(
    logits: Tensor,
    cursors: Tensor,
    banned: Tensor,
    embeddings: Tensor,
    encoded: Tensor,
    next_token: Tensor,
    next_row: Tensor,
    record: Tensor,
    max_tokens_on_row: int,
) -> None:
    assert all(each.is_contiguous() for each in (cursors, embeddings, encoded, record))
    assert next_token.stride() == next_row.stride()
    slots, width = next_token.shape
    _greedy_step[(slots,)](
        logits, cursors, banned, embeddings, encoded, next_token, next_row, record,
        logits.stride(0), next_token.stride(0),
        TOKENS=len(banned), TOKEN_BLOCK=triton.next_power_of_2(len(banned)),
        WIDTH=width, BLOCK=triton.next_power_of_2(width), MAX_ON_ROW=max_tokens_on_row, num_warps=8,
    )  # fmt: skip
