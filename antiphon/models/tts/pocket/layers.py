"""What the flow model and the decoder share: their weights' placement, and a paged transformer."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from antiphon.kernels.paged_attention import paged_attention, rotate_and_store
from antiphon.kernels.residual import add_and_norm
from antiphon.models.common.linear import Linear
from antiphon.models.common.paged import Cache
from antiphon.models.common.tensors import Tensors
from antiphon.models.tts.pocket.config import Gelu

Dense: TypeAlias = Callable[[Tensor], Tensor]  # may add columns of zeros


class FlowTensors(Tensors):
    """Gives tensors in float32 on the CPU, so that constants can be folded in before they are placed."""

    def __getitem__(self, name: str) -> Tensor:
        return self.stored(name).float()

    def optional(self, name: str) -> Tensor | None:
        return self.stored(name).float() if name in self else None

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def dense(self, weight: Tensor, bias: Tensor | None = None) -> Dense:
        weight, bias = self.place(weight), None if bias is None else self.place(bias)
        if weight.is_cpu and self.dtype == torch.float32 and torch.backends.quantized.engine == "x86":
            # A step waits mostly for its weights to come from memory. These are half the size, and unlike
            # int8 they leave the activations as they are, so a caller's audio does not depend on its batch.
            packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
            multiply = torch.ops.quantized.linear_dynamic_fp16.default
            return lambda rows: multiply(rows, packed)
        return Linear(weight, bias)


class AttentionInputs(NamedTuple):
    """Where a call's positions are kept and what they attend to, as `paged_attention` takes it."""

    turns: Tensor
    places: Tensor
    tables: Tensor
    first: Tensor
    end: Tensor


class _Layer:
    def __init__(self, weights: FlowTensors) -> None:
        def after_norm(norm: str, name: str) -> tuple[Tensor, Dense]:
            gain, shift = weights.pair(norm)
            return weights.place(gain), weights.dense(weights[name], weights[name] @ shift)

        def before_scale(name: str, scale: Tensor | None) -> Dense:
            return weights.dense(weights[name] if scale is None else weights[name] * scale[:, None])

        self.attention_gain, self.project = after_norm("norm1", "self_attn.in_proj.weight")
        self.mix = before_scale("self_attn.out_proj.weight", weights.optional("layer_scale_1.scale"))
        self.mlp_gain, self.widen = after_norm("norm2", "linear1.weight")
        self.narrow = before_scale("linear2.weight", weights.optional("layer_scale_2.scale"))


class Transformer:
    def __init__(self, weights: FlowTensors, cache: Cache, gelu: Gelu) -> None:
        self._layers = [(_Layer(weights.under(f"layers.{i}")), held) for i, held in enumerate(cache.layers)]
        self._approximate = "tanh" if gelu == "tanh" else "none"

    def __call__(self, stream: Tensor, attention: AttentionInputs) -> Tensor:
        """Adds to `stream` [tokens, width] in place, all but the last update, which it returns."""
        update = None
        for layer, cache in self._layers:
            projected = layer.project(add_and_norm(stream, update, layer.attention_gain))
            queries = rotate_and_store(projected, attention.turns, cache, attention.places)
            update = layer.mix(
                paged_attention(queries, cache, attention.tables, attention.first, attention.end)
            )
            inner = layer.widen(add_and_norm(stream, update, layer.mlp_gain))
            update = layer.narrow(functional.gelu(inner, approximate=self._approximate))
        assert update is not None
        return update
