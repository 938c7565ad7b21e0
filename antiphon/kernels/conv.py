"""Convolution along each packed sequence, zero-padded to keep its length. One tap makes a linear layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.kernels.conv_int8 import Int8Conv
from antiphon.kernels.dispatch import has_kernel
from antiphon.kernels.instance_norm import EPSILON, instance_norm
from antiphon.kernels.packed import Packed
from antiphon.kernels.winograd import Winograd


def aligned(channels: int) -> int:
    """The width to which a convolution's input must be padded."""
    return channels if channels % 32 == 0 else 32 if channels < 32 else channels + -channels % 64


@dataclass(frozen=True, eq=False)
class Filter:
    weight: Tensor  # [taps, aligned inputs, outputs]; taps is odd
    bias: Tensor  # float32 [outputs]
    dilation: int = 1
    int8: Int8Conv | None = None  # if given, `snake_conv` multiplies in 8 bits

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
        # Narrower filters spend more on Winograd's transforms than they save, and wider ones on its weights.
        if taps > 1 and min(inputs, outputs) >= 128 and inputs * outputs <= 256 * 768:
            return Winograd(weight, self.bias, self.dilation).convolve
        if inputs >= 192 and weight.is_cpu and torch.backends.mkldnn.is_available():
            reordered = torch.ops.mkldnn._reorder_linear_weight(weight.flatten(0, 1).T.contiguous(), 64)
            return partial(_by_windows, reordered, self.bias, taps // 2 * self.dilation, self.dilation)
        return partial(_tap_by_tap, weight, self.bias, self.dilation)

    @cached_property
    def reordered(self) -> Tensor:
        """The weight as `direct_conv` takes it."""
        weight = self.weight.permute(2, 1, 0)[:, :, None].contiguous(memory_format=torch.channels_last)
        return torch.ops.mkldnn._reorder_convolution_weight(
            weight, *self.geometry, [1, weight.shape[1], 1, 1024]
        )

    @property
    def geometry(self) -> tuple[list[int], list[int], list[int], int]:
        """Padding, stride, dilation and groups, over an image one pixel high."""
        return [0, len(self.weight) // 2 * self.dilation], [1, 1], [1, self.dilation], 1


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
    """`conv` by oneDNN, for one float32 sequence that fills its rows on the CPU.

    It is the fastest way for narrow filters, but each new length costs a millisecond or two.
    """
    image, *others = (each.values[None, None].permute(0, 3, 1, 2) for each in (x, *addends[:1]))
    layer, convolve = (
        (filter.reordered, filter.bias, *filter.geometry),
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
    values, (gain, bias) = x.values[span], affine[0].view(2, -1) * alpha
    mean, square = (_sums(values) if x.sums is None else x.sums.sum(0)) / len(values)
    gain = gain * (square - mean.square() + EPSILON).rsqrt().float()
    bias = bias - mean.float() * gain

    def snake_times_alpha(rows: Tensor) -> Tensor:
        angles = torch.addcmul(bias, rows, gain)
        sines = angles.sin()
        return angles.addcmul_(sines, sines)

    y, sums = values.new_empty(x.layout.rows, len(filter.bias)), []
    for rows, chunk in filter.int8.chunks(values, snake_times_alpha, 1 / alpha):
        y[span][rows] = _finish(chunk, [addend.values[span][rows] for addend in addends], scale, slope)
        if measure:
            sums.append(_sums(chunk))
    return Packed(y, x.layout, torch.stack(sums) if measure else None)


def _sums(x: Tensor) -> Tensor:
    """float64 [2, channels]: of the values and of their squares."""
    mean, variance = (each.double() for each in torch.batch_norm_update_stats(x, None, None, 0.0))
    return torch.stack([mean, variance.addcmul_(mean, mean)]) * len(x)


def _finish(y: Tensor, addends: Sequence[Tensor], scale: float, slope: float) -> Tensor:
    for addend in addends:
        y += addend
    if scale != 1:
        y *= scale
    return y if slope == 1 else F.leaky_relu_(y, slope)


def _by_windows(reordered: Tensor, bias: Tensor, reach: int, dilation: int, x: Tensor, y: Tensor) -> None:
    """oneDNN's weights are reordered once. MKL does it in every product, which is slow when rows are few."""
    if reach:
        x = F.pad(x, (0, 0, reach, reach)).unfold(0, 2 * reach + 1, 1)[..., ::dilation].mT.flatten(1)
    y.copy_(torch.ops.mkldnn._linear_pointwise(x.contiguous(), reordered, bias, "none", [], ""))


def _tap_by_tap(weight: Tensor, bias: Tensor, dilation: int, x: Tensor, y: Tensor) -> None:
    middle = len(weight) // 2
    torch.addmm(bias, x, weight[middle], out=y)
    for step in range(1, middle + 1):
        y[step * dilation :].addmm_(x[: -step * dilation], weight[middle - step])
        y[: -step * dilation].addmm_(x[step * dilation :], weight[middle + step])
