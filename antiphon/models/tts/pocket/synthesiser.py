"""A flow model under the scheduler: the state of each piece of text, and how a batch is launched."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antiphon.engine.interfaces import Pcm
from antiphon.engine.scheduling.stages import Collect, Stage, Step, blocking
from antiphon.errors import InvalidInput, Overloaded
from antiphon.kernels.workers import Workers, run_serially
from antiphon.models.common.graphs import Arrays, Graphs, bucket
from antiphon.models.common.paged import (
    PAGE,
    TILE,
    PagePool,
    Table,
    Tiling,
    new_table,
    pages_for,
    stack_columns,
    stack_tables,
)
from antiphon.models.common.slots import Slots
from antiphon.models.tts.pocket import tempo
from antiphon.models.tts.pocket.checkpoint import Checkpoint
from antiphon.models.tts.pocket.config import FRAME
from antiphon.models.tts.pocket.flow import FlowModel
from antiphon.models.tts.pocket.layers import FlowTensors
from antiphon.models.tts.pocket.mimi import Mimi
from antiphon.models.tts.pocket.sizing import MAX_TOKENS, STEP, Sizing
from antiphon.models.tts.pocket.variants import TEMPERATURE

_RESERVE = 0.2  # the share of the pages that is kept for pieces that have begun
_CPU_ROWS = 32  # in one batch
_OPENING = 2  # frames that a CPU decodes as soon as they are made; the tempo filter holds the first back
_HEAD_START = 12  # frames that are decoded without delay, since the listener has little to play yet


class _Prefix(NamedTuple):
    pages: Table
    skipped: int  # places before the voice, in its first page


class _Frames(NamedTuple):
    pcm: Pcm
    latents: NDArray[np.float32]  # the new ones
    ending: list[bool]  # for each of those


@dataclass(slots=True, eq=False)
class _Generation:
    """The state of one piece. Only its generator changes it, between steps, so a step can be run again."""

    slot: int
    table: Table
    skipped: int
    start: int  # the place of the first frame
    tokens: list[int]
    noise: NDArray[np.float32]
    latents: NDArray[np.float32]  # what the first frame follows, then one for each frame made
    end: int  # frames in all, unless it signals its end sooner
    decoded: int = 0  # frames
    steps: int = 0  # of the decoder
    wanted: int = STEP  # frames, in the next step

    @property
    def made(self) -> int:
        return len(self.latents) - 1

    @property
    def due(self) -> NDArray[np.float32]:
        """The latents to decode next. The decoder is slow on a few, so they wait for a whole step."""
        ready = self.latents[1:][self.decoded : min(self.decoded + STEP, self.end)]
        waits = len(ready) < STEP and self.decoded >= _HEAD_START and self.made < self.end
        return ready[:0] if waits else ready


class FlowSynthesiser:
    def __init__(self, name: str, checkpoint: Checkpoint, sizing: Sizing) -> None:
        config, self.variant, self._tokenizer = checkpoint.config, checkpoint.variant, checkpoint.tokenizer
        self.device, self._sizing, self._threshold = sizing.device, sizing, config.eos_threshold
        self._random = np.random.default_rng()
        self._first_latent = checkpoint.tensors["flow_lm.bos_emb"].float().numpy().copy()

        lengths = {
            voice: len(held[0] if held.ndim > 2 else held) for voice, held in checkpoint.voices.items()
        }
        voice_pages = [pages_for(length) for length in lengths.values()]
        longest = self.variant.frame_limit(MAX_TOKENS) + STEP
        self._table_pages = max(voice_pages) + pages_for(MAX_TOKENS + longest)
        pages = sizing.pages + sum(voice_pages)
        self.slots = Slots(sizing.pieces, f"places for {name} speech")
        self.pages = PagePool(pages, f"pages of memory for {name} speech")

        weights = FlowTensors(checkpoint.tensors, sizing.device, sizing.dtype)
        self.flow = FlowModel(config, weights, pages, self._table_pages)
        self._mimi = Mimi(config.mimi, self.variant, weights, sizing.pieces, STEP, longest)
        self._voices = {voice: _Prefix(new_table(), -length % PAGE) for voice, length in lengths.items()}
        for voice, prefix in self._voices.items():
            self.pages.grow(prefix.pages, lengths[voice])
            self.flow.store_voice(checkpoint.voices[voice], *prefix)

        self._graphs = Graphs(sizing.device)
        self._workers = Workers(sizing.workers)
        for rows in reversed(sizing.buckets):
            self._graphs.capture(self.generate, *self.frame_batch([], rows, STEP))
            self._graphs.capture(self.flow.read, *self.text_batch([], Tiling.cut([], [rows])))

        # One stage, so that new pieces join those under way. Sizes are in frames; a tile costs about a step.
        rows, overlaps = max(sizing.buckets, default=_CPU_ROWS), self._graphs.overlaps
        most = STEP * (rows if sizing.buckets else 2 * rows)
        self._speak = Stage(f"{name}.speak", self._launch, rows, most, overlaps=overlaps)
        self._stretch = Stage(f"{name}.tempo", blocking(tempo.stretch), 64, 64 * STEP, "tempo")

    def draw_noise(self, frames: int) -> NDArray[np.float32]:
        return self._random.standard_normal((frames, len(self._first_latent)), np.float32) * TEMPERATURE**0.5

    def speak(self, phonemes: str, voice: str, speed: float) -> Generator[Step | Pcm, Any, None]:
        """`phonemes` is normalised text: these models read letters."""
        text = self.variant.prompt(phonemes)
        tokens = self._tokenizer.encode(text, add_special_tokens=False).ids
        if len(tokens) > MAX_TOKENS:
            raise InvalidInput(f"A piece of text may have at most {MAX_TOKENS} tokens.")
        if self.pages.free < self._sizing.pages * _RESERVE:
            raise Overloaded("The memory for speech synthesis is nearly full. Try again shortly.")
        if not tokens:
            return
        (shared, skipped), limit = self._voices[voice], self.variant.frame_limit(len(tokens))
        with self.slots.lease() as slot:
            start, noise = len(shared) * PAGE + len(tokens), self.draw_noise(limit + STEP)
            piece = _Generation(
                slot, new_table(shared), skipped, start, tokens, noise, self._first_latent[None], limit
            )
            try:
                yield from self._run(piece, self.variant.tail_for(text), speed)
            finally:
                self.pages.shrink(piece.table, len(shared))

    def _run(self, piece: _Generation, tail: int, speed: float) -> Generator[Step | Pcm, Any, None]:
        stretcher = None if speed == 1 else tempo.Tempo(speed)
        while (decoded := piece.decoded) < piece.end:
            # A GPU makes a whole step sooner than anyone could tell. A CPU starts with single frames.
            made, piece.wanted = piece.made, STEP if self._sizing.buckets else min(max(decoded, 1), STEP)
            self.pages.grow(piece.table, piece.start + min(made, piece.end) + piece.wanted)
            tiles = 0 if made else -(-len(piece.tokens) // TILE)
            pcm, latents, ending = yield Step(self._speak, piece, piece.wanted + STEP * tiles)
            piece.latents = np.concatenate((piece.latents, latents))
            for frame, ends in enumerate(ending, made):
                if ends and frame >= self.variant.earliest_end:
                    piece.end = min(piece.end, frame + tail)
            if not (frames := len(pcm) // FRAME):
                continue
            piece.decoded, piece.steps = decoded + frames, piece.steps + 1
            pcm = pcm[: (piece.end - decoded) * FRAME]
            if stretcher:
                pcm = yield Step(
                    self._stretch, tempo.Chunk(stretcher, pcm, piece.decoded >= piece.end), frames
                )
            yield pcm

    def _launch(self, pieces: Sequence[_Generation]) -> Collect[_Frames]:
        buckets, count = self._sizing.buckets, len(pieces)
        if new := [piece for piece in pieces if not piece.made]:
            tiling = Tiling.cut([len(piece.tokens) for piece in new], buckets)
            self._graphs.launch(self.flow.read, *self.text_batch(new, tiling))  # the wait below covers it
        if not buckets:
            return blocking(self._overlap)(pieces)
        wait = self._graphs.launch(self.generate, *self.frame_batch(pieces, bucket(count, buckets), STEP))

        def collect() -> list[_Frames]:
            pcm, latents, signals = (array[:count] for array in wait())
            return list(map(_Frames, pcm, latents, (signals > self._threshold).tolist()))

        return collect

    def _overlap(self, pieces: Sequence[_Generation]) -> list[_Frames]:
        """A CPU's step: the flow model makes new latents while each piece's earlier ones are decoded."""
        growing = [piece for piece in pieces if piece.made < piece.end]
        opening = [piece for piece in growing if piece.made < _OPENING]
        behind = [piece for piece in pieces if len(piece.due)]
        run = run_serially if len(pieces) == len(opening) == 1 else self._workers.run

        decodes = [partial(self._decode, piece, piece.due) for piece in behind]
        jobs: list[Callable[[], Any]] = [partial(self._extend, growing), *decodes]
        new, *sounds = run(jobs)
        sounds += run([partial(self._decode, piece, new[piece][0]) for piece in opening])
        heard, silence = dict(zip(behind + opening, sounds, strict=True)), np.zeros(0, np.int16)
        return [_Frames(heard.get(each, silence), *new.get(each, (each.latents[:0], []))) for each in pieces]

    def _extend(
        self, pieces: Sequence[_Generation]
    ) -> dict[_Generation, tuple[NDArray[np.float32], list[bool]]]:
        if not pieces:
            return {}
        frames = min(*(piece.wanted for piece in pieces), max(piece.end - piece.made for piece in pieces))
        latents, signals = self._graphs.launch(
            self._next_latents, *self.frame_batch(pieces, len(pieces), frames)
        )()
        endings = (signals > self._threshold).tolist()
        return {piece: (latents[row], endings[row]) for row, piece in enumerate(pieces)}

    @torch.inference_mode()
    def _decode(self, piece: _Generation, latents: NDArray[np.float32]) -> Pcm:
        """One piece at a time: its frames already keep a core busy, and more would not fit its caches."""
        slot, made, steps = torch.tensor([[piece.slot, piece.decoded, piece.steps]]).split(1, 1)
        return self._mimi(torch.from_numpy(latents)[None], slot, made, steps, torch.tensor([[True]]))[
            0
        ].numpy()

    def text_batch(self, pieces: Sequence[_Generation], tiling: Tiling) -> Arrays:
        """The arguments of the flow model's `read`."""
        tokens = tiling.tokens([piece.tokens for piece in pieces], tiling.width, 0)
        skipped = tiling.by_tile([piece.skipped for piece in pieces])
        starts = tiling.by_tile([piece.start - len(piece.tokens) for piece in pieces]) + tiling.offsets
        tiles = stack_columns(tiling.padded, skipped, starts, tiling.counts)
        return tokens, tiles, tiling.tables([piece.table for piece in pieces], self._table_pages)

    def frame_batch(self, pieces: Sequence[_Generation], rows: int, frames: int) -> Arrays:
        """The arguments of `generate`."""
        latents = np.zeros((rows, len(self._first_latent)), np.float32)
        noise = np.zeros((rows, frames, len(self._first_latent)), np.float32)
        counters = np.zeros((rows, 5), np.int64)
        for row, piece in enumerate(pieces):
            latents[row], noise[row] = piece.latents[-1], piece.noise[piece.made : piece.made + frames]
            counters[row] = piece.slot, piece.skipped, piece.start, piece.made, piece.steps
        return (
            latents,
            noise,
            counters,
            stack_tables([piece.table for piece in pieces], rows, self._table_pages),
        )

    def generate(self, latent: Tensor, noise: Tensor, counters: Tensor, tables: Tensor) -> tuple[Tensor, ...]:
        """A GPU's step: each row's audio, latents and end signals."""
        slots, _, start, made, steps = counters.split(1, 1)
        latents, signals = self._next_latents(latent, noise, counters, tables)
        return self._mimi(latents, slots, made, steps, start > 0), latents.float(), signals.float()

    def _next_latents(
        self, latent: Tensor, noise: Tensor, counters: Tensor, tables: Tensor
    ) -> tuple[Tensor, Tensor]:
        _, skipped, start, made, _ = counters.split(1, 1)
        return self.flow.extend(latent, noise, tables, skipped, start + made, start > 0)
