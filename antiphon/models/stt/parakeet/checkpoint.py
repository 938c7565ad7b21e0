"""Reads a Parakeet TDT checkpoint as transformers saves it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from antiphon.models.common.files import reading

SUBSAMPLING = 8  # feature frames in one row of the encoder: three convolutions of stride 2
HOP = 160  # samples between feature frames
ROW_SAMPLES = HOP * SUBSAMPLING  # 80 ms


class EncoderConfig(Struct, kw_only=True):
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_mel_bins: int
    conv_kernel_size: int
    subsampling_conv_channels: int
    # Only these are implemented.
    subsampling_factor: Literal[8] = 8
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    convolution_bias: Literal[False] = False
    scale_input: Literal[False] = False


class Config(Struct, kw_only=True):
    encoder_config: EncoderConfig
    decoder_hidden_size: int
    vocab_size: int  # the last token is the blank
    max_symbols_per_step: int  # tokens on one row
    durations: tuple[Literal[0], Literal[1], Literal[2], Literal[3], Literal[4]] = (0, 1, 2, 3, 4)  # rows
    num_decoder_layers: Literal[2] = 2
    hidden_act: Literal["relu"] = "relu"

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every tensor that is used."""
        encoder, joint = self.encoder_config, self.decoder_hidden_size
        width, inner, heads = encoder.hidden_size, encoder.intermediate_size, encoder.num_attention_heads
        channels = encoder.subsampling_conv_channels
        norms = ("feed_forward1", "self_att", "conv", "feed_forward2", "out")
        with_bias: dict[str, tuple[int, ...]] = {
            **{f"encoder.subsampling.layers.{index}": (channels, 1, 3, 3) for index in (0, 2, 5)},
            **{f"encoder.subsampling.layers.{index}": (channels, channels, 1, 1) for index in (3, 6)},
            "encoder.subsampling.linear": (width, channels * encoder.num_mel_bins // SUBSAMPLING),
            "encoder_projector": (joint, width),
            "decoder.decoder_projector": (joint, joint),
            "joint.head": (self.vocab_size + len(self.durations), joint),
        }
        layer: dict[str, tuple[int, ...]] = {
            **{f"norm_{name}.{part}": (width,) for name in norms for part in ("weight", "bias")},
            **{f"conv.norm.{part}": (width,) for part in ("weight", "bias", "running_mean", "running_var")},
            **{f"feed_forward{index}.linear1.weight": (inner, width) for index in (1, 2)},
            **{f"feed_forward{index}.linear2.weight": (width, inner) for index in (1, 2)},
            **{f"self_attn.{part}_proj.weight": (width, width) for part in (*"qkvo", "relative_k")},
            **{f"self_attn.bias_{part}": (heads, width // heads) for part in "uv"},
            "conv.pointwise_conv1.weight": (2 * width, width, 1),
            "conv.depthwise_conv.weight": (width, 1, encoder.conv_kernel_size),
            "conv.pointwise_conv2.weight": (width, width, 1),
        }
        lstm = ("ih_l0", "hh_l0", "ih_l1", "hh_l1")
        return {
            **{f"{name}.weight": shape for name, shape in with_bias.items()},
            **{f"{name}.bias": shape[:1] for name, shape in with_bias.items()},
            **{
                f"encoder.layers.{index}.{name}": shape
                for index in range(encoder.num_hidden_layers)
                for name, shape in layer.items()
            },
            **{f"decoder.lstm.weight_{part}": (4 * joint, joint) for part in lstm},
            **{f"decoder.lstm.bias_{part}": (4 * joint,) for part in lstm},
            "decoder.embedding.weight": (self.vocab_size, joint),
        }


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    tensors: dict[str, Tensor]
    tokenizer: Tokenizer


def read(files: dict[str, Path]) -> Checkpoint:
    with reading(path := files["config.json"]):
        config = msgspec.json.decode(path.read_bytes(), type=Config)
    with reading(path := files["tokenizer.json"]):
        tokenizer = Tokenizer.from_file(str(path))
    with reading(path := files["model.safetensors"]):
        tensors = load_file(path)
        for name, shape in config.shapes().items():
            if tensors[name].shape != shape:
                raise ValueError(f"{name} is {tuple(tensors[name].shape)}, and config.json implies {shape}")
    return Checkpoint(config, tensors, tokenizer)
