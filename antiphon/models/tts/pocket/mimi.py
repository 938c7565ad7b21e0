"""Mimi's decoder, from latents to samples. It is causal, so any cut into frames gives the same audio.

A slot holds a ring of keys and values, and two copies of the last inputs of every convolution. A step
reads one copy and writes the other, so that running it again does no harm.
"""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from antiphon.kernels.paged_attention import rotary_turns
from antiphon.models.common.paged import Cache, pages_for
from antiphon.models.tts.pocket.config import MimiConfig
from antiphon.models.tts.pocket.layers import AttentionInputs, FlowTensors, Transformer
from antiphon.models.tts.pocket.variants import Variant

# The first rows of the histories: what a new piece reads, and what padding writes.
_SILENT, _SPARE = 0, 1


def ring_pages(config: MimiConfig, frames: int) -> int:
    return pages_for(config.transformer_context + frames * config.stride)


class _History:
    """One call's view of what came before, handed to the convolutions in the order in which they run."""

    def __init__(self, pasts: Iterator[Tensor]) -> None:
        self._pasts = pasts
        self.kept: list[Tensor] = []

    def before(self, signal: Tensor) -> Tensor:
        """`signal` [rows, time, channels] with its past in front."""
        past = next(self._pasts).unflatten(1, (-1, signal.shape[2]))
        joined = torch.cat((past, signal), 1)
        self.kept.append(joined[:, signal.shape[1] :].flatten(1).clone())
        return joined


class _Convolution:
    """One product over the taps side by side. `phases` outputs per input make it an upsampler."""

    def __init__(self, weights: FlowTensors, weight: Tensor, bias: Tensor, phases: int = 1) -> None:
        """`weight` is [phases * outputs, taps, inputs], the oldest tap first."""
        _, self._taps, inputs = weight.shape
        self._columns, self._outputs = len(weight), len(bias)
        self._dense = weights.dense(weight.flatten(1), bias.repeat(phases))
        self.past = (self._taps - 1) * inputs

    @classmethod
    def plain(cls, weights: FlowTensors, name: str) -> "_Convolution":
        weight, bias = weights.pair(f"{name}.conv")
        return cls(weights, weight.transpose(1, 2), bias)

    @classmethod
    def upsampling(cls, weights: FlowTensors, name: str) -> "_Convolution":
        weight, bias = weights.pair(f"{name}.convtr")
        taps = weight.unflatten(2, (2, -1)).flip(2)  # [inputs, outputs, taps, phases]
        return cls(weights, taps.permute(3, 1, 2, 0).flatten(0, 1), bias, taps.shape[3])

    def __call__(self, signal: Tensor, history: _History) -> Tensor:
        rows, time, inputs = signal.shape
        if self.past:
            signal = history.before(signal).flatten(1).unfold(1, self._taps * inputs, inputs)
        outputs = self._dense(signal.reshape(rows * time, -1).contiguous())
        return outputs[:, : self._columns].reshape(rows, -1, self._outputs)


class _Narrowing:
    """A convolution with fewer outputs than inputs. Adding up each tap's product moves less memory."""

    def __init__(self, weights: FlowTensors, name: str) -> None:
        weight, bias = weights.pair(f"{name}.conv")
        self._outputs, inputs, self._taps = weight.shape
        by_tap = weight.permute(2, 0, 1).flatten(0, 1)
        self._dense = weights.dense(by_tap, functional.pad(bias, (0, len(by_tap) - len(bias))))
        self.past = (self._taps - 1) * inputs

    def __call__(self, signal: Tensor, history: _History) -> Tensor:
        rows, time, _ = signal.shape
        products = self._dense(history.before(signal).flatten(0, 1)).unflatten(0, (rows, -1))
        by_tap = products.split(self._outputs, 2)
        first, second, *rest = (by_tap[tap][:, tap : tap + time] for tap in range(self._taps))
        return functools.reduce(Tensor.add_, rest, first + second)


