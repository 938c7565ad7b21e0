"""The part of Piper that works on phonemes: a distribution of sounds for each, and its duration."""

import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.kernels.conv import conv
from antiphon.kernels.packed import Layout, Packed
from antiphon.kernels.self_attention import self_attention
from antiphon.models.common.weights import LayerNorm, Weights
from antiphon.models.tts.piper.noise import Noise

WIDTH = 192
SYMBOLS = 256

_HEADS = 2
_NEAR = 9  # relative positions that attention tells apart
_BINS = 10  # of each spline
_BOUND = 5.0  # beyond this a spline is the identity
_LEAST = 1e-3  # the least share of the range that a bin has, and the least slope at a knot


def _norm(weights: Weights) -> LayerNorm:
    return weights.layer_norm(WIDTH, 1e-5, ("Mul:1", "Add_1:1"))


class EncoderLayer:
    def __init__(self, weights: Weights, index: int) -> None:
        attention, feed_forward = weights / f"attn_layers.{index}", weights / f"ffn_layers.{index}"
        self._qkv = weights.joined([(attention / f"conv_{part}").read_conv(WIDTH, WIDTH) for part in "qkv"])
        tables = [attention.read_named(f"emb_rel_{part}", 1, _NEAR, WIDTH // _HEADS) for part in "kv"]
        self._relative = weights.place(torch.cat(tables))
        self._merge = (attention / "conv_o").conv(WIDTH, WIDTH)
        self._expand = (feed_forward / "conv_1").conv(WIDTH, 4 * WIDTH, 3)
        self._contract = (feed_forward / "conv_2").conv(4 * WIDTH, WIDTH, 3)
        self._first_norm, self._second_norm = (_norm(weights / f"norm_layers_{n}.{index}") for n in (1, 2))

    def __call__(self, x: Packed) -> Packed:
        x = self._first_norm(conv(self_attention(conv(x, self._qkv), _HEADS, self._relative), self._merge, x))
        return self._second_norm(conv(conv(x, self._expand, slope=0), self._contract, x))


class SeparableStack:
    """Three residual layers, each a dilated convolution per channel and then a mix of the channels."""

    def __init__(self, weights: Weights) -> None:
        self._layers = []
        for index in range(3):
            taps, bias = (weights / f"convs_sep.{index}").read_conv(1, WIDTH, 3)
            mix = (weights / f"convs_1x1.{index}").conv(WIDTH, WIDTH)
            norms = _norm(weights / f"norms_1.{index}"), _norm(weights / f"norms_2.{index}")
            self._layers.append((3**index, weights.place(torch.cat([taps[:, 0], bias[None]])), mix, *norms))

    def __call__(self, x: Packed) -> Packed:
        for dilation, (before, on, after, bias), mix, first_norm, second_norm in self._layers:
            y = torch.addcmul(bias, x.values, on)
            y.addcmul_(x.layout.shifted(x.values, -dilation), before)
            y.addcmul_(x.layout.shifted(x.values, dilation), after)
            y = second_norm(conv(x.like(F.gelu(first_norm(x.like(y)).values)), mix)).values
            x = x.like(x.values + F.gelu(y))
        return x


class SplineCoupling:
    def __init__(self, weights: Weights) -> None:
        weight, bias = (weights / "pre").read_conv(1, WIDTH)
        self._weight, self._bias = (weights.place(part.flatten(), torch.float32) for part in (weight, bias))
        self._stack = SeparableStack(weights / "convs")
        self._to_spline = (weights / "proj").conv(WIDTH, 3 * _BINS - 1)

    def __call__(self, kept: Tensor, changed: Tensor, text: Packed) -> Tensor:
        """`changed` [rows, 1] through the inverse of a spline that `kept` [rows, 1] and the text shape."""
        x = (torch.addcmul(self._bias, kept, self._weight) + text.values).to(text.values.dtype)
        return _invert_spline(changed, conv(self._stack(text.like(x)), self._to_spline, precise=True).values)


def _invert_spline(y: Tensor, shape: Tensor) -> Tensor:
    """Solve a monotonic rational-quadratic spline (Durkan et al., 2019) for its input."""
    shares = (shape[:, : 2 * _BINS].unflatten(1, (2, _BINS)) / WIDTH**0.5).softmax(2)
    edges = F.pad((_LEAST + (1 - _LEAST * _BINS) * shares).cumsum(2), (1, 0)) * (2 * _BOUND) - _BOUND
    slopes = F.pad(_LEAST + F.softplus(shape[:, 2 * _BINS :]), (1, 1), value=1)
    knots = torch.cat([edges, slopes[:, None]], 1)  # [rows, (x, y, slope), knots]
    index = (y >= edges[:, 1, 1:-1]).sum(1)[:, None, None].expand(-1, 3, 1)
    (left, bottom, entering), (right, top, leaving) = (knots.gather(2, index + i).unbind(1) for i in (0, 1))

    rise, height = y - bottom, top - bottom
    mean_slope = height / (right - left)
    bend = rise * (entering + leaving - 2 * mean_slope)
    a, b, c = height * (mean_slope - entering) + bend, height * entering - bend, -mean_slope * rise
    along = 2 * c / (-b - (b * b - 4 * a * c).clamp(min=0).sqrt())
    return torch.where(y.abs() <= _BOUND, left + along * (right - left), y)


class DurationPredictor:
    """A flow from two channels of noise to log durations."""

    def __init__(self, weights: Weights) -> None:
        self._enter, self._leave = (weights / "pre").conv(WIDTH, WIDTH), (weights / "proj").conv(WIDTH, WIDTH)
        self._stack = SeparableStack(weights / "convs")
        self._couplings = [SplineCoupling(weights / f"flows.{index}") for index in (7, 5, 3)]
        self._mean = weights.read("flows.0/Sub:1", 2, 1)[0].item()
        self._scale = weights.read("flows.0/Exp:0", 2, 1)[0].exp().item()

    def __call__(self, x: Packed, noise: Tensor) -> Tensor:
        """Unrounded frames [rows] at speed 1."""
        text = conv(self._stack(conv(x, self._enter)), self._leave)
        kept, changed = noise.T.contiguous()[..., None]
        for coupling in self._couplings:
            kept, changed = changed, coupling(changed, kept, text)
        return ((changed[:, 0] - self._mean) * self._scale).exp()


class Planner:
    def __init__(self, weights: Weights, noise: float) -> None:
        self._symbols = weights.place(weights.read("enc_p/emb/Gather:0", SYMBOLS, WIDTH) * WIDTH**0.5)
        self._layers = [EncoderLayer(weights / "enc_p/encoder", index) for index in range(6)]
        self._to_prior = (weights / "enc_p/proj").conv(WIDTH, 2 * WIDTH)
        self._durations, self._noise = DurationPredictor(weights / "dp"), Noise(weights, 2, noise)

    def __call__(
        self, starts: Tensor, lengths: Tensor, tokens: Tensor, speeds: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each token's frames [rows], and the means then log deviations [rows, 2 * WIDTH] of its sound."""
        x = Packed(self._symbols[tokens], Layout(starts, lengths, len(tokens)))
        for layer in self._layers:
            x = layer(x)
        frames = self._durations(x, self._noise(x.layout)) / speeds[x.layout.owners]
        return frames.ceil().int(), conv(x, self._to_prior).values
