"""Moonshine under the scheduler: the state of each segment, and how a batch is launched."""

from collections.abc import Sequence
from typing import TypeAlias

import torch

from antiphon.engine.interfaces import Pcm
from antiphon.engine.scheduling.stages import Collect, Stage, Step, Work
from antiphon.engine.transcripts import SttOptions
from antiphon.errors import InvalidInput, Overloaded
from antiphon.models.common.graphs import Graphs
from antiphon.models.common.paged import TILE, Cache, PagePool, Tiling, new_table
from antiphon.models.common.slots import Slots
from antiphon.models.stt.moonshine.checkpoint import HOP, Checkpoint
from antiphon.models.stt.moonshine.decoder import STEPS, Choose, Decoder, Draft, likeliest
from antiphon.models.stt.moonshine.encoder import Chunk, Encoder
from antiphon.models.stt.moonshine.sizing import FRAME, Sizing, token_limit
from antiphon.models.stt.moonshine.tensors import MoonshineTensors

Update: TypeAlias = tuple[Chunk | None, Draft | None]

_RESERVE = 0.1  # of the pages; only segments that are already open may take it
_CPU_TILES = 64  # in one batch


class Moonshine:
    incremental = True

    def __init__(
        self,
        checkpoint: Checkpoint,
        sizing: Sizing,
        choose: Choose = likeliest,
        graphs: type[Graphs] = Graphs,
    ) -> None:
        self.config, self.tokenizer, self.sizing = checkpoint.config, checkpoint.tokenizer, sizing
        self.device, self.max_seconds = sizing.device, sizing.max_seconds
        self.slots = Slots(sizing.segments, "places for speech recognition")
        self.pages = PagePool(sizing.pages, "pages of memory for speech recognition")

        config, weights = self.config, MoonshineTensors(checkpoint.tensors, sizing.device, sizing.dtype)
        like = torch.empty(0, device=sizing.device, dtype=sizing.dtype)
        cache = Cache(
            sizing.pages, config.num_hidden_layers, config.num_attention_heads, config.head_dim, like
        )
        self.encoder = Encoder(config, weights, sizing, cache)
        self.decoder = Decoder(config, weights, sizing, cache, choose)

        self._graphs = graphs(sizing.device)
        for tiles in reversed(sizing.buckets):
            padding = Tiling.cut([], [tiles])
            self._graphs.capture(self.decoder, *self.decoder.batch([], padding))
            self._graphs.capture(self.encoder, *self.encoder.batch([], padding))

        # Sizes are in tiles. A partial or a final is usually one step.
        most, overlaps = max(sizing.buckets, default=_CPU_TILES), self._graphs.overlaps
        self.update = Stage("moonshine.update", self._update, most, most, overlaps=overlaps)

    def open(self, options: SttOptions) -> "Segment":
        if self.pages.free < self.sizing.pages * _RESERVE:
            raise Overloaded("The memory for speech recognition is nearly full. Try again shortly.")
        return Segment(self)

    def _update(self, updates: Sequence[Update]) -> Collect[list[int]]:
        buckets = self.sizing.buckets
        if chunks := [chunk for chunk, _ in updates if chunk]:
            tiling = Tiling.cut([chunk.end - chunk.start for chunk in chunks], buckets)
            wait = self._graphs.launch(self.encoder, *self.encoder.batch(chunks, tiling))
        if drafts := [draft for _, draft in updates if draft]:
            tiling = Tiling.cut([len(draft.tokens) - draft.checked for draft in drafts], buckets)
            # Queued behind the encoder, so one wait serves both.
            wait = self._graphs.launch(self.decoder, *self.decoder.batch(drafts, tiling))

        def collect() -> list[list[int]]:
            outputs = wait()
            decoded = iter(outputs[0][: len(drafts)].tolist() if drafts else ())
            return [next(decoded) if draft else [] for _, draft in updates]

        return collect


class Segment:
    """A `Recognition`. Its state changes only once a step is done, so a call can be abandoned."""

    __slots__ = "_frame_pages", "_model", "_slot", "_ticks", "_token_pages", "tokens"

    def __init__(self, model: Moonshine) -> None:
        self._model = model
        self._slot = model.slots.take()
        self._frame_pages, self._token_pages = new_table(), new_table()
        self._ticks = 0
        self.tokens = [model.config.bos_token_id]

    def transcribe(self, samples: Pcm, final: bool) -> Work[str]:
        model, lookahead = self._model, self._model.encoder.lookahead
        if len(samples) > model.sizing.max_samples:
            raise InvalidInput(f"Moonshine takes at most {model.max_seconds:g} s at a time.")
        hops = samples[: len(samples) // HOP * HOP]
        # As in transformers, an unfinished hop at the very end counts as a silent one.
        frames = -(-len(samples if final else hops) // FRAME)
        ticks = frames + lookahead if final else frames
        heard = ticks - lookahead  # the frames that will have left the encoder
        try:
            if len(hops) and (final or ticks != self._ticks):
                model.pages.grow(self._frame_pages, frames)
                # The last ticks are encoded in the same step as the first decoding, if there is one.
                while ticks - self._ticks > (model.encoder.max_ticks if heard > 0 else 0):
                    yield from self._encode(hops, frames, min(ticks, self._ticks + model.encoder.max_ticks))
                if heard > 0:
                    chunk = self._chunk(hops, frames, ticks) if ticks > self._ticks else None
                    yield from self._decode(chunk, heard, token_limit(len(samples)))
        except Overloaded:
            if final:  # short of memory, a partial repeats the last
                raise
        text: str = model.tokenizer.decode(self.tokens[1:])
        return text

    def close(self) -> None:
        self._model.pages.shrink(self._frame_pages)
        self._model.pages.shrink(self._token_pages)
        self._model.slots.give_back(self._slot)

    def _chunk(self, hops: Pcm, frames: int, end: int) -> Chunk:
        return Chunk(self._slot, hops, frames, self._frame_pages, self._ticks, end)

    def _encode(self, hops: Pcm, frames: int, end: int) -> Work[None]:
        update = self._model.update
        yield Step(
            update, (self._chunk(hops, frames, end), None), _tiles(end - self._ticks), then=(update, 2)
        )
        self._ticks = end

    def _decode(self, chunk: Chunk | None, frames: int, limit: int) -> Work[None]:
        model, end_token = self._model, self._model.config.eos_token_id
        guess, checked = self.tokens, 0
        while True:
            guess = guess[:limit]
            model.pages.grow(self._token_pages, min(len(guess) + STEPS, limit))
            draft = Draft(guess, checked, limit, frames, self._frame_pages, self._token_pages)
            size = _tiles(len(guess) - checked) + (_tiles(chunk.end - chunk.start) if chunk else 0)
            standing, *following = yield Step(model.update, (chunk, draft), size)
            if chunk:
                self._ticks, chunk = chunk.end, None
            tokens = guess[:standing] + following[: limit + 1 - standing]
            if ended := end_token in tokens[standing:]:
                del tokens[tokens.index(end_token, standing) :]
            if ended or len(tokens) > limit:
                self.tokens = tokens
                return
            guess, checked = tokens + _rest(self.tokens, tokens), len(tokens) - 1


def _tiles(positions: int) -> int:
    return -(-positions // TILE)


def _rest(old: list[int], new: list[int]) -> list[int]:
    """What followed the end of `new` in `old`. After an early word is revised, the rest often stands."""
    here = len(new) - 1
    for index in sorted(
        range(max(1, here - STEPS), min(len(old), here + STEPS + 1)), key=lambda i: abs(i - here)
    ):
        if old[index] == new[-1]:
            return old[index + 1 :]
    return []
