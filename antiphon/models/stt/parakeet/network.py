"""Parakeet under the scheduler: from a clip's samples to its tokens, in batches."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antiphon.engine.interfaces import Pcm
from antiphon.engine.scheduling.stages import Collect, Step, Work
from antiphon.kernels.packed import Layout, Packed
from antiphon.models.common.graphs import Arrays, Graphs, ladder
from antiphon.models.common.linear import Int8Linear, Linear
from antiphon.models.common.packing import Buckets, PackedBatch, as_samples
from antiphon.models.common.tensors import Tensors
from antiphon.models.stt.parakeet.checkpoint import ROW_SAMPLES, Checkpoint
from antiphon.models.stt.parakeet.encoder import Layer, distance_codes
from antiphon.models.stt.parakeet.features import MIN_SAMPLES, LogMel, Subsampler, rows_for
from antiphon.models.stt.parakeet.transducer import STEPS, Transducer
from antiphon.models.stt.parakeet.vocabulary import Token, Vocabulary

MAX_ROWS = 256  # of one clip: 20.48 s, which holds a segment and its lead of silence
# A graph cannot stop early, so a batch gets this many decoding steps for each row of its longest clip.
# Read speech takes 0.3 to 0.66. A clip that needs more is run again with twice as many.
STEPS_PER_ROW = 0.75
_TILE = 32  # rows for one kernel program


@dataclass(frozen=True)
class Execution:
    """How the network runs on a device."""

    device: str
    dtype: torch.dtype
    buckets: Buckets
    int8: bool = False  # for the linear layers
    # A batch cannot be interrupted, so a slow device takes the encoder a few layers at a time.
    layers_per_step: int = 1_000


GPU = Execution("cuda", torch.float16, Buckets(4096, 256, ladder(32, 4096, 1.25, 32), rows_per_slot=16))
CPU = Execution("cpu", torch.float32, Buckets(512, 16), Int8Linear.available(), layers_per_step=4)


class Clip(NamedTuple):
    values: NDArray[Any]  # its samples, or after some of the layers [rows, width]
    samples: int
    latin_only: bool
    steps_per_row: float


class Network:
    def __init__(self, checkpoint: Checkpoint, execution: Execution, graphs: type[Graphs] = Graphs) -> None:
        config, buckets = checkpoint.config.encoder_config, execution.buckets
        weights = Tensors(checkpoint.tensors, execution.device, execution.dtype)

        def linear(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
            if execution.int8:
                return Int8Linear(weight, bias)
            return Linear(weights.place(weight), None if bias is None else weights.place(bias))

        self.device, self.vocabulary = execution.device, Vocabulary(checkpoint.tokenizer)
        self.log_mel = LogMel(config.num_mel_bins, execution.device)
        self.subsampler = Subsampler(config, weights.under("encoder.subsampling"))
        codes = distance_codes(config.hidden_size, MAX_ROWS)
        self.layers = [
            Layer(config, weights.under(f"encoder.layers.{index}"), linear, codes)
            for index in range(config.num_hidden_layers)
        ]
        banned = torch.tensor(self.vocabulary.non_latin[: checkpoint.config.vocab_size - 1])
        self.transducer = Transducer(
            checkpoint.config, weights, linear, banned, buckets.max_rows, buckets.max_sequences
        )

        self._execution, self._graphed = execution, bool(buckets.sizes)
        self._graphs = graphs(execution.device)
        self._first_layers = range(0, len(self.layers), execution.layers_per_step)
        self.stages = [
            buckets.stage("parakeet.pass", functools.partial(self._launch, first), self._graphs)
            for first in self._first_layers
        ]

    def warm_up(self) -> None:
        buckets = self._execution.buckets
        silence = Clip(np.zeros(ROW_SAMPLES, np.int16), ROW_SAMPLES, False, STEPS_PER_ROW)
        for rows in reversed(buckets.sizes):
            batch = buckets.fit([1], rows)
            self._graphs.capture(self.encode, *_arrays(batch, [silence]), first=0)
            self._graphs.capture(self.transducer.advance, slots=len(batch.starts), graphed=True)
        clips: Sequence[Any] = [silence]
        for stage in self.stages:
            clips = stage.launch(clips)()

    def recognise(self, samples: Pcm, latin_only: bool = False) -> Work[list[Token]]:
        if len(samples) < MIN_SAMPLES:
            return []
        rows, steps_per_row = rows_for(len(samples)), STEPS_PER_ROW
        assert rows <= MAX_ROWS
        while True:
            result: Any = Clip(samples, len(samples), latin_only, steps_per_row)
            for index, stage in enumerate(self.stages, 1):
                later = len(self.stages) - index
                result = yield Step(stage, result, rows, then=(stage, rows * later) if later else None)
            if result is not None:
                return result
            steps_per_row *= 2

    def encode(
        self,
        starts: Tensor,
        lengths: Tensor,
        counts: Tensor,
        latin_only: Tensor,
        values: Tensor,
        *,
        first: int,
    ) -> tuple[Tensor, ...]:
        """Run one step's layers. The last step leaves its result with the transducer, and gives nothing."""
        layout = Layout(starts, lengths, len(values), _TILE)
        if first == 0:
            values = self.subsampler(self.log_mel(as_samples(values), layout, counts), layout, counts)
        x = Packed(values, layout)
        for layer in self.layers[first : first + self._execution.layers_per_step]:
            x = layer(x)
        if first != self._first_layers[-1]:
            return (x.values,)
        self.transducer.begin(x, latin_only)
        return ()

    def _launch(self, first: int, clips: Sequence[Clip]) -> Collect[Clip | list[Token] | None]:
        batch = self._execution.buckets.fit([rows_for(clip.samples) for clip in clips])
        wait = self._graphs.launch(self.encode, *_arrays(batch, clips), first=first)
        if first == self._first_layers[-1]:
            return self._decode(batch, clips)
        return lambda: [
            clip._replace(values=rows) for clip, rows in zip(clips, batch.split(wait()[0]), strict=True)
        ]

    def _decode(self, batch: PackedBatch, clips: Sequence[Clip]) -> Collect[list[Token] | None]:
        """Gives None for a clip that ran out of steps."""
        advance = functools.partial(
            self._graphs.launch, self.transducer.advance, slots=len(batch.starts), graphed=self._graphed
        )
        steps = max(rows_for(clip.samples) * clip.steps_per_row for clip in clips)
        waits = [advance() for _ in range(math.ceil(steps / STEPS) if self._graphed else 1)]
        while not self._graphed and waits[-1]()[1].any():
            waits.append(advance())

        def collect() -> list[list[Token] | None]:
            records, unfinished = zip(*(wait() for wait in waits), strict=True)
            by_clip = np.concatenate(records)[:, : len(clips)].swapaxes(0, 1)
            return [
                None
                if more
                else [
                    Token(int(t), int(row) - start, int(d), p)
                    for t, row, d, p in own[own[:, 0] >= 0].tolist()
                ]
                for own, start, more in zip(by_clip, batch.starts.tolist(), unfinished[-1], strict=False)
            ]

        return collect


def _arrays(batch: PackedBatch, clips: Sequence[Clip]) -> Arrays:
    """The arguments of `Network.encode`."""
    counts, latin_only = np.zeros((2, len(batch.starts)), np.int64)
    counts[: len(clips)] = [clip.samples for clip in clips]
    latin_only[: len(clips)] = [clip.latin_only for clip in clips]
    values = [clip.values for clip in clips]
    if values[0].ndim == 1:
        # A clip's last few samples can run over into the spare row after it.
        in_samples = replace(batch, starts=batch.starts * ROW_SAMPLES, rows=batch.rows * ROW_SAMPLES)
        packed = in_samples.by_row(values).reshape(batch.rows, ROW_SAMPLES)
    else:
        packed = batch.by_row(values)
    return batch.starts, batch.lengths, counts, latin_only, packed
