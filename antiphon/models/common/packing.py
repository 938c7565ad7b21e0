"""Lays a batch out on the host, padded to one of the sizes for which there is a CUDA graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from antiphon.engine.scheduling.stages import MAIN_LANE, Collect, Input, Output, Stage
from antiphon.models.common.graphs import Arrays, Graphs, bucket

# Latin letters, punctuation and the IPA, for a model that has no vocabulary file.
SEEDED_SYMBOLS = "".join(map(chr, (*range(0x20, 0x400), *range(0x1D00, 0x1D80), *range(0x2010, 0x2030))))


def as_pcm(samples: Tensor) -> Tensor:
    """Converted on the device, which halves what it sends to the host."""
    return (samples * 32767).round().clamp(-32767, 32767).short()


def as_samples(pcm: Tensor) -> Tensor:
    """From -1 to 1. Converted on the device, which halves what the host copies and sends to it."""
    return pcm.float() / 32768


@dataclass(frozen=True)
class PackedBatch:
    """Where each sequence lies. There is a spare row before the first, after the last and between each."""

    starts: NDArray[np.int64]  # [slots]; unused slots are empty and start after the rest
    lengths: NDArray[np.int64]
    rows: int

    def by_row(self, sequences: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """[rows, ...] with each sequence in its place."""
        packed = np.zeros((self.rows, *sequences[0].shape[1:]), sequences[0].dtype)
        for start, sequence in zip(self.starts.tolist(), sequences, strict=False):
            packed[start : start + len(sequence)] = sequence
        return packed

    def by_slot(self, values: Sequence[Any]) -> NDArray[np.float32]:
        """[slots, ...] with one value per sequence. Unused slots repeat the last."""
        return np.array([*values, *[values[-1]] * (len(self.starts) - len(values))], np.float32)

    def split(self, packed: NDArray[Any], per_row: int = 1) -> list[NDArray[Any]]:
        """Each sequence's part of `packed`, copied so that keeping one does not keep the whole batch."""
        pairs = zip(self.starts.tolist(), self.lengths.tolist(), strict=True)
        return [
            packed[start * per_row : (start + length) * per_row].copy() for start, length in pairs if length
        ]


@dataclass(frozen=True)
class Buckets:
    """A batch's shapes follow from its number of rows alone, so that there is one size to make graphs for."""

    max_rows: int  # a single longer sequence is run too, without a graph
    max_sequences: int
    sizes: Sequence[int] = ()  # of rows, ascending; with none, a batch is not padded
    rows_per_slot: int = 1  # a slot holds one sequence; an unused one still costs the kernels time

    def stage(
        self,
        name: str,
        launch: Callable[[Sequence[Input]], Collect[Output]],
        graphs: Graphs,
        lane: str = MAIN_LANE,
    ) -> Stage[Input, Output]:
        """A stage whose batches fit in `max_rows`, spare rows included."""
        room = self.max_rows - self.max_sequences - 1
        return Stage(name, launch, self.max_sequences, room, lane=lane, overlaps=graphs.overlaps)

    def fit(self, lengths: Sequence[int], at_least: int = 0) -> PackedBatch:
        ends = np.cumsum([1, *(length + 1 for length in lengths)])
        rows, slots = max(int(ends[-1]), at_least), len(lengths)
        if self.sizes:
            rows = bucket(max(rows, slots * self.rows_per_slot), self.sizes)
            slots = max(slots, min(rows // self.rows_per_slot, self.max_sequences))
        starts, padded = np.full(slots, ends[-1], np.int64), np.zeros(slots, np.int64)
        starts[: len(lengths)], padded[: len(lengths)] = ends[:-1], lengths
        return PackedBatch(starts, padded, rows)

    def stretch(
        self,
        features: Sequence[NDArray[Any]],
        durations: Sequence[NDArray[np.int32]],
        rows_per_token: int,
        at_least: int = 0,
    ) -> tuple[PackedBatch, Arrays]:
        """A batch in which each token lasts for its duration. The device does the repeating.

        The arrays are starts, lengths, each row's token, and `features` [rows / rows_per_token, ...].
        """
        *firsts, tokens = np.cumsum([0, *map(len, features)]).tolist()
        batch = self.fit([int(each.sum()) for each in durations], max(at_least, tokens * rows_per_token))
        joined = np.zeros((batch.rows // rows_per_token, *features[0].shape[1:]), features[0].dtype)
        np.concatenate(features, out=joined[:tokens])
        pairs = zip(firsts, durations, strict=True)
        token_of_row = batch.by_row([(first + np.arange(len(each))).repeat(each) for first, each in pairs])
        return batch, (batch.starts, batch.lengths, token_of_row, joined)
