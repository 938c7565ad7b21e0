"""Silero for a GPU. A batch is one graph: its fifty launches would cost the engine more than all else."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from antiphon.engine.interfaces import SHORT_STEP_WINDOWS, STEP_WINDOWS, VAD_WINDOW
from antiphon.models.common.graphs import Arrays, Graphs, bucket, ladder
from antiphon.models.common.packing import as_samples
from antiphon.models.turn.vad.silero import (
    CONTEXT,
    FRAMES,
    GPU_WINDOWS,
    WIDTH,
    Floats,
    Parameters,
    WindowBatch,
)

# A graph is for so many windows in all, and so many from any one caller.
_WINDOWS = ladder(32, GPU_WINDOWS, 1.5, 16)
_STEPS = (2, 5, SHORT_STEP_WINDOWS, STEP_WINDOWS)


class Scorer:
    def __init__(self, weights: Parameters, device: str) -> None:
        self._weights = {name: torch.tensor(weight, device=device) for name, weight in weights.items()}
        self._cell = [self._weights[name] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
        self._frames = torch.tensor(FRAMES, device=device)

    def __call__(self, windows: Tensor, rows: Tensor, lengths: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        """The probabilities of `rows`, and each caller's memory after the last of their windows."""
        weights = self._weights
        x = torch.hypot(*(as_samples(windows)[:, self._frames] @ weights["basis"]).chunk(2, dim=2)).flatten(1)
        for layer in range(1, 5):
            x = torch.addmm(weights[f"bias{layer}"], x, weights[f"matrix{layer}"]).relu_()
        state, states = memory.unbind(), list[Tensor]()
        for step in x[rows]:
            state = torch.lstm_cell(step, state, *self._cell)
            states += state
        history = torch.stack(states).unflatten(0, (-1, 2))  # [time, hidden and cell, callers, WIDTH]
        scores = (history[:, 0].relu() @ weights["head"] + weights["head_bias"])[..., 0].sigmoid()
        return scores, history.gather(0, (lengths - 1).view(1, 1, -1, 1).expand(1, 2, -1, WIDTH))[0]


class TorchNetwork:
    def __init__(self, weights: Parameters, device: str, graphs: type[Graphs] = Graphs) -> None:
        self._scorer = Scorer(weights, device)
        self._graphs = graphs(device, urgent=True)
        # Reused, since clearing them would cost as much as filling them. No result depends on the padding.
        # A long part among many short ones needs the most. It has no graph, so the engine avoids it.
        most = GPU_WINDOWS // 2 * _windows_per_caller(STEP_WINDOWS)
        self._windows = np.zeros((most, CONTEXT + VAD_WINDOW), np.int16)
        self._memory = np.zeros(GPU_WINDOWS * WIDTH, np.float32)
        for size in reversed(_WINDOWS):
            for steps in reversed(_STEPS):
                self._graphs.capture(self._scorer, *self._padding(size, steps))

    def __call__(self, batch: WindowBatch) -> Callable[[], tuple[Floats, Floats]]:
        steps, callers = batch.rows.shape
        padded_steps = bucket(steps, _STEPS)
        size = bucket(max(len(batch.pcm), callers * _windows_per_caller(padded_steps)), _WINDOWS)
        windows, rows, lengths, memory = self._padding(size, padded_steps)
        batch.write_windows(windows)
        rows[:steps, :callers] = batch.rows
        lengths[:callers] = batch.lengths
        memory[:, :callers] = batch.memory
        collect = self._graphs.launch(self._scorer, windows, rows, lengths, memory)

        def wait() -> tuple[Floats, Floats]:
            scores, memory = collect()
            return scores[:steps, :callers], memory[:, :callers]

        return wait

    def _padding(self, size: int, steps: int) -> Arrays:
        callers = size // _windows_per_caller(steps)
        return (
            self._windows[:size],
            np.zeros((steps, callers), np.int64),
            np.ones(callers, np.int64),
            self._memory[: 2 * callers * WIDTH].reshape(2, callers, WIDTH),
        )


def _windows_per_caller(steps: int) -> int:
    """Few callers share a recording's long step, since each place costs a row of every step's work."""
    return 8 if steps == STEP_WINDOWS else 2
