"""A transformer's residual addition, fused with the layer norm that follows it."""

from torch import Tensor
from torch.nn import functional

from antiphon.kernels.dispatch import has_kernel


@has_kernel
def add_and_norm(
    stream: Tensor, update: Tensor | None, gain: Tensor, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Add `update` to `stream` [tokens, width] in place, and return its layer norm.

    Columns past the length of `gain` are padding: they count for nothing and come out as zeros.
    """
    if update is not None:
        stream += update
    normed = functional.layer_norm(stream[:, : len(gain)], gain.shape, gain, bias, eps)
    padding = stream.shape[1] - len(gain)
    return functional.pad(normed, (0, padding)) if padding else normed