class Mimi:
    def __init__(
        self, config: MimiConfig, variant: Variant, weights: FlowTensors, slots: int, step: int, longest: int
    ) -> None:
        """A call decodes at most `step` frames, and a piece has at most `longest`."""
        own, decoder = weights.under("mimi"), weights.under("mimi.decoder.model")
        # Latents come normalised.
        widen, bias = own["quantizer.output_proj.weight"][:, :, 0], own.optional("quantizer.output_proj.bias")
        bias = functional.linear(weights["flow_lm.emb_mean"], widen, bias)
        self._widen = own.dense(widen * weights["flow_lm.emb_std"], bias)
        self._spread = own.place(own["upsample.convtr.convtr.weight"][:, 0].T).chunk(2)  # own, next frame

        head_size = config.dimension // config.transformer_num_heads
        self._ring = torch.arange(ring_pages(config, step), device=own.device)
        self._window = config.transformer_context + variant.extra_context
        shape = config.transformer_num_layers, config.transformer_num_heads, head_size
        self._cache = Cache(slots * len(self._ring), *shape, self._spread[0])
        self._transformer = Transformer(
            own.under("decoder_transformer.transformer"), self._cache, config.gelu
        )
        turns = rotary_turns(longest * config.stride, head_size, head_size, config.transformer_max_period)
        self._turns = turns.to(own.device)

        self._first = _Convolution.plain(decoder, "0")
        self._levels = [
            (
                _Convolution.upsampling(decoder, f"{3 * level + 2}"),
                _Narrowing(decoder, f"{3 * level + 3}.block.1"),
                _Convolution.plain(decoder, f"{3 * level + 3}.block.3"),
            )
            for level in range(len(config.ratios))
        ]
        self._last = _Narrowing(decoder, f"{3 * len(config.ratios) + 2}")
        pasts = [self._first.past]
        for upsample, narrow, _ in self._levels:
            pasts += [upsample.past, narrow.past]
        self._pasts = [config.dimension, *pasts, self._last.past]
        self._histories = self._spread[0].new_empty(2 + 2 * slots, sum(self._pasts))
        self._histories[_SILENT] = 0
        self._fade = torch.linspace(0, 1, variant.fade_in, device=own.device)

    def __call__(self, latents: Tensor, slots: Tensor, made: Tensor, steps: Tensor, real: Tensor) -> Tensor:
        """PCM16 [rows, samples]. `made` and `steps` [rows, 1] count each slot's frames and calls so far."""
        sources = torch.where(made > 0, 2 + 2 * slots + steps % 2, _SILENT).flatten()
        targets = torch.where(real, 2 + 2 * slots + (steps + 1) % 2, _SPARE).flatten()
        history = _History(iter(self._histories.index_select(0, sources).split(self._pasts, 1)))

        wide = history.before(self._widen(latents.flatten(0, 1)).unflatten(0, latents.shape[:2]))[:, :, None]
        signal = torch.addcmul(wide[:, 1:] * self._spread[0], wide[:, :-1], self._spread[1]).flatten(1, 2)
        stream = signal.view(-1, signal.shape[2])
        stream += self._transformer(stream, self._attention_inputs(slots, made, real, signal.shape[1]))

        signal = self._first(signal, history)
        for upsample, narrow, widen in self._levels:
            signal = upsample(functional.elu_(signal), history)
            signal += widen(functional.elu_(narrow(functional.elu(signal), history)), history)
        samples = self._last(functional.elu_(signal), history).flatten(1).float()

        self._histories.index_copy_(0, targets, torch.cat(history.kept, 1))
        samples[:, : len(self._fade)] *= torch.where(made > 0, 1, self._fade)
        return (samples * 32768).clamp_(-32768, 32767).round_().to(torch.int16)

    def _attention_inputs(self, slots: Tensor, made: Tensor, real: Tensor, width: int) -> AttentionInputs:
        positions = made * len(self._spread[0]) + torch.arange(width, device=made.device)
        tables, end = slots * len(self._ring) + self._ring, (positions + 1) * real
        turns = self._turns.index_select(0, positions.flatten())
        places = self._cache.places(tables, positions, real)
        return AttentionInputs(turns, places, tables, (end - self._window).clamp_(min=0), end)
