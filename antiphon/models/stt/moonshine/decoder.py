"""Greedy decoding that checks a draft in one pass, then goes on from its first wrong token."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import torch
from msgspec import Struct
from torch import Tensor

from antiphon.kernels.paged_attention import paged_attention, rotary_turns, rotate_and_store
from antiphon.kernels.residual import add_and_norm
from antiphon.kernels.swiglu import swiglu
from antiphon.models.common.graphs import Arrays
from antiphon.models.common.linear import pad_columns
from antiphon.models.common.paged import PAGE, Cache, Table, Tiling, stack_columns, stack_tables
from antiphon.models.stt.moonshine.checkpoint import Config
from antiphon.models.stt.moonshine.sizing import Sizing
from antiphon.models.stt.moonshine.tensors import MoonshineTensors

# After the check, in one call. A partial adds a token or two, revises about as many, and then ends.
STEPS = 4

# The next token [tiles, width] from logits [tiles, width, vocabulary], positions and frames heard.
Choose: TypeAlias = Callable[[Tensor, Tensor, Tensor], Tensor]


def likeliest(logits: Tensor, positions: Tensor, frames: Tensor) -> Tensor:
    return logits.argmax(-1)


class Draft(Struct, gc=False):
    """A guess at a transcript. Whatever is guessed, the result is that of plain greedy decoding."""

    tokens: list[int]  # from the start token; no more than `limit`
    checked: int  # how many of them already have keys and values for these frames
    limit: int  # on the tokens after the start token
    frames: int
    frame_pages: Table
    token_pages: Table


class _Layer:
    def __init__(self, weights: MoonshineTensors) -> None:
        self.own_gain = weights["input_layernorm.weight"]
        self.project = weights.linear(*(f"self_attn.{part}_proj" for part in "qkv"))
        self.own_mix = weights.linear("self_attn.o_proj")
        self.audio_gain = weights["post_attention_layernorm.weight"]
        self.audio_query = weights.linear("encoder_attn.q_proj")
        self.audio_mix = weights.linear("encoder_attn.o_proj")
        self.mlp_gain = weights["final_layernorm.weight"]
        self.widen, self.narrow = weights.linear("mlp.fc1"), weights.linear("mlp.fc2")


class Decoder:
    def __init__(
        self, config: Config, weights: MoonshineTensors, sizing: Sizing, cache: Cache, choose: Choose
    ) -> None:
        own, rope = weights.under("decoder"), config.rope_parameters
        self._config, self._sizing, self._cache, self._choose = config, sizing, cache, choose
        self._embeddings = pad_columns(own["embed_tokens.weight"])
        self._layers = [_Layer(own.under(f"layers.{index}")) for index in range(config.num_hidden_layers)]
        self._gain = own["norm.weight"]
        self._head = weights.linear("proj_out")
        rotated = int(config.head_dim * rope.partial_rotary_factor)
        turns = rotary_turns(sizing.token_pages * PAGE, config.head_dim, rotated, rope.rope_theta)
        self._turns = turns.to(sizing.device)

    def batch(self, drafts: Sequence[Draft], tiling: Tiling) -> Arrays:
        """The arguments of a call."""
        # One token more than a tile's width: the guess that its last is checked against, or -1.
        tokens = tiling.tokens([draft.tokens[draft.checked :] for draft in drafts], tiling.width + 1, -1)
        starts = tiling.by_tile([draft.checked for draft in drafts]) + tiling.offsets
        tiles = stack_columns(tiling.padded, tiling.owners, starts, tiling.counts)
        rows = tiling.padded if self._sizing.buckets else len(drafts)
        bounds = stack_columns(rows, [draft.frames for draft in drafts], [draft.limit for draft in drafts])
        frame_tables = stack_tables([draft.frame_pages for draft in drafts], rows, self._sizing.frame_pages)
        token_tables = stack_tables([draft.token_pages for draft in drafts], rows, self._sizing.token_pages)
        return tokens, tiles, bounds, frame_tables, token_tables

    def __call__(
        self, tokens: Tensor, tiles: Tensor, bounds: Tensor, frame_tables: Tensor, token_tables: Tensor
    ) -> tuple[Tensor]:
        """For each draft: how many tokens stand, then those that follow. Past its end they mean nothing."""
        owners, starts, counts = tiles.split(1, 1)
        frames, limits = bounds.split(1, 1)
        columns = torch.arange(tokens.shape[1] - 1, device=tokens.device)
        positions, real = starts + columns, columns < counts
        by_tile = (part.index_select(0, owners[:, 0]) for part in (frames, frame_tables, token_tables))
        chosen = self._next(tokens[:, :-1], positions, real, *by_tile)

        # With the position as its leading digit, the least code is a draft's first disagreement.
        base = self._config.vocab_size
        never = len(self._turns) * base
        codes = torch.where(real & (chosen != tokens[:, 1:]), positions * base + chosen, never)
        code = torch.full_like(frames, never).scatter_reduce_(0, owners, codes.amin(1, keepdim=True), "amin")
        position, token = code // base + 1, code % base

        results, going = [position, token], limits > 0
        for _ in range(STEPS):
            going = going & (token != self._config.eos_token_id) & (position < limits)
            if not self._sizing.buckets and not going.any():  # a graph cannot stop early
                break
            token = self._next(token, position, going, frames, frame_tables, token_tables)
            position = position + 1
            results.append(token)
        return (torch.cat(results, 1),)

    def _next(
        self,
        tokens: Tensor,
        positions: Tensor,
        real: Tensor,
        frames: Tensor,
        frame_tables: Tensor,
        token_tables: Tensor,
    ) -> Tensor:
        """The token that follows each of `tokens` [tiles, width]."""
        positions = positions * real
        places = self._cache.places(token_tables, positions, real)
        turns = self._turns.index_select(0, positions.flatten())
        start, own_end, audio_end = torch.zeros_like(positions), positions + real, frames * real
        stream, update = self._embeddings.index_select(0, (tokens * real).flatten()), None
        for layer, cache in zip(self._layers, self._cache.layers, strict=True):
            projected = layer.project(add_and_norm(stream, update, layer.own_gain))
            queries = rotate_and_store(projected, turns, cache, places)
            update = layer.own_mix(paged_attention(queries, cache, token_tables, start, own_end))
            queries = layer.audio_query(add_and_norm(stream, update, layer.audio_gain))
            update = layer.audio_mix(paged_attention(queries, cache, frame_tables, start, audio_end))
            update = layer.narrow(swiglu(layer.widen(add_and_norm(stream, update, layer.mlp_gain))))
        logits = self._head(add_and_norm(stream, update, self._gain))[:, : self._config.vocab_size]
        return self._choose(logits.unflatten(0, tokens.shape), positions, frames)
