"""A checkpoint's tensors, a part at a time, and where they are to run."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Tensors:
    tensors: dict[str, Tensor]
    device: str
    dtype: torch.dtype
    prefix: str = ""

    def under(self, name: str) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def stored(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype, copy=True).contiguous()
