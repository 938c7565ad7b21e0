"""The layers that Kokoro's parts share, and its sizes."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.kernels.conv import aligned, conv
from antiphon.kernels.instance_norm import instance_norm
from antiphon.kernels.lstm import bilstm
from antiphon.kernels.packed import Layout, Packed
from antiphon.models.common.weights import Weights

SYMBOLS = 178
MAX_TOKENS = 512
STYLE = 128  # a voice gives two vectors of this width: timbre, then prosody
FRAME_SAMPLES = 600  # durations are counted in frames of 25 ms


@dataclass(frozen=True)
class Sizes:
    hidden: int = 512
    decoder: int = 1024
    bert: int = 768
    bert_inner: int = 2048
    bert_layers: int = 12


class Styles:
    """Every gain and bias that one style vector sets, computed in a single product."""

    def __init__(self) -> None:
        self._parts: list[tuple[Tensor, Tensor]] = []

    def add(self, weights: Weights, channels: int) -> slice:
        """The columns that will hold this norm's gains and biases."""
        padding = (0, aligned(channels) - channels)
        weight = weights.read("fc/Gemm:1", 2 * channels, STYLE).T.unflatten(1, (2, channels))
        bias = weights.read("fc/Gemm:2", 2 * channels).view(2, channels) + torch.tensor([[1], [0]])
        start = sum(len(bias) for _, bias in self._parts)
        self._parts.append((F.pad(weight, padding).flatten(1)[None], F.pad(bias, padding).flatten()))
        return slice(start, start + 2 * aligned(channels))

    def finish(self, weights: Weights) -> None:
        self._filter = weights.joined(self._parts)
        self._parts.clear()

    def __call__(self, style: Tensor) -> Tensor:
        """float32 [sequences, columns] from [sequences, STYLE]."""
        rows = Packed(style.to(self._filter.weight.dtype), Layout.single(len(style), style.device))
        return conv(rows, self._filter, precise=True).values


class BiLstm:
    def __init__(self, weights: Weights, inputs: int, outputs: int) -> None:
        hidden = outputs // 2
        bias = weights.read("LSTM:3", 2, 8 * hidden).view(2, 2, -1).sum(1).flatten()
        self._gates = weights.filter(
            weights.read("LSTM:1", 2, 4 * hidden, inputs).flatten(0, 1).T[None], bias
        )
        self._recurrent = weights.place(weights.read("LSTM:2", 2, 4 * hidden, hidden).mT)

    def __call__(self, x: Packed) -> Packed:
        return bilstm(conv(x, self._gates), self._recurrent)


def with_style(x: Packed, style: Tensor) -> Packed:
    """Each row followed by its sequence's style."""
    return x.like(torch.cat([x.values, style.to(x.values.dtype)[x.layout.owners]], 1))


class StyledBlock:
    """A residual block of two convolutions, each after an instance norm that the style sets."""

    def __init__(
        self, weights: Weights, styles: Styles, inputs: int, outputs: int, doubles: bool = False
    ) -> None:
        self._norms = styles.add(weights / "norm1", inputs), styles.add(weights / "norm2", outputs)
        self._first = (weights / "conv1").conv(inputs, outputs, 3)
        self._second = (weights / "conv2").conv(outputs, outputs, 3)
        self._shortcut = (
            (weights / "conv1x1").conv(inputs, outputs, bias=False) if inputs != outputs else None
        )
        self._spread = None
        if doubles:
            taps = weights.read("pool/ConvTranspose:1", inputs, 1, 3)[:, 0].T
            bias = weights.read("pool/ConvTranspose:2", inputs)
            self._spread = weights.place(F.pad(torch.cat([taps, bias[None]]), (0, aligned(inputs) - inputs)))

    def __call__(self, x: Packed, affines: Tensor, layout: Layout, slope: float = 1.0) -> Packed:
        """`layout` is the result's, which ends in a leaky ReLU of `slope`."""
        skip = conv(x, self._shortcut) if self._shortcut else x
        x = instance_norm(x, affines[:, self._norms[0]], slope=0.2)
        if self._spread is not None:
            before, on, after, bias = self._spread
            odd = torch.addcmul(bias, x.values, after).addcmul_(x.layout.shifted(x.values, 1), before)
            x = Packed(torch.stack([torch.addcmul(bias, x.values, on), odd], 1).flatten(0, 1), layout)
            skip = Packed(torch.stack([skip.values, skip.values], 1).flatten(0, 1), layout)
        x = instance_norm(conv(x, self._first, measure=True), affines[:, self._norms[1]], slope=0.2)
        return conv(x, self._second, skip, scale=0.5**0.5, slope=slope, measure=True)
