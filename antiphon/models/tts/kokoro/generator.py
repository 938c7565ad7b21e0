"""Kokoro's generator, which holds nine tenths of its arithmetic: from 80 rows a second to samples."""

import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.kernels.conv import aligned, conv, snake_conv
from antiphon.kernels.dispatch import runs_triton
from antiphon.kernels.packed import Layout, Packed
from antiphon.models.common.weights import Weights
from antiphon.models.tts.kokoro.layers import FRAME_SAMPLES, Styles
from antiphon.models.tts.kokoro.spectra import SPECTRUM, Excitation, InverseStft

_TILE = 128


class SnakeBlock:
    """Three residual pairs of convolutions, each after a styled instance norm and a snake activation."""

    def __init__(self, weights: Weights, styles: Styles, channels: int, taps: int) -> None:
        self._layers = [
            (
                styles.add(weights / f"adain{half}.{pair}", channels),
                weights.place(
                    weights.read_named(f"alpha{half}.{pair}", 1, channels, 1).flatten(), torch.float32
                ),
                (weights / f"convs{half}.{pair}").conv(
                    channels, channels, taps, dilation if half == 1 else 1
                ),
            )
            for pair, dilation in enumerate((1, 3, 5))
            for half in (1, 2)
        ]

    def __call__(
        self,
        x: Packed,
        affines: Tensor,
        *addends: Packed,
        scale: float = 1,
        slope: float = 1,
        measure: bool = False,
    ) -> Packed:
        """The other arguments go to the last convolution."""
        skip = x
        *layers, last = [(affines[:, columns], alpha, filter) for columns, alpha, filter in self._layers]
        for index, layer in enumerate(layers):
            if index % 2 == 0:
                x = snake_conv(x, *layer, measure=True)
            else:
                x = skip = snake_conv(x, *layer, skip, measure=True)
        return snake_conv(x, *last, skip, *addends, scale=scale, slope=slope, measure=measure)


class Level:
    """The blocks at one rate: one for the excitation, then the mean of three."""

    def __init__(
        self, weights: Weights, styles: Styles, index: int, channels: int, excitation_taps: int
    ) -> None:
        self._excite = SnakeBlock(weights / f"noise_res.{index}", styles, channels, excitation_taps)
        self._blocks = [
            SnakeBlock(weights / f"resblocks.{3 * index + block}", styles, channels, taps)
            for block, taps in enumerate((3, 7, 11))
        ]

    def __call__(self, x: Packed, excitation: Packed, affines: Tensor, slope: float) -> Packed:
        x = self._excite(excitation, affines, x, measure=True)
        first, second, third = self._blocks
        return third(x, affines, second(x, affines, first(x, affines)), scale=1 / 3, slope=slope)


class Generator:
    def __init__(self, weights: Weights, hidden: int) -> None:
        coarse, fine = hidden // 2, hidden // 4
        self.excitation = Excitation(weights / "m_source/l_linear")
        # A convolution of stride 6 and 12 taps, as a linear layer over windows of 12 rows.
        taps, bias = (weights / "noise_convs.0").read_conv(SPECTRUM, coarse, 12)
        taps = F.pad(taps, (0, 0, 0, aligned(SPECTRUM) - SPECTRUM))
        self._excite_coarse = weights.filter(taps.flatten(0, 1)[None], bias)
        self._excite_fine = (weights / "noise_convs.1").conv(SPECTRUM, fine)
        self._to_coarse = (weights / "ups.0").upsampler(hidden, coarse, 10)
        self._to_fine = (weights / "ups.1").upsampler(coarse, fine, 6)
        self._styles = Styles()
        self._coarse = Level(weights, self._styles, 0, coarse, 7)
        self._fine = Level(weights, self._styles, 1, fine, 11)
        self._styles.finish(weights)
        self._to_spectrum = (weights / "conv_post").conv(fine, SPECTRUM, 7)
        self._inverse = InverseStft(weights)

    def __call__(self, x: Packed, pitch: Tensor, style: Tensor) -> Tensor:
        """float32 [rows * 300] from `x` [rows, hidden] and `pitch` [rows, 1] in Hz."""
        affines = self._styles(style)
        if runs_triton(x):
            return self._generate(x, pitch, affines)
        # A CPU gains nothing from a batch here, and one sentence at a time stays in its cache.
        samples = pitch.new_empty(x.layout.rows, FRAME_SAMPLES // 2)
        for index, span in enumerate(x.layout.spans):
            rows, length = slice(span.start - 1, span.stop), x.layout.lengths[index, None]
            alone = Packed(x.values[rows], Layout(torch.ones_like(length), length, rows.stop - rows.start))
            samples[rows] = self._generate(alone, pitch[rows], affines[index, None]).view_as(samples[rows])
        return samples.flatten()

    def _generate(self, x: Packed, pitch: Tensor, affines: Tensor) -> Tensor:
        coarse = x.layout.scaled(10, _TILE)
        # An STFT has one more frame than hops. It takes the spare row before each sequence.
        lengths = coarse.lengths * 6 + (coarse.lengths > 0)
        fine = Layout(coarse.starts * 6 - 1, lengths, coarse.rows * 6, _TILE, max(coarse.gap * 6 - 1, 0))
        spectrum = self.excitation(x.like(pitch), fine).to(x.values.dtype)

        windows = F.pad(spectrum, (0, 0, 4, 2)).unfold(0, 12, 6).mT.flatten(1).contiguous()
        excitation = conv(Packed(windows, coarse), self._excite_coarse, measure=True)
        x = Packed(conv(x, self._to_coarse).values.view(coarse.rows, -1), coarse)
        x = self._coarse(x, excitation, affines, 0.1)

        excitation = conv(Packed(spectrum, fine), self._excite_fine, measure=True)
        x = Packed(conv(x, self._to_fine).values.view(fine.rows, -1), fine)
        # That extra frame is a reflection. Empty sequences may start at the buffer's very end.
        x.values[fine.starts] = x.values[(fine.starts + 2).clamp(max=fine.rows - 1)]
        x = self._fine(x, excitation, affines, 0.01)
        return self._inverse(conv(x, self._to_spectrum, precise=True))
