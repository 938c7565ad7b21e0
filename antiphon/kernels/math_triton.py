"""Functions to float32's precision. CUDA's own do not run in the interpreter, and its sine needs a stack."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl


@triton.jit
def tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def sin(x):
    """For angles of up to some thousands of radians."""
    half_turns = tl.floor(x * 0.318309886 + 0.5)
    # Pi is taken off in two parts. The first has so few bits that its product is exact.
    r = x - half_turns * 3.140625 - half_turns * 9.67653589793e-4
    s = r * r
    series = 1 / 362_880 + s * (-1 / 39_916_800 + s * (1 / 6_227_020_800))
    sine = r + r * s * (-1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s * series)))
    return tl.where((half_turns.to(tl.int32) & 1) == 0, sine, -sine)


@triton.jit
def atan2(y, x):
    """As torch's, but -0 counts as 0."""
    low, high = tl.minimum(tl.abs(x), tl.abs(y)), tl.maximum(tl.abs(x), tl.abs(y))
    # Measured from the axis or from the diagonal, whichever is nearer, so that the series is short.
    diagonal = low > 0.41421356 * high
    t = tl.where(diagonal, low - high, low) / tl.maximum(tl.where(diagonal, low + high, high), 1e-30)
    s = t * t
    series = -1 / 7 + s * (1 / 9 + s * (-1 / 11 + s * (1 / 13 - s * (1 / 15))))
    angle = t + t * s * (-1 / 3 + s * (1 / 5 + s * series)) + tl.where(diagonal, 0.785398163, 0.0)
    angle = tl.where(tl.abs(y) > tl.abs(x), 1.570796327 - angle, angle)
    angle = tl.where(x < 0, 3.141592654 - angle, angle)
    return tl.where(y < 0, -angle, angle)
