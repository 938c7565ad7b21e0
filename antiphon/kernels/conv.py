"""Convolution along each packed sequence, zero-padded to keep its length. One tap makes a linear layer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.kernels.conv_int8 import Int8Conv
from antiphon.kernels.dispatch import has_kernel
from antiphon.kernels.instance_norm import EPSILON, instance_norm
from antiphon.kernels.packed import Packed
from antiphon.kernels.winograd import Winograd

_WINDOWS = 512  # laid out at once, since they hold each row once for every tap
# MKL, which does torch's own products, leaves AVX-512 unused on AMD's CPUs. Only those have SSE4a.
_SLOW_MKL = all(torch.cpu.get_capabilities().get(name) for name in ("sse4a", "avx512_f"))


@cache
def bfloat16_is_fast() -> bool:
    has_instructions = (
        torch.cpu.get_capabilities().get("avx512_bf16") and torch.backends.mkldnn.is_available()
    )
    return bool(has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def aligned(channels: int) -> int:
    """The width to which a convolution's input must be padded."""
    return channels if channels % 32 == 0 else 32 if channels < 32 else channels + -channels % 64


@dataclass(frozen=True, eq=False)
class Filter:
    weight: Tensor  # [taps, aligned inputs, outputs]; taps is odd
    bias: Tensor  # float32 [outputs]
    dilation: int = 1
    int8: Int8Conv | None = None  # if given, `snake_conv` multiplies in 8 bits
    multiplies_in: torch.dtype = torch.float32  # on the CPU; may be bfloat16, with sums still in float32

    @cached_property
    def padded(self) -> "Filter":
        """With as many outputs as the kernel's blocks write."""
        extra = aligned(len(self.bias)) - len(self.bias)
        if not extra:
            return self
        return Filter(F.pad(self.weight, (0, extra)), F.pad(self.bias, (0, extra)), self.dilation)

    @cached_property
    def convolve(self) -> Callable[[Tensor, Tensor], None]:
        """The twin's fastest way to fill float32 [rows, outputs] from one sequence."""
        weight, (taps, inputs, outputs) = self.weight.float(), self.weight.shape
        has_onednn = weight.is_cpu and torch.backends.mkldnn.is_available()
        only_onednn = self.multiplies_in != torch.float32 or (has_onednn and _SLOW_MKL and inputs >= 96)
        # Narrower filters spend more on Winograd's transforms than they save, and wider ones on its weights.
        if not only_onednn and taps > 1 and min(inputs, outputs) >= 128 and inputs * outputs <= 256 * 768:
            return Winograd(weight, self.bias, self.dilation).convolve
        if only_onednn or (has_onednn and inputs >= 192):
            matrix, bias = (each.to(self.multiplies_in) for each in (weight.flatten(0, 1).T, self.bias))
            reordered = torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), 64)
            return partial(_by_windows, reordered, bias, self.reach, self.dilation)
        return partial(_tap_by_tap, weight, self.bias, self.dilation)

    @cached_property
    def reordered(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias as `direct_conv` takes them."""
        weight = self.weight.permute(2, 1, 0)[:, :, None].contiguous(memory_format=torch.channels_last)
        weight, bias = weight.to(self.multiplies_in), self.bias.to(self.multiplies_in)
        usual_input = [1, weight.shape[1], 1, 1024]
        return torch.ops.mkldnn._reorder_convolution_weight(weight, *self.geometry, usual_input), bias

    @property
    def reach(self) -> int:
        """Rows on each side."""
        return len(self.weight) // 2 * self.dilation

    @property
    def geometry(self) -> tuple[list[int], list[int], list[int], int]:
        """Padding, stride, dilation and groups, over an image one pixel high."""
        # If oneDNN pads a wide input, the order of its sums varies by row. So `direct_conv` pads that one.
        return [0, self.reach if self.weight.shape[1] < 128 else 0], [1, 1], [1, self.dilation], 1


@has_kernel
def conv(
    x: Packed,
    filter: Filter,
    *addends: Packed,
    scale: float = 1.0,
    slope: float = 1.0,
    gelu: bool = False,
    measure: bool = False,
    precise: bool = False,
) -> Packed:
    """`leaky_relu((x * filter + addends) * scale, slope)`, then GELU if asked. At most two addends.

    `measure` says that an instance norm will follow. The result is float32 if `precise`, else as `x`.
    """
    values = x.values.float()
    y = values.new_empty(len(values), len(filter.bias))
    for span in x.layout.spans if len(filter.weight) > 1 else [slice(None)]:
        filter.convolve(values[span], y[span])
    y = _finish(y, [addend.values for addend in addends], scale, slope)
    if gelu:
        y = F.gelu(y, approximate="tanh")
    return x.like(y if precise else y.to(x.values.dtype))


def direct_conv(
    x: Packed, filter: Filter, *addends: Packed, scale: float = 1.0, slope: float = 1.0
) -> Packed:
    """`conv` by oneDNN, for one sequence that fills its rows on the CPU. It gives `filter.multiplies_in`.

    It is the fastest way for narrow filters, but each new length costs a millisecond or two.
    """
    values, *others = (each.values.to(filter.multiplies_in) for each in (x, *addends[:1]))
    if missing := filter.reach - filter.geometry[0][1]:
        values = F.pad(values, (0, 0, missing, missing))
    image, *others = (each[None, None].permute(0, 3, 1, 2) for each in (values, *others))
    layer, convolve = (
        (*filter.reordered, *filter.geometry),
        torch.ops.mkldnn._convolution_pointwise,
    )
    if others:
        y = convolve.binary(image, *others, *layer, "add", 1.0, None, [], None)
    else:
        y = convolve.default(image, *layer, "none", [], "")
    return x.like(_finish(y[0, :, 0].T, [addend.values for addend in addends[1:]], scale, slope))


def snake_conv(
    x: Packed,
    affine: Tensor,
    alpha: Tensor,
    filter: Filter,
    *addends: Packed,
    scale: float = 1.0,
    slope: float = 1.0,
    measure: bool = False,
) -> Packed:
    """`conv` of `instance_norm(x, affine, alpha=alpha)`. In 8 bits it is one pass, over one sequence."""
    if not filter.int8:
        x = instance_norm(x, affine, alpha=alpha)
        return conv(x, filter, *addends, scale=scale, slope=slope, measure=measure)
    (span,) = x.layout.spans
    # In NumPy, since torch might wake its own threads, which would spin beside the convolution's.
    values, turns = x.values[span], alpha.numpy() / math.pi
    sums = _sums(values) if x.sums is None else x.sums
    mean, square = sums.numpy().sum(0) / len(values)
    gain, bias = affine.numpy()[0].reshape(2, -1) * turns
    gain = gain / np.sqrt(square - mean**2 + EPSILON)
    terms = np.array([gain, bias - mean * gain, 1 / turns], np.float32)
    y, added = values.new_empty(x.layout.rows, len(filter.bias)), [each.values[span] for each in addends]
    return Packed(y, x.layout, filter.int8.after_snake(values, terms, added, scale, slope, y[span], measure))


def _sums(x: Tensor) -> Tensor:
    """float64 [1, 2, channels]: of the values and of their squares."""
    mean, variance = (each.double() for each in torch.batch_norm_update_stats(x, None, None, 0.0))
    return torch.stack([mean, variance.addcmul_(mean, mean)])[None] * len(x)


def _finish(y: Tensor, addends: Sequence[Tensor], scale: float, slope: float) -> Tensor:
    for addend in addends:
        y += addend
    if scale != 1:
        y *= scale
    return y if slope == 1 else F.leaky_relu_(y, slope)


def _by_windows(reordered: Tensor, bias: Tensor, reach: int, dilation: int, x: Tensor, y: Tensor) -> None:
    """oneDNN's weights are reordered once. MKL does it in every product, which is slow when rows are few."""
    x = x.to(bias.dtype)
    if reach:
        x = F.pad(x, (0, 0, reach, reach))
    windows = x.unfold(0, 2 * reach + 1, 1)[..., ::dilation].mT
    for rows, results in zip(windows.split(_WINDOWS), y.split(_WINDOWS), strict=True):
        rows = rows.flatten(1).contiguous()
        results.copy_(torch.ops.mkldnn._linear_pointwise(rows, reordered, bias, "none", [], ""))


def _tap_by_tap(weight: Tensor, bias: Tensor, dilation: int, x: Tensor, y: Tensor) -> None:
    middle = len(weight) // 2
    torch.addmm(bias, x, weight[middle], out=y)
    for step in range(1, middle + 1):
        y[step * dilation :].addmm_(x[: -step * dilation], weight[middle - step])
        y[: -step * dilation].addmm_(x[step * dilation :], weight[middle + step])
