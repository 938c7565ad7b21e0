"""Turns a checkpoint's tensors into layers on a device."""

import torch
from torch import Tensor

from antiphon.models.common.linear import Linear, pad_columns
from antiphon.models.common.tensors import Tensors


class MoonshineTensors(Tensors):
    def __getitem__(self, name: str) -> Tensor:
        return self.place(self.stored(name))

    def linear(self, *names: str) -> Linear:
        """One layer whose outputs are those of the named ones, side by side."""
        biases = [self[f"{name}.bias"] for name in names if f"{name}.bias" in self]
        weight = torch.cat([self[f"{name}.weight"] for name in names])
        return Linear(weight, torch.cat(biases) if biases else None)

    def convolution(self, name: str) -> Linear:
        """A layer whose input is the convolution's taps, side by side."""
        return Linear(pad_columns(self[f"{name}.weight"].transpose(1, 2)).flatten(1), self[f"{name}.bias"])
