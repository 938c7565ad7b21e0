"""Encodes each frame of audio once, and appends its keys and values for the decoder.

A segment's frames enter on a clock, one a tick. A layer that looks ahead holds its input back by that
many ticks, so every layer takes and gives the same number of frames, and frame f leaves the last at
tick f + lookahead. A segment ends by running the clock that much past its audio.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor
from torch.nn import functional

from antiphon.engine.interfaces import Pcm
from antiphon.kernels.paged_attention import paged_attention
from antiphon.kernels.residual import add_and_norm
from antiphon.models.common.graphs import Arrays
from antiphon.models.common.linear import Linear, aligned, pad_columns
from antiphon.models.common.packing import as_samples
from antiphon.models.common.paged import PAGE, Cache, Table, Tiling, stack_columns
from antiphon.models.stt.moonshine.checkpoint import HOP, HOPS_PER_FRAME, TAPS, Config
from antiphon.models.stt.moonshine.sizing import FRAME, Sizing, ring_pages
from antiphon.models.stt.moonshine.tensors import MoonshineTensors

# The convolutions' tail: the samples before a frame's own hop that reach it. Starting each tile this
# early costs a tenth of the front end, and leaves it with no state.
_TAIL = 3 * (TAPS - 1) * HOP


class Chunk(Struct, gc=False):
    """Ticks `start` to `end` - 1 of one segment."""

    slot: int
    samples: Pcm  # the segment so far, in whole hops
    frames: int  # in the segment so far
    pages: Table  # for those frames
    start: int
    end: int


class _FrontEnd:
    def __init__(self, weights: MoonshineTensors) -> None:
        self._dtype = weights.dtype
        self._gain = weights["comp.log_k"].float().exp()
        self._hop = weights.linear("linear")
        self._first = weights.convolution("conv1")
        self._second = weights.convolution("conv2")

    def __call__(self, audio: Tensor, starts: Tensor) -> Tensor:
        """[tiles * width, hidden] from each tile's samples and its first frame's number [tiles, 1]."""
        hops = torch.asinh(self._gain * functional.layer_norm(audio.view(-1, HOP), (HOP,), eps=1e-6))
        hidden = functional.silu(self._hop(hops.to(self._dtype))).unflatten(0, (len(audio), -1))
        hidden = functional.silu(_convolve(self._first, hidden))
        # Before a segment the second convolution reads zeros, not the first one's bias.
        numbers = 2 * starts - (TAPS - 1) + torch.arange(hidden.shape[1], device=audio.device)
        return _convolve(self._second, hidden * (numbers >= 0)[..., None]).flatten(0, 1)


def _convolve(layer: Linear, hidden: Tensor) -> Tensor:
    taps = hidden.unfold(1, TAPS, 2).transpose(2, 3).flatten(2)
    return layer(taps.flatten(0, 1).contiguous()).unflatten(0, taps.shape[:2])


class _Layer:
    def __init__(self, weights: MoonshineTensors, ahead: int, places: int) -> None:
        self.ahead = ahead
        self.attention_gain = weights["input_layernorm.gamma"] + 1
        self.query = weights.linear("self_attn.q_proj")
        self.key_value = weights.linear("self_attn.k_proj", "self_attn.v_proj")
        self.mix = weights.linear("self_attn.o_proj")
        self.mlp_gain = weights["post_attention_layernorm.gamma"] + 1
        self.widen, self.narrow = weights.linear("mlp.fc1"), weights.linear("mlp.fc2")
        self.held_back = self.mlp_gain.new_empty(places if ahead else 0, aligned(len(self.mlp_gain)))


class Encoder:
    def __init__(self, config: Config, weights: MoonshineTensors, sizing: Sizing, cache: Cache) -> None:
        stack, own, decoder = config.encoder_config, weights.under("encoder"), weights.under("decoder")
        self._sizing, self._cache = sizing, cache
        self.lookahead = stack.lookahead
        self._front_end = _FrontEnd(own.under("embedder"))
        self._gain = own["final_norm.gamma"] + 1

        # Each slot has a ring of recent ticks. A step overwrites none that it reads, so it can be repeated.
        reaches = [behind + ahead for behind, ahead in stack.windows]
        self._ring_pages = ring_pages(config)
        self.max_ticks = self._ring_pages * PAGE - max(reaches)
        pages = sizing.segments * self._ring_pages
        self._rings = Cache(pages, len(reaches), stack.num_attention_heads, stack.head_dim, self._gain)
        self._layers = [
            _Layer(own.under(f"layers.{index}"), ahead, self._rings.rows.shape[1])
            for index, (_, ahead) in enumerate(stack.windows)
        ]
        lags = list(itertools.accumulate((layer.ahead for layer in self._layers[:-1]), initial=0))
        self._lags, self._reaches = torch.tensor([lags, reaches], device=sizing.device)[..., None, None]

        self._positions = pad_columns(decoder["pos_emb.weight"])
        self._adapt = decoder.linear("proj") if "proj.weight" in decoder else None
        self._for_decoder = decoder.linear(
            *(
                f"layers.{i}.encoder_attn.{part}_proj"
                for i in range(config.num_hidden_layers)
                for part in "kv"
            )
        )

    def batch(self, chunks: Sequence[Chunk], tiling: Tiling) -> Arrays:
        """The arguments of a call. No result depends on the audio of the padding."""
        width = _TAIL + (tiling.width - 1) * FRAME + HOP
        audio = np.empty((tiling.padded, width), np.int16)
        starts = tiling.by_tile([chunk.start for chunk in chunks]) + tiling.offsets
        origins = (starts * FRAME - _TAIL).tolist()
        for row, owner, origin in zip(audio, tiling.owners.tolist(), origins, strict=False):
            if origin < 0:
                row[:-origin] = 0  # before the segment's start
                row, origin = row[-origin:], 0
            samples = chunks[owner].samples[origin : origin + len(row)]
            row[: len(samples)], row[len(samples) :] = samples, 0
        slots, frames = [chunk.slot for chunk in chunks], [chunk.frames for chunk in chunks]
        tiles = stack_columns(
            tiling.padded, tiling.by_tile(slots), starts, tiling.counts, tiling.by_tile(frames)
        )
        return audio, tiles, tiling.tables([chunk.pages for chunk in chunks], self._sizing.frame_pages)

    def __call__(self, audio: Tensor, tiles: Tensor, tables: Tensor) -> tuple[()]:
        slots, starts, counts, frames = tiles.split(1, 1)
        columns = torch.arange((audio.shape[1] - _TAIL) // HOP // HOPS_PER_FRAME + 1, device=audio.device)
        ticks, real = starts + columns, columns < counts
        encoded = self._encode(self._front_end(as_samples(audio), starts), slots, ticks, real, frames)
        self.append(encoded, tables, (ticks - self.lookahead).clamp(min=0), real & (ticks >= self.lookahead))
        return ()

    def _encode(self, stream: Tensor, slots: Tensor, ticks: Tensor, real: Tensor, frames: Tensor) -> Tensor:
        rings = slots * self._ring_pages + torch.arange(self._ring_pages, device=slots.device)
        aheads = {0, *(layer.ahead for layer in self._layers)}
        places = {ahead: self._rings.places(rings, ticks - ahead, real) for ahead in aheads}
        # [layers, tiles, width]. A layer's input holds real frames from its lag to its lag + frames.
        first = torch.maximum(ticks - self._reaches, self._lags)
        end = torch.minimum(ticks + 1, frames + self._lags) * real
        update = None
        for index, layer in enumerate(self._layers):
            normed = add_and_norm(stream, update, layer.attention_gain)
            self._rings.rows[index].index_copy_(0, places[0], layer.key_value(normed))
            if layer.ahead:
                layer.held_back.index_copy_(0, places[0], stream)
                stream = layer.held_back.index_select(0, places[layer.ahead])
                normed = add_and_norm(stream, None, layer.attention_gain)
            cache = self._rings.layers[index]
            attended = paged_attention(layer.query(normed), cache, rings, first[index], end[index])
            normed = add_and_norm(stream, layer.mix(attended), layer.mlp_gain)
            update = layer.narrow(functional.gelu(layer.widen(normed)))
        return add_and_norm(stream, update, self._gain)

    def append(self, encoded: Tensor, tables: Tensor, numbers: Tensor, real: Tensor) -> None:
        """Give the decoder the encoded frames with these `numbers` [tiles, width]."""
        memory = encoded + self._positions.index_select(0, numbers.flatten())
        rows = self._for_decoder(self._adapt(memory) if self._adapt else memory)
        by_layer = rows.unflatten(1, (len(self._cache.rows), -1)).transpose(0, 1)
        self._cache.rows.index_copy_(1, self._cache.places(tables, numbers, real), by_layer)
