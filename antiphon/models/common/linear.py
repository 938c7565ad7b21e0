"""A linear layer laid out for the few rows at a time that streaming gives it."""

import torch
from torch import Tensor
from torch.nn import functional

_ALIGNMENT = 8  # cuBLAS's fastest half-precision kernels need rows of whole 16-byte words


def aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def pad_columns(tensor: Tensor) -> Tensor:
    return functional.pad(tensor, (0, -tensor.shape[-1] % _ALIGNMENT))


class Linear:
    """Maps [rows, aligned(inputs)] to [rows, aligned(outputs)]. Padding columns come out as zeros."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        outputs, inputs = weight.shape
        weight = functional.pad(weight, (0, aligned(inputs) - inputs, 0, aligned(outputs) - outputs))
        # Below 32 rows oneDNN on packed weights takes about half the time of torch's default.
        packs = weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, 16) if packs else weight
        self._bias = None if bias is None else pad_columns(bias)

    def __call__(self, rows: Tensor) -> Tensor:
        if self._weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(rows, self._weight, self._bias, "none", [], "")
        return functional.linear(rows, self._weight, self._bias)
