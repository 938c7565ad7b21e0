"""Convolution in 8 bits, for x86 CPUs with VNNI, where it is four times as fast as in float32.

A sequence is cut into short segments, and each is rounded to 256 steps that span its own values. One scale
for a whole sentence would be several times coarser, since pauses and speech differ so much in range.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antiphon.kernels.chunks import cached_rows
from antiphon.kernels.workers import Workers

_MIDDLE = 128  # oneDNN is fast only on unsigned inputs, so this stands for the middle of a channel's range
_MOST_THREADS = 16  # each needs the GIL between its calls
_NO_ZERO_POINT = torch.zeros(1, dtype=torch.int64)


@functools.cache
def is_fast() -> bool:
    """Without VNNI, 8 bits are no faster than Winograd's float32, and pairs of products overflow 16 bits."""
    cpu = torch.cpu.get_capabilities()
    if not (torch.backends.mkldnn.is_available() and (cpu.get("avx512_vnni") or cpu.get("avx_vnni"))):
        return False
    # oneDNN can be told to leave VNNI unused, which shows as that overflow.
    mean = Int8Conv(torch.full((1, 32, 32), 1 / 32), torch.zeros(32), 1, 8)
    return mean.multiply(torch.full((1, 8, 32), 255, dtype=torch.uint8)).min().item() > 254 - _MIDDLE


def quantise(weight: Tensor, largest: int = 127) -> tuple[Tensor, Tensor, Tensor]:
    """`weight` [outputs, ...] as int8, each output's scale, and a bias that takes _MIDDLE off inputs."""
    rows = weight.flatten(1)
    steps = rows.new_empty(rows.shape, dtype=torch.int8)
    scales, sums = rows.new_empty(len(rows)), rows.new_empty(len(rows))
    # A few rows at a time, which stay in the cache. Whole copies would each take fresh pages.
    parts = (each.split(cached_rows(rows.shape[1])) for each in (rows, steps, scales, sums))
    for part, its_steps, its_scales, its_sums in zip(*parts, strict=True):
        torch.div(part.abs().amax(1).clamp_(min=1e-30), largest, out=its_scales)
        whole = (part / its_scales[:, None]).round_()
        its_steps.copy_(whole)
        torch.sum(whole, 1, out=its_sums)
    return steps.view(weight.shape), scales, -_MIDDLE * sums * scales


class Int8Conv:
    def __init__(self, weight: Tensor, bias: Tensor, dilation: int, segment: int) -> None:
        """`weight` is [taps, inputs, outputs], and `segment` the number of rows that share a scale."""
        self._bias, self._segment, self._reach = bias, segment, len(weight) // 2 * dilation
        self._geometry = [1, 1], [0, 0], [1, dilation], 1  # stride, padding, dilation and groups
        steps, self._scales, self._less_middle = quantise(weight.permute(2, 1, 0)[:, :, None])
        self._packed = torch.ops.onednn.qconv_prepack(
            steps,
            *(self._scales, 1.0, 0, *self._geometry, [8, weight.shape[1], 1, segment + 2 * self._reach]),
        )
        self._tap_sums = weight.sum(0)

    def after_snake(
        self,
        x: Tensor,
        terms: NDArray[np.float32],
        addends: Sequence[Tensor],
        scale: float,
        slope: float,
        y: Tensor,
        measure: bool,
    ) -> Tensor | None:
        """Fill `y` from one sequence `snake(x * gain + bias) * factor`, and finish it as `conv` does.

        `terms` is [gain, bias and factor, inputs]. With `measure`, returns `Packed.sums` for each segment.
        """
        from antiphon.kernels import conv_int8_numba as loops

        length, reach, inputs = self._segment, self._reach, x.shape[1]
        segments, threads = -(-len(x) // length), min(torch.get_num_threads(), _MOST_THREADS)
        sums = np.zeros((segments * measure, 2, y.shape[1]))
        source, target = x.contiguous().numpy(), y.numpy()
        first_added, second_added = (
            *(each.contiguous().numpy() for each in addends),
            *[target[:0]] * (2 - len(addends)),
        )

        @torch.inference_mode()
        def run(first: int, end: int) -> None:
            whole = np.empty((end - first, length + 2 * reach, inputs), np.uint8)
            steps, middles = loops.activate_and_round(
                source, first * length - reach, length, terms, _MIDDLE, whole
            )
            products = self.multiply(torch.from_numpy(whole)).contiguous().numpy()
            # Each channel's middle goes through the exact weights, and only the rest through rounded ones.
            offsets = torch.addmm(self._bias, torch.from_numpy(middles), self._tap_sums).numpy()
            rows = slice(first * length, end * length)
            finishing = first_added[rows], second_added[rows], scale, slope
            loops.finish(products, steps, offsets, *finishing, target[rows], sums[first:end])

        # Each thread takes a chunk through all three, in its own cache.
        most = max(cached_rows(inputs) // torch.get_num_threads() // length, 1)
        count = min(-(-segments // (most * threads)) * threads, segments)
        edges = [segments * index // count for index in range(count + 1)]
        Workers(threads).run([functools.partial(run, *pair) for pair in itertools.pairwise(edges)])
        return torch.from_numpy(sums) if measure else None

    def multiply(self, whole: Tensor) -> Tensor:
        """`whole - _MIDDLE`, from uint8 [segments, rows, inputs], through the rounded weights, unpadded."""
        images = whole[:, None].permute(0, 3, 1, 2)  # one pixel high, channels last
        products = torch.ops.onednn.qconv_pointwise(
            *(images, 1.0, 0, self._packed, self._scales, _NO_ZERO_POINT, self._less_middle),
            *(*self._geometry, 1.0, 0, torch.float32, "none", [], ""),
        )
        return products[:, :, 0].mT
