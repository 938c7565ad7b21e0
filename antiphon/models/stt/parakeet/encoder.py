"""The FastConformer's layers, over utterances packed end to end."""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from antiphon.kernels.gated_conv import gated_conv
from antiphon.kernels.packed import Packed
from antiphon.kernels.relative_attention import relative_attention
from antiphon.kernels.residual import add_and_norm
from antiphon.models.common.tensors import Tensors
from antiphon.models.stt.parakeet.checkpoint import EncoderConfig

# Makes a layer from a float32 weight [outputs, inputs] and a bias or None.
MakeLinear: TypeAlias = Callable[[Tensor, Tensor | None], Callable[[Tensor], Tensor]]


def distance_codes(width: int, longest: int) -> Tensor:
    """[2 * longest - 1, width]: sines and cosines of how far the query is after the key, farthest first."""
    rates = 10_000 ** (-torch.arange(0, width, 2) / width)
    angles = torch.outer(torch.arange(longest - 1, -longest, -1).float(), rates)
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)


class Layer:
    def __init__(self, config: EncoderConfig, weights: Tensors, linear: MakeLinear, codes: Tensor) -> None:
        stored, attention, conv = weights.stored, weights.under("self_attn"), weights.under("conv")
        self._norms = [
            (weights.place(stored(f"norm_{name}.weight")), weights.place(stored(f"norm_{name}.bias")))
            for name in ("feed_forward1", "self_att", "conv", "feed_forward2", "out")
        ]
        # Each feed-forward block counts for half.
        self._feed_forward = [
            (
                linear(stored(f"{name}.linear1.weight"), None),
                linear(stored(f"{name}.linear2.weight") / 2, None),
            )
            for name in ("feed_forward1", "feed_forward2")
        ]

        # The query has one learned offset for content, which goes into its bias, and another for distance.
        for_content, for_distance = attention.stored("bias_u"), attention.stored("bias_v")
        joined = torch.cat([attention.stored(f"{part}_proj.weight") for part in "qkv"])
        self._qkv = linear(joined, functional.pad(for_content.flatten(), (0, 2 * config.hidden_size)))
        self._query_offset = weights.place(for_distance - for_content)
        distances = codes.to(weights.device) @ attention.stored("relative_k_proj.weight").to(weights.device).T
        self._distances = weights.place(distances.unflatten(1, for_content.shape).transpose(0, 1))
        self._mix = linear(attention.stored("o_proj.weight"), None)

        # The batch norm is folded into the depthwise convolution before it.
        gain = conv.stored("norm.weight") * (conv.stored("norm.running_var") + 1e-5).rsqrt()
        taps = conv.stored("depthwise_conv.weight")[:, 0].T * gain
        bias = conv.stored("norm.bias") - conv.stored("norm.running_mean") * gain
        self._depthwise = taps.contiguous().to(weights.device), bias.to(weights.device)
        self._conv_in = linear(conv.stored("pointwise_conv1.weight")[:, :, 0], None)
        self._conv_out = linear(conv.stored("pointwise_conv2.weight")[:, :, 0], None)

    def __call__(self, x: Packed) -> Packed:
        """Overwrites `x`."""

        def norm(index: int, update: Tensor | None) -> Tensor:
            return add_and_norm(x.values, update, *self._norms[index])

        def feed_forward(index: int, rows: Tensor) -> Tensor:
            widen, narrow = self._feed_forward[index]
            return narrow(functional.silu(widen(rows), inplace=True))

        update = feed_forward(0, norm(0, None))
        qkv = x.like(self._qkv(norm(1, update)))
        update = self._mix(relative_attention(qkv, self._distances, self._query_offset).values)
        update = self._conv_out(gated_conv(x.like(self._conv_in(norm(2, update))), *self._depthwise).values)
        return x.like(norm(4, feed_forward(1, norm(3, update))))
