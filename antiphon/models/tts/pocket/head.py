"""Turns noise into a frame's latent in one step, given what the transformer made of the past."""

import torch
from torch import Tensor
from torch.nn import functional

from antiphon.models.tts.pocket.config import FlowConfig
from antiphon.models.tts.pocket.layers import FlowTensors


class Head:
    def __init__(self, config: FlowConfig, weights: FlowTensors) -> None:
        """Takes its input from the transformer's last norm, whose shift it adds itself."""
        net, self._width = weights.under("flow_net"), config.flow_dim
        weight, bias = net.pair("cond_embed")
        bias = bias + sum(_time(net.under(f"time_embed.{time}"), time, config) for time in (0, 1)) / 2
        end_weight, end_bias = weights.pair("out_eos")
        weight, bias = torch.cat((weight, end_weight)), torch.cat((bias, end_bias))
        self._condition = weights.dense(weight, bias + weight @ weights["out_norm.bias"])

        blocks = [net.under(f"res_blocks.{index}") for index in range(config.flow_depth)]
        # No modulation depends on the block before it, so one product gives them all.
        modulations = torch.cat([_modulation(part) for part in (*blocks, net.under("final_layer"))])
        self._modulate = weights.dense(modulations[:, :-1], modulations[:, -1])
        self._blocks = [[weights.dense(*block.pair(f"mlp.{i}")) for i in (0, 2)] for block in blocks]
        self._enter = weights.dense(*net.pair("input_proj"))
        self._leave = weights.dense(*net.pair("final_layer.linear"))

    def __call__(self, normed: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The latents [rows, latent size], and how strongly each row signals its end [rows]."""
        condition = self._condition(normed)
        modulations = iter(self._modulate(functional.silu(condition[:, : self._width])).split(self._width, 1))

        def modulated(rows: Tensor) -> Tensor:
            shift, scale = next(modulations), next(modulations)
            return torch.addcmul(shift, functional.layer_norm(rows, (self._width,), eps=1e-6), scale)

        stream = self._enter(noise)
        for first, second in self._blocks:
            update = second(functional.silu(first(modulated(stream)), inplace=True))
            stream.addcmul_(next(modulations), update)
        return noise + self._leave(modulated(stream)), condition[:, self._width]


def _time(weights: FlowTensors, time: int, config: FlowConfig) -> Tensor:
    angles = time * weights["freqs"]
    hidden = functional.linear(torch.cat((angles.cos(), angles.sin())), *weights.pair("mlp.0"))
    embedding = functional.linear(functional.silu(hidden), *weights.pair("mlp.2"))
    power = embedding.square().mean() if config.time_rms_norm == "rms" else embedding.var()
    return embedding * weights["mlp.3.alpha"] * (power + 1e-5).rsqrt()


def _modulation(block: FlowTensors) -> Tensor:
    """The rows for a block's shift, scale and gate, with the bias as a last column.

    The norm's own gain and shift are folded in, as is the 1 that is added to the scale.
    """
    weight, bias = block.pair("adaLN_modulation.1")
    shift, scale, *gate = torch.cat((weight, bias[:, None]), 1).split(weight.shape[1])
    scale[:, -1] += 1
    if gate:
        gain, offset = block.pair("in_ln")
        shift, scale = shift + offset[:, None] * scale, gain[:, None] * scale
    return torch.cat((shift, scale, *gate))
