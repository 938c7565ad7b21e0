"""The noise that Piper draws, fixed by position, so that a text reads the same in any batch."""

import numpy as np
import torch
from torch import Tensor

from antiphon.kernels.packed import Layout
from antiphon.models.common.weights import Weights

_PERIOD = 2048  # rows: 24 s of frames


class Noise:
    def __init__(self, weights: Weights, channels: int, scale: float) -> None:
        drawn = scale * np.random.default_rng(channels).standard_normal((_PERIOD, channels), np.float32)
        self._table = weights.place(torch.from_numpy(drawn), torch.float32)

    def __call__(self, layout: Layout) -> Tensor:
        """float32 [rows, channels]"""
        return self._table[layout.positions % _PERIOD]
