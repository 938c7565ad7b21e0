"""The half of Kokoro that works on frames: pitch and energy, the decoder, and the generator."""

import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.kernels.conv import aligned, conv
from antiphon.kernels.packed import Layout, Packed
from antiphon.models.common.packing import as_pcm
from antiphon.models.common.weights import Weights
from antiphon.models.tts.kokoro.generator import Generator
from antiphon.models.tts.kokoro.layers import STYLE, BiLstm, Sizes, StyledBlock, Styles, with_style

_TEXT_SUMMARY = 64  # channels of text that each decoder block is given again


class Prosody:
    def __init__(self, weights: Weights, hidden: int) -> None:
        self._lstm = BiLstm(weights / "shared", hidden + STYLE, hidden)
        self._styles = Styles()
        half = hidden // 2
        self._curves = [
            (
                StyledBlock(weights / f"{name}.0", self._styles, hidden, hidden),
                StyledBlock(weights / f"{name}.1", self._styles, hidden, half, doubles=True),
                StyledBlock(weights / f"{name}.2", self._styles, half, half),
                (weights / f"{name}_proj").conv(half, 1),
            )
            for name in ("F0", "N")
        ]
        self._styles.finish(weights)

    def __call__(self, features: Packed, style: Tensor, halves: Layout) -> Packed:
        """float32 [half frames, 2]: pitch in Hz, and energy."""
        affines, shared = self._styles(style), self._lstm(with_style(features, style))
        curves = []
        for first, second, third, project in self._curves:
            x = third(second(first(shared, affines, features.layout), affines, halves), affines, halves)
            curves.append(conv(x, project, precise=True).values)
        return Packed(torch.cat(curves, 1), halves)


class Decoder:
    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        hidden, width = sizes.hidden, sizes.decoder
        taps, biases = zip(
            *((weights / f"{name}_conv").read_conv(1, 1, 3) for name in ("F0", "N")), strict=True
        )
        self._halve = weights.place(
            torch.cat([torch.cat(taps, 2)[:, 0], torch.cat(biases)[None]]), torch.float32
        )
        self._summarise = (weights / "asr_res/asr_res.0").conv(hidden, _TEXT_SUMMARY)
        self._styles = Styles()
        inputs = width + _TEXT_SUMMARY + 2
        self.blocks = [
            StyledBlock(weights / "encode", self._styles, hidden + 2, width),
            *(StyledBlock(weights / f"decode.{index}", self._styles, inputs, width) for index in range(3)),
            StyledBlock(weights / "decode.3", self._styles, inputs, hidden, doubles=True),
        ]
        self._styles.finish(weights)

    def __call__(self, text: Packed, curves: Packed, style: Tensor) -> Packed:
        """[half frames, hidden], activated for the generator."""
        affines, frames = self._styles(style), text.layout
        before, on, after, bias = self._halve
        even, odd = curves.values[0::2], curves.values[1::2]
        coarse = (frames.shifted(odd, -1) * before + even * on + odd * after + bias).to(text.values.dtype)
        coarse = F.pad(coarse, (0, aligned(text.values.shape[1] + 2) - text.values.shape[1] - 2))

        first, *middle, last = self.blocks
        x = first(text.like(torch.cat([text.values, coarse], 1)), affines, frames)
        context = torch.cat([conv(text, self._summarise).values, coarse], 1)
        for block in middle:
            x = block(x.like(torch.cat([x.values, context], 1)), affines, frames)
        return last(x.like(torch.cat([x.values, context], 1)), affines, curves.layout, slope=0.1)


class Vocoder:
    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        self.prosody = Prosody(weights / "encoder", sizes.hidden)
        self.decoder = Decoder(weights / "decoder/decoder", sizes)
        self.generator = Generator(weights / "decoder/decoder/generator", sizes.hidden)

    def __call__(
        self, starts: Tensor, lengths: Tensor, token_of_frame: Tensor, features: Tensor, styles: Tensor
    ) -> tuple[Tensor]:
        """int16 [frames * FRAME_SAMPLES] from the planner's `features` and each frame's row of them."""
        frames = Layout(starts, lengths, len(token_of_frame), gap=1)
        for_prosody, text = (Packed(half[token_of_frame], frames) for half in features.chunk(2, 1))
        timbre, prosody = styles.chunk(2, 1)
        curves = self.prosody(for_prosody, prosody, frames.scaled(2))
        samples = self.generator(self.decoder(text, curves, timbre), curves.values[:, :1], timbre)
        return (as_pcm(samples),)
