"""The middle of a Conformer's convolution module: a gate, a depthwise convolution over time, and SiLU."""

from torch import Tensor
from torch.nn import functional

from antiphon.kernels.dispatch import has_kernel
from antiphon.kernels.packed import Packed


@has_kernel
def gated_conv(x: Packed, weight: Tensor, bias: Tensor) -> Packed:
    """`x` is [rows, 2 * channels], values then gates. `weight` [taps, channels] and `bias` are float32."""
    taps, channels = weight.shape
    y = x.values.new_zeros(x.layout.rows, channels)
    for span in x.layout.spans:
        padded = functional.pad(functional.glu(x.values[span].float()), (0, 0, taps // 2, taps // 2))
        total = bias.repeat(span.stop - span.start, 1)
        for tap, factors in enumerate(weight):
            total.addcmul_(padded[tap : tap + len(total)], factors)
        y[span] = functional.silu(total, inplace=True)
    return x.like(y)
