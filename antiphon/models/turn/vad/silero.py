"""Silero voice activity, batched across callers and across each caller's windows.

Only the LSTM looks at earlier windows, so the convolutions run over all of a batch's windows at once.
A caller's state travels with its step: there are no slots to run out of, and a batch can be repeated.
"""

from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import distribution
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from antiphon.engine.interfaces import VAD_WINDOW, WINDOW_BYTES, Pcm
from antiphon.engine.scheduling.stages import Collect, Stage, Step, Work

Floats: TypeAlias = NDArray[np.float32]
Parameters: TypeAlias = dict[str, Floats]
Scored: TypeAlias = tuple[Iterable[list[float]], Iterable[bytes]]  # by caller: scores, and the next state

CONTEXT = 64  # samples of the window before
WIDTH = 128  # of the LSTM
GPU_WINDOWS = 4096  # in one batch
RESET_WINDOWS, RESET_BELOW = 3, 0.35  # a pause: this many windows in a row under this probability
_RECENT = np.arange(RESET_WINDOWS)[:, None]
# One caller's: the LSTM's hidden and cell, their last samples, and which of their last windows were voiced.
_STATE = np.dtype(
    [("memory", np.float32, (2, WIDTH)), ("context", np.int16, CONTEXT), ("voiced", bool, RESET_WINDOWS)],
    align=True,
)
# The samples in each of a window's four spectra. The last reaches past the end, which is mirrored.
FRAMES = np.lib.stride_tricks.sliding_window_view(
    np.pad(np.arange(CONTEXT + VAD_WINDOW), (0, 64), "reflect"), 256
)[::128].copy()


class WindowBatch(NamedTuple):
    pcm: Pcm  # [all windows, VAD_WINDOW], caller after caller
    lengths: NDArray[np.int64]  # [callers], in windows
    starts: NDArray[np.int64]  # [callers]: each one's first window
    rows: NDArray[np.int64]  # [time, callers]: which window, or 0 past a caller's end
    context: Pcm  # [callers, CONTEXT]: the samples before their first window
    memory: Floats  # [hidden and cell, callers, WIDTH]

    def write_windows(self, windows: Pcm) -> None:
        """Fill the first rows of `windows` [..., CONTEXT + VAD_WINDOW], each with its context first."""
        count = len(self.pcm)
        windows[:count, CONTEXT:] = self.pcm
        windows[1:count, :CONTEXT] = self.pcm[:-1, -CONTEXT:]
        windows[self.starts, :CONTEXT] = self.context


# Starts a batch. What it returns waits for the probabilities of `rows` and the new memory.
Network: TypeAlias = Callable[[WindowBatch], Callable[[], tuple[Floats, Floats]]]


class Silero:
    """Its memory is cleared at each pause in the speech.

    With it kept, Silero learns to ignore a short word that is said again and again, such as a dictated digit.
    """

    initial_state = bytes(_STATE.itemsize)

    def __init__(self, network: Network, on_gpu: bool) -> None:
        self._network = network
        self.max_windows = GPU_WINDOWS if on_gpu else 512
        self.stage = Stage("vad", self._launch, 1, self.max_windows, lane="vad", overlaps=on_gpu)

    def score(self, parts: Sequence[bytes], states: Sequence[bytes]) -> Work[Scored]:
        pcm = np.frombuffer(b"".join(parts), np.int16).reshape(-1, VAD_WINDOW)
        state = np.frombuffer(bytearray().join(states), _STATE)
        lengths = np.array([len(part) // WINDOW_BYTES for part in parts])
        ends, time = lengths.cumsum(), np.arange(lengths.max())[:, None]
        starts, real = ends - lengths, time < lengths
        memory = state["memory"].swapaxes(0, 1)
        batch = WindowBatch(pcm, lengths, starts, (starts + time) * real, state["context"], memory)
        scores, memory[:] = yield Step(self.stage, batch, len(pcm), callers=len(parts))

        voiced = np.concatenate([state["voiced"].T, scores >= RESET_BELOW])
        state["voiced"] = voiced[lengths + _RECENT, np.arange(len(parts))].T
        state["context"] = pcm[ends - 1, -CONTEXT:]
        if (pauses := _pauses(voiced) & real).any():
            # The scores after a pause were made with memory that the pause clears, so they do not stand.
            paused = pauses.any(0)
            state[paused], lengths = 0, np.where(paused, pauses.argmax(0) + 1, lengths)
        # Made as each caller is reached, so that they reuse the memory that the one before has just freed.
        standing = (own[:count].tolist() for own, count in zip(scores.T, lengths.tolist(), strict=True))
        return standing, map(state.view(f"V{_STATE.itemsize}").item, range(len(parts)))

    def _launch(self, batches: Sequence[WindowBatch]) -> Collect[tuple[Floats, Floats]]:
        [batch] = batches  # which already holds all the callers
        wait = self._network(batch)
        return lambda: [wait()]


def _pauses(voiced: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """[time, callers]: the windows that complete a pause. `voiced` begins RESET_WINDOWS earlier."""
    pauses = voiced[:-RESET_WINDOWS].copy()
    for later in range(1, RESET_WINDOWS + 1):
        pauses &= ~voiced[later : later + len(pauses)]
    return pauses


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
