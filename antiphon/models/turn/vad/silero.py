"""Silero voice activity, batched across callers and across each caller's windows.

Only the LSTM looks at earlier windows, so the convolutions run over all of a batch's windows at once.
A caller's state travels with its step: there are no slots to run out of, and a batch can be repeated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from antiphon.engine.interfaces import VAD_WINDOW, Pcm
from antiphon.engine.scheduling.stages import Collect, Stage, Step, Work

Floats: TypeAlias = NDArray[np.float32]
Parameters: TypeAlias = dict[str, Floats]

CONTEXT = 64  # samples of the window before
WIDTH = 128  # of the LSTM
GPU_WINDOWS = 4096  # in one batch
STEP_WINDOWS = 64  # a file is scored in steps of this many, so that live callers get in between
RESET_WINDOWS, RESET_BELOW = 3, 0.35  # a pause: this many windows in a row under this probability
_FRESH_STATE = np.zeros(2 * WIDTH + CONTEXT, np.float32).tobytes()
# The samples in each of a window's four spectra. The last reaches past the end, which is mirrored.
FRAMES = np.lib.stride_tricks.sliding_window_view(
    np.pad(np.arange(CONTEXT + VAD_WINDOW), (0, 64), "reflect"), 256
)[::128].copy()


@dataclass(frozen=True)
class WindowBatch:
    windows: Pcm  # [all windows, CONTEXT + VAD_WINDOW], caller after caller
    memory: Floats  # [hidden and cell, callers, WIDTH]
    rows: NDArray[np.int64]  # [time, callers]: which of `windows`, or 0 past a caller's end
    lengths: NDArray[np.int64]  # [callers]


# Starts a batch. What it returns waits for the probabilities of `rows` and the new memory.
Network: TypeAlias = Callable[[WindowBatch], Callable[[], tuple[Floats, Floats]]]


class Detection:
    """Silero's memory is cleared at each pause in the speech.

    With it kept, Silero learns to ignore a short word that is said again and again, such as a dictated digit.
    """

    def __init__(self, stage: Stage[tuple[Pcm, bytes], tuple[list[float], bytes]]) -> None:
        self._stage = stage
        self._state = _FRESH_STATE
        self._until_reset = 0  # quiet windows; 0 while nobody has spoken since the last reset

    def score(self, windows: Pcm) -> Work[list[float]]:
        scores: list[float] = []
        while len(part := windows[len(scores) : len(scores) + STEP_WINDOWS]):
            more, self._state = yield Step(self._stage, (part, self._state), len(part))
            scores += self._until_pause(more)
        return scores

    def _until_pause(self, scores: list[float]) -> list[float]:
        """The scores that stand. Windows after a reset must be scored again."""
        for count, score in enumerate(scores, 1):
            if score >= RESET_BELOW:
                self._until_reset = RESET_WINDOWS
            elif self._until_reset:
                self._until_reset -= 1
                if not self._until_reset:
                    self._state = _FRESH_STATE
                    return scores[:count]
        return scores


class Silero:
    def __init__(self, network: Network, on_gpu: bool) -> None:
        self._network = network
        rows, size = (GPU_WINDOWS // 2, GPU_WINDOWS) if on_gpu else (128, 512)
        self.stage = Stage("vad", self._launch, rows, size, lane="vad", overlaps=on_gpu)

    def open(self) -> Detection:
        return Detection(self.stage)

    def _launch(self, inputs: Sequence[tuple[Pcm, bytes]]) -> Collect[tuple[list[float], bytes]]:
        parts, states = zip(*inputs, strict=True)
        state = np.frombuffer(b"".join(states), np.float32).reshape(len(states), -1)
        counts = [len(part) for part in parts]
        lengths = np.array(counts)
        ends = np.cumsum(lengths)
        starts = ends - lengths

        windows = np.empty((ends[-1], CONTEXT + VAD_WINDOW), np.int16)
        np.concatenate(parts, out=windows[:, CONTEXT:])
        windows[1:, :CONTEXT] = windows[:-1, -CONTEXT:]
        windows[starts, :CONTEXT] = state[:, -CONTEXT:]
        memory = np.stack([state[:, :WIDTH], state[:, WIDTH:-CONTEXT]])
        time = np.arange(max(counts))[:, None]
        wait = self._network(WindowBatch(windows, memory, (starts + time) * (time < lengths), lengths))

        def collect() -> list[tuple[list[float], bytes]]:
            scores, (hidden, cell) = wait()
            states = np.hstack([hidden, cell, windows[ends - 1, -CONTEXT:]])
            callers = zip(scores.T.tolist(), counts, states, strict=True)
            return [(padded[:count], state.tobytes()) for padded, count, state in callers]

        return collect


def read_weights() -> Parameters:
    """The network with each convolution as one matrix, from [time, channel] to the same, flattened."""
    # Importing the package would set torch's thread count to one.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
    stored = load_file(str(path))
    weights = {name.removeprefix("lstm_cell."): stored[name] for name in stored if "lstm" in name}
    weights["basis"] = stored["stft_conv.weight"][:, 0].T
    weights["head"] = stored["final_conv.weight"][0]
    weights["head_bias"] = stored["final_conv.bias"]
    length = len(FRAMES)
    for layer, stride in enumerate((1, 2, 2, 1), 1):
        kernel = stored[f"conv{layer}.weight"]  # [out, in, tap]
        centres = np.arange(0, length, stride)
        reads = np.arange(length)[:, None, None] == centres[:, None] + (-1, 0, 1)  # [from, to, tap]
        matrix = np.einsum("ftk,oik->fito", reads, kernel)
        weights[f"matrix{layer}"] = matrix.reshape(length * kernel.shape[1], -1)
        weights[f"bias{layer}"] = np.tile(stored[f"conv{layer}.bias"], len(centres))
        length = len(centres)
    return {name: np.ascontiguousarray(weight) for name, weight in weights.items()}
