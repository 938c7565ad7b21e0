"""The half of Kokoro that works on phonemes: what each one sounds like, and for how long."""

import torch
import torch.nn.functional as F
from torch import Tensor

from antiphon.kernels.conv import conv
from antiphon.kernels.packed import Layout, Packed
from antiphon.kernels.self_attention import self_attention
from antiphon.models.common.weights import Weights
from antiphon.models.tts.kokoro.layers import MAX_TOKENS, STYLE, SYMBOLS, BiLstm, Sizes, Styles, with_style

_EMBEDDING = 128
_HEAD_WIDTH = 64
_DURATION_BINS = 50


class Albert:
    """A transformer that applies one layer repeatedly."""

    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        width, self._layers = sizes.bert, sizes.bert_layers
        tables = weights / "bert/embeddings"
        segment = tables.read("token_type_embeddings/Gather:0", 2, _EMBEDDING)[0]
        self._symbols = weights.place(tables.read("word_embeddings/Gather:0", SYMBOLS, _EMBEDDING) + segment)
        self._positions = weights.place(tables.read("position_embeddings/Gather:0", MAX_TOKENS, _EMBEDDING))
        self._embedding_norm = (tables / "LayerNorm").layer_norm(_EMBEDDING, 1e-12)
        self._widen = (weights / "bert/encoder/embedding_hidden_mapping_in").linear(_EMBEDDING, width)

        layer = weights / "bert/encoder/albert_layer_groups.0/albert_layers.0"
        attention = layer / "attention"
        self._heads = width // _HEAD_WIDTH
        self._qkv = weights.joined(
            [(attention / n).read_linear(width, width) for n in ("query", "key", "value")]
        )
        self._merge = (attention / "dense").linear(width, width)
        self._attention_norm = (attention / "LayerNorm").layer_norm(width, 1e-12)
        self._expand = (layer / "ffn").linear(width, sizes.bert_inner)
        self._contract = (layer / "ffn_output").linear(sizes.bert_inner, width)
        self._layer_norm = (layer / "full_layer_layer_norm").layer_norm(width, 1e-12)
        self._project = (weights / "bert_encoder").linear(width, sizes.hidden)

    def __call__(self, tokens: Tensor, layout: Layout) -> Packed:
        embedded = self._symbols[tokens] + self._positions[layout.positions.clamp(0, MAX_TOKENS - 1)]
        x = conv(self._embedding_norm(Packed(embedded, layout)), self._widen)
        for _ in range(self._layers):
            x = self._attention_norm(conv(self_attention(conv(x, self._qkv), self._heads), self._merge, x))
            x = self._layer_norm(conv(conv(x, self._expand, gelu=True), self._contract, x))
        return conv(x, self._project)


class DurationPredictor:
    def __init__(self, weights: Weights, hidden: int) -> None:
        self._styles = Styles()
        self._layers = [
            (
                BiLstm(weights / f"text_encoder/lstms.{index}", hidden + STYLE, hidden),
                self._styles.add(weights / f"text_encoder/lstms.{index + 1}", hidden),
            )
            for index in (0, 2, 4)
        ]
        self._styles.finish(weights)
        self._lstm = BiLstm(weights / "lstm", hidden + STYLE, hidden)
        self._bins = (weights / "duration_proj/linear_layer").linear(hidden, _DURATION_BINS)

    def __call__(self, x: Packed, style: Tensor) -> tuple[Packed, Tensor]:
        """Features for the prosody, and unrounded frames [rows] at speed 1."""
        affines = self._styles(style)[x.layout.owners]
        for lstm, columns in self._layers:
            values = lstm(with_style(x, style)).values
            gain, bias = affines[:, columns].chunk(2, 1)
            x = x.like(
                torch.addcmul(bias, F.layer_norm(values.float(), values.shape[1:]), gain).to(values.dtype)
            )
        bins = conv(self._lstm(with_style(x, style)), self._bins, precise=True)
        # In float64 the order of the sum, which varies with the batch on a GPU, cannot tip the rounding.
        return x, bins.values.sigmoid().sum(1, dtype=torch.float64).float()


class TextEncoder:
    def __init__(self, weights: Weights, hidden: int) -> None:
        self._symbols = weights.place(weights.read("embedding/Gather:0", SYMBOLS, hidden))
        self._layers = [
            (
                (weights / f"cnn.{index}/cnn.{index}.0").conv(hidden, hidden, 5),
                (weights / f"cnn.{index}/cnn.{index}.1").layer_norm(hidden, 1e-5),
            )
            for index in range(3)
        ]
        self._lstm = BiLstm(weights / "lstm", hidden, hidden)

    def __call__(self, tokens: Tensor, layout: Layout) -> Packed:
        x = Packed(self._symbols[tokens], layout)
        for filter, norm in self._layers:
            x = x.like(F.leaky_relu(norm(conv(x, filter)).values, 0.2))
        return self._lstm(x)


class Planner:
    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        self.albert = Albert(weights / "encoder", sizes)
        self.durations = DurationPredictor(weights / "encoder/predictor", sizes.hidden)
        self.text = TextEncoder(weights / "encoder/text_encoder", sizes.hidden)

    def __call__(
        self, starts: Tensor, lengths: Tensor, tokens: Tensor, styles: Tensor, speeds: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each token's frames [rows], and features [rows, 2 * hidden]: of the prosody, then the sound."""
        layout = Layout(starts, lengths, len(tokens))
        prosody, frames = self.durations(self.albert(tokens, layout), styles[:, STYLE:])
        frames = (frames / speeds[layout.owners]).round().clamp(min=1).int()
        return frames, torch.cat([prosody.values, self.text(tokens, layout).values], 1)
