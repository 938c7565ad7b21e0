"""The kernel behind `residual`."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _add_and_norm(  # type: ignore[no-untyped-def]
    stream, update, gain, bias, output, eps, WIDTH: tl.constexpr, USED: tl.constexpr, BLOCK: tl.constexpr
):
    lanes = tl.arange(0, BLOCK)
    own, stored, used = tl.program_id(0) * WIDTH + lanes, lanes < WIDTH, lanes < USED
    values = tl.load(stream + own, stored, 0.0)
    gains = tl.load(gain + lanes, used, 0.0).to(tl.float32)
    if update is not None:
        values += tl.load(update + own, stored, 0.0)
        tl.store(stream + own, values, stored)
    wide = tl.where(used, values.to(tl.float32), 0.0)
    centred = tl.where(used, wide - tl.sum(wide) / USED, 0.0)
    normed = centred * tl.rsqrt(tl.sum(centred * centred) / USED + eps) * gains
    if bias is not None:
        normed += tl.load(bias + lanes, used, 0.0)
    tl.store(output + own, normed, stored)


def add_and_norm(
    stream: Tensor, update: Tensor | None, gain: Tensor, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    assert stream.is_contiguous() and (update is None or update.is_contiguous())
    tokens, width = stream.shape
    output = torch.empty_like(stream)
    # One warp reads each value once. More would duplicate short rows, and race with the store in place.
    _add_and_norm[(tokens,)](
        *(stream, update, gain, bias, output, eps),
        WIDTH=width,
        USED=len(gain),
        BLOCK=triton.next_power_of_2(width),
        num_warps=1,
    )
    return output
