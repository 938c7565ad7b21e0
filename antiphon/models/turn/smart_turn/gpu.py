"""Smart Turn for a GPU: the same weights, widened from 8 bits, with its features computed on the device.

It is Whisper tiny's encoder, pooled by attention, under a small classifier. Every layer is written as a
matrix product, which needs no plan for a new batch size.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.engine.interfaces import Samples
from antiphon.engine.scheduling.stages import Collect
from antiphon.models.common.graphs import Graphs, bucket, ladder
from antiphon.models.common.mel import FFT, HOP
from antiphon.models.turn.smart_turn.model import FRAMES, GPU_ROWS, mel_filters, padded

_LAYERS, _HEADS = 4, 6
_ROWS = ladder(1, GPU_ROWS, 2)
_MATRICES = (*(f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")), "fc1", "fc2")


def read_weights(path: Path) -> dict[str, Samples]:
    """By their names in training. Matrices are [outputs, inputs]."""
    graph = onnx.load(path).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights = {name: tensor for name, tensor in stored.items() if name.endswith((".weight", ".bias"))}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in stored:
            values, scale, zero = (stored[name] for name in node.input)
            axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), -1)
            widened = (np.moveaxis(values, axis, -1).astype(np.float32) - zero) * scale
            weights[node.input[0].removesuffix("_quantized")] = np.moveaxis(widened, -1, axis)
    # The export numbers these in the order of their use, and transposes them.
    numbered = sorted((name for name in weights if name.startswith("val_")), key=lambda name: int(name[4:]))
    names = [f"encoder.layers.{layer}.{name}" for layer in range(_LAYERS) for name in _MATRICES]
    for number, name in zip(numbered, [*names, "pool_attention.0", "pool_attention.2"], strict=True):
        weights[f"{name}.weight"] = weights.pop(number).T
    return {name.removeprefix("inner."): weight for name, weight in weights.items()}


class TorchNetwork:
    def __init__(self, weights: dict[str, Samples], device: str) -> None:
        self._dtype = torch.float16 if device == "cuda" else torch.float32
        self._weights = {
            name: torch.tensor(np.ascontiguousarray(weight), dtype=self._dtype, device=device)
            for name, weight in weights.items()
        }
        basis = torch.fft.rfft(torch.diag(torch.hann_window(FFT, dtype=torch.float64)))
        self._basis = torch.cat([basis.real, basis.imag], 1).to(device, torch.float32)
        self._filters = torch.tensor(mel_filters().T.copy(), device=device)
        self._graphs = Graphs(device, urgent=True)
        for rows in reversed(_ROWS):
            self._graphs.capture(self._judge, padded([], rows))

    def __call__(self, clips: Sequence[Samples]) -> Collect[float]:
        collect = self._graphs.launch(self._judge, padded(clips, bucket(len(clips), _ROWS)))
        return lambda: collect()[0][: len(clips)].tolist()

    def _judge(self, batch: Tensor) -> tuple[Tensor]:
        return (self._classify(self._encode(self._features(batch))),)

    def _features(self, batch: Tensor) -> Tensor:
        """[clips, FRAMES, mels]"""
        levelled = F.layer_norm(batch, batch.shape[1:], eps=1e-7)
        frames = F.pad(levelled, (FFT // 2, FFT // 2), "reflect").unfold(1, FFT, HOP)[:, :FRAMES]
        real, imaginary = (frames @ self._basis).square().chunk(2, dim=2)
        mel = ((real + imaginary) @ self._filters).clamp(min=1e-10).log10()
        return ((torch.maximum(mel, mel.amax((1, 2), keepdim=True) - 8) + 4) / 4).to(self._dtype)

    def _encode(self, x: Tensor) -> Tensor:
        for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
            x = F.gelu(self._linear(name, F.pad(x, (0, 0, 1, 1)).unfold(1, 3, stride).flatten(2)))
        x = x + self._weights["encoder.embed_positions.weight"]
        for layer in (f"encoder.layers.{index}" for index in range(_LAYERS)):
            normed = self._norm(f"{layer}.self_attn_layer_norm", x)
            q, k, v = (
                self._linear(f"{layer}.self_attn.{name}_proj", normed)
                .unflatten(2, (_HEADS, -1))
                .transpose(1, 2)
                for name in "qkv"
            )
            attended = (q * q.shape[-1] ** -0.5 @ k.mT).softmax(-1) @ v
            x = x + self._linear(f"{layer}.self_attn.out_proj", attended.transpose(1, 2).flatten(2))
            hidden = F.gelu(self._linear(f"{layer}.fc1", self._norm(f"{layer}.final_layer_norm", x)))
            x = x + self._linear(f"{layer}.fc2", hidden)
        return self._norm("encoder.layer_norm", x)

    def _classify(self, x: Tensor) -> Tensor:
        shares = self._linear("pool_attention.2", self._linear("pool_attention.0", x).tanh()).softmax(1)
        x = F.gelu(self._norm("classifier.1", self._linear("classifier.0", (x * shares).sum(1))))
        return self._linear("classifier.6", F.gelu(self._linear("classifier.4", x)))[:, 0].float().sigmoid()

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, self._weights[f"{name}.weight"].flatten(1), self._weights.get(f"{name}.bias"))

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])
