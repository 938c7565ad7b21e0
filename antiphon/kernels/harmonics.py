"""A mix of a pitch's harmonics, with a phase that runs on through each packed sequence."""

import math

import torch
from torch import Tensor

from antiphon.kernels.dispatch import has_kernel
from antiphon.kernels.packed import Packed

VOICED_HZ = 10  # a lower pitch gives no harmonics
TURN = 1 << 32  # phases are summed as integers, in steps of this fraction of a turn


@has_kernel
def harmonics(pitch: Packed, mix: Tensor, bias: float, from_middle: Tensor, sample_rate: int) -> Packed:
    """float32 [rows, samples]: the tanh of `bias` plus each harmonic times its weight in `mix`.

    `pitch` is [rows, 1] in Hz. `from_middle` [samples] is how far each sample is from its row's middle,
    in rows.
    """
    layout = pitch.layout
    hertz = torch.where(layout.holds(), pitch.values, 0)
    turns = hertz * (len(from_middle) / sample_rate)
    # The sum of integers is exact, so the sequences before this one leave no trace.
    total = (turns[:, 0] * TURN).long().cumsum(0)
    middle = ((total - total[layout.starts - 1][layout.owners]) % TURN / TURN)[:, None]
    # The phase runs straight from the middle of one row to that of the next.
    rate = torch.where(from_middle < 0, turns * layout.holds(-1), layout.shifted(turns, 1))
    angle = torch.addcmul(middle, rate, from_middle) * (2 * math.pi)
    mixed = torch.zeros_like(angle)
    for harmonic, weight in enumerate(mix.tolist(), 1):
        mixed.add_((angle * harmonic).sin_(), alpha=weight)
    # Kokoro was trained with a negative rate wrapped to a whole turn a sample, which flips the sign.
    mixed = torch.where(rate < 0, -mixed, mixed)
    return pitch.like((mixed * (hertz > VOICED_HZ) + bias).tanh())
