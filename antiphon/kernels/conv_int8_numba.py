"""What comes before and after a convolution in 8 bits, each as one loop that Numba compiles.

As torch's operations, they would be sixteen passes over the values and take longer than the convolution.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

_STEPS = 252  # of 255, so that no rounding error takes a value out of range
_SINE_SQUARED = np.float32(3.12000), np.float32(-9.79335), np.float32(9.64196)  # minimax, up to x = 1/2
_ZERO = np.float32(0)


def _compiled(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    # These flags let minima and maxima use vectors. None of them lets a sum change its order.
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"nnan", "nsz", "contract"}}

    def compile_now(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return numba.njit(signature, cache=True, **options)(function)
        except Exception:  # the cache is read-only, full or damaged, which may cost only time
            return numba.njit(signature, **options)(function)

    return compile_now


@_compiled("(f4,)")
def snake(x: np.float32) -> np.float32:
    """`x + sin(πx)² / π` to within 3e-4."""
    (first, second, third), near = _SINE_SQUARED, np.rint(x) - x
    square = near * near
    return x + (first + (second + third * square) * square) * square


@_compiled("(f4[:, ::1], i8, i8, f4[:, ::1], i8, u1[:, :, ::1])")
def activate_and_round(
    x: Floats, first: int, stride: int, terms: Floats, middle: int, whole: NDArray[np.uint8]
) -> tuple[Floats, Floats]:
    """Fill `whole` [segments, rows, channels] from `snake(x * gain + bias) * factor`, or zeros outside `x`.

    `terms` is those three. Segments begin at row `first` and every `stride` after it. Returns each one's
    step, and the value that the number `middle` stands for in each of its channels.
    """
    (segments, rows, channels), gain, bias, factor = whole.shape, terms[0], terms[1], terms[2]
    steps, middles = np.empty(segments, np.float32), np.empty((segments, channels), np.float32)
    values = np.empty((rows, channels), np.float32)
    for segment in range(segments):
        least, greatest = np.full(channels, np.inf, np.float32), np.full(channels, -np.inf, np.float32)
        for row in range(rows):
            place = first + segment * stride + row
            if 0 <= place < len(x):
                for c in range(channels):
                    value = values[row, c] = snake(x[place, c] * gain[c] + bias[c]) * factor[c]
                    least[c], greatest[c] = min(least[c], value), max(greatest[c], value)
            else:
                for c in range(channels):
                    values[row, c], least[c], greatest[c] = 0, min(least[c], _ZERO), max(greatest[c], _ZERO)
        step = np.float32(1e-12)
        for c in range(channels):
            step = max(step, (greatest[c] - least[c]) / np.float32(_STEPS))
        steps[segment], scale, shift = step, np.float32(1) / step, middles[segment]
        for c in range(channels):
            shift[c] = (least[c] + greatest[c]) * np.float32(0.5)
        for row in range(rows):
            for c in range(channels):
                whole[segment, row, c] = np.int32(
                    (values[row, c] - shift[c]) * scale + np.float32(middle + 0.5)
                )
    return steps, middles


@_compiled("(f4[:, :, ::1], f4[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4, f4, f4[:, ::1], f8[:, :, ::1])")
def finish(
    products: Floats,
    steps: Floats,
    offsets: Floats,
    first_addend: Floats,
    second_addend: Floats,
    scale: float,
    slope: float,
    y: Floats,
    sums: NDArray[np.float64],
) -> None:
    """Fill `y` with `leaky_relu((products * steps + offsets + addends) * scale, slope)`, segment by segment.

    An addend may be empty. `sums` [segments, 2, channels] gains each segment's values and their squares.
    """
    _, rows, channels = products.shape
    for place in range(len(y)):
        segment, row = divmod(place, rows)
        step = steps[segment]
        for c in range(channels):
            y[place, c] = products[segment, row, c] * step + offsets[segment, c]
        if len(first_addend):
            for c in range(channels):
                y[place, c] += first_addend[place, c]
        if len(second_addend):
            for c in range(channels):
                y[place, c] += second_addend[place, c]
        if scale != 1 or slope != 1:
            for c in range(channels):
                y[place, c] *= scale if y[place, c] > 0 else scale * slope
        if len(sums):
            for c in range(channels):
                value = np.float64(y[place, c])
                sums[segment, 0, c] += value
                sums[segment, 1, c] += value * value
