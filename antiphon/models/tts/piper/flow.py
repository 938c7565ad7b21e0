"""From each phoneme's distribution of sounds to the vocoder's input, a frame at a time."""

import torch
from torch import Tensor

from antiphon.kernels.conv import conv
from antiphon.kernels.packed import Layout, Packed
from antiphon.models.common.weights import Weights
from antiphon.models.tts.piper.noise import Noise
from antiphon.models.tts.piper.planner import WIDTH

_HALF = WIDTH // 2
_LAYERS = 4


class Coupling:
    """A gated WaveNet that reads half the channels and gives what to take from the other half."""

    def __init__(self, weights: Weights) -> None:
        self._enter, self._leave = (weights / "pre").conv(_HALF, WIDTH), (weights / "post").conv(WIDTH, _HALF)
        self._gates = [(weights / f"enc/in_layers.{i}").conv(WIDTH, 2 * WIDTH, 5) for i in range(_LAYERS)]
        # Each layer's mix adds to the next layer's input and to the output. The last has only the output.
        mixes = [
            (weights / f"enc/res_skip_layers.{i}").read_conv(WIDTH, WIDTH * (2 if i < _LAYERS - 1 else 1))
            for i in range(_LAYERS)
        ]
        self._to_next = [weights.filter(weight[..., :WIDTH], bias[:WIDTH]) for weight, bias in mixes[:-1]]
        self._to_output = [weights.filter(weight[..., -WIDTH:], bias[-WIDTH:]) for weight, bias in mixes]

    def __call__(self, x: Packed) -> Tensor:
        x = conv(x, self._enter)
        output: list[Packed] = []
        for index, (gate, to_output) in enumerate(zip(self._gates, self._to_output, strict=True)):
            signal, opening = conv(x, gate).values.chunk(2, 1)
            gated = x.like(signal.contiguous().tanh_() * opening.sigmoid())
            output = [conv(gated, to_output, *output)]
            if index < len(self._to_next):
                x = conv(gated, self._to_next[index], x)
        return conv(output[0], self._leave).values


class Flow:
    def __init__(self, weights: Weights, noise: float) -> None:
        self._couplings = [Coupling(weights / f"flow/flows.{index}") for index in (6, 4, 2, 0)]
        self._noise = Noise(weights, WIDTH, noise)

    def __call__(
        self, starts: Tensor, lengths: Tensor, token_of_frame: Tensor, priors: Tensor
    ) -> tuple[Tensor]:
        """[frames, WIDTH] from the planner's `priors` and each frame's row of them."""
        layout = Layout(starts, lengths, len(token_of_frame))
        mean, log_deviation = priors[token_of_frame].chunk(2, 1)
        z = torch.addcmul(mean, self._noise(layout).to(mean.dtype), log_deviation.exp())
        for coupling in self._couplings:
            z = z.flip(1)
            z[:, _HALF:] -= coupling(Packed(z[:, :_HALF], layout))
        return (z,)
