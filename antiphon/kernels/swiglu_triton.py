"""The kernel behind `swiglu`."""

import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 1024


@triton.jit
def _swiglu(x, y, WIDTH: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    token, lanes = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + token * 2 * WIDTH + lanes, lanes < WIDTH, 0.0).to(tl.float32)
    gates = tl.load(x + token * 2 * WIDTH + WIDTH + lanes, lanes < WIDTH, 0.0).to(tl.float32)
    tl.store(y + token * WIDTH + lanes, values * gates * tl.sigmoid(gates), lanes < WIDTH)


def swiglu(x: Tensor) -> Tensor:
    assert x.is_contiguous()
    tokens, width = len(x), x.shape[1] // 2
    y = x.new_empty(tokens, width)
    _swiglu[tokens, triton.cdiv(width, _BLOCK)](x, y, WIDTH=width, BLOCK=_BLOCK)
    return y
