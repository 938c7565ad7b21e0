"""The gate in the middle of a transformer's feed-forward block."""

from torch import Tensor
from torch.nn import functional

from antiphon.kernels.dispatch import has_kernel


@has_kernel
def swiglu(x: Tensor) -> Tensor:
    """Each value times its gate's SiLU. `x` is [tokens, 2 * width]: values, then gates."""
    values, gates = x.chunk(2, 1)
    return values * functional.silu(gates)
