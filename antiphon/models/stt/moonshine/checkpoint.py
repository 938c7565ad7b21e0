"""Reads a checkpoint as transformers saves it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from antiphon.errors import Unavailable

Content = TypeVar("Content")

HOP = 80  # samples in one input of the front end: 5 ms
HOPS_PER_FRAME = 4  # two convolutions of stride 2
TAPS = 5  # of each convolution


class Stack(Struct, kw_only=True):
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    head_dim: int


class EncoderConfig(Stack, kw_only=True):
    sliding_windows: list[tuple[int, int]]
    hidden_act: Literal["gelu"] = "gelu"

    @property
    def windows(self) -> list[tuple[int, int]]:
        """How many frames each layer sees behind and ahead of its own.

        The makers' English checkpoints give these counts, such as (16, 4) and (16, 0). Their later ones
        give bounds one greater, as transformers reads all of them, so a zero tells the two apart.
        """
        excess = int(all(ahead > 0 for _, ahead in self.sliding_windows))
        return [(behind - excess, ahead - excess) for behind, ahead in self.sliding_windows]

    @property
    def lookahead(self) -> int:
        return sum(ahead for _, ahead in self.windows)


class Rope(Struct):
    rope_theta: float
    partial_rotary_factor: float = 1.0
    rope_type: Literal["default"] = "default"


class Config(Stack, kw_only=True):
    """The decoder's sizes are at the top level."""

    encoder_config: EncoderConfig
    rope_parameters: Rope
    vocab_size: int
    max_position_embeddings: int
    bos_token_id: int
    eos_token_id: int
    hidden_act: Literal["silu"] = "silu"

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every tensor of the checkpoint."""
        heard, said = self.encoder_config.hidden_size, self.hidden_size
        shapes: dict[str, tuple[int, ...]] = {
            "encoder.embedder.comp.log_k": (),
            "encoder.embedder.linear.weight": (heard, HOP),
            "encoder.embedder.conv1.weight": (2 * heard, heard, TAPS),
            "encoder.embedder.conv1.bias": (2 * heard,),
            "encoder.embedder.conv2.weight": (heard, 2 * heard, TAPS),
            "encoder.embedder.conv2.bias": (heard,),
            "encoder.final_norm.gamma": (heard,),
            "decoder.pos_emb.weight": (self.max_position_embeddings, heard),
            "decoder.embed_tokens.weight": (self.vocab_size, said),
            "decoder.norm.weight": (said,),
            "proj_out.weight": (self.vocab_size, said),
        }
        if heard != said:
            shapes["decoder.proj.weight"] = (said, heard)
        norms = ("input_layernorm", "post_attention_layernorm", "final_layernorm")
        for name, stack, gains, attentions, gates in (
            ("encoder", self.encoder_config, [f"{norm}.gamma" for norm in norms[:2]], ["self_attn"], 1),
            ("decoder", self, [f"{norm}.weight" for norm in norms], ["self_attn", "encoder_attn"], 2),
        ):
            width, inner = stack.hidden_size, stack.intermediate_size
            attended = stack.num_attention_heads * stack.head_dim
            layer: dict[str, tuple[int, ...]] = {
                **dict.fromkeys(gains, (width,)),
                **{f"{kind}.{part}_proj.weight": (attended, width) for kind in attentions for part in "qkv"},
                **{f"{kind}.o_proj.weight": (width, attended) for kind in attentions},
                "mlp.fc1.weight": (gates * inner, width),
                "mlp.fc1.bias": (gates * inner,),
                "mlp.fc2.weight": (width, inner),
                "mlp.fc2.bias": (width,),
            }
            for index in range(stack.num_hidden_layers):
                shapes |= {f"{name}.layers.{index}.{part}": shape for part, shape in layer.items()}
        return shapes


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    tensors: dict[str, Tensor]
    tokenizer: Tokenizer


def read(files: dict[str, Path]) -> Checkpoint:
    def parse(name: str, reader: Callable[[Path], Content]) -> Content:
        try:
            return reader(files[name])
        except Exception as error:  # tokenizers raises nothing narrower
            raise Unavailable(f"{files[name]} is not part of a streaming Moonshine: {error}") from error

    config = parse("config.json", lambda path: msgspec.json.decode(path.read_bytes(), type=Config))
    return Checkpoint(
        config,
        parse("model.safetensors", lambda path: _tensors(path, config)),
        parse("tokenizer.json", lambda path: Tokenizer.from_file(str(path))),
    )


def _tensors(path: Path, config: Config) -> dict[str, Tensor]:
    tensors = {name.removeprefix("model."): tensor for name, tensor in load_file(path).items()}
    found, expected = {name: tuple(tensor.shape) for name, tensor in tensors.items()}, config.shapes()
    for name in expected | found:
        if found.get(name) != expected.get(name):
            shape, implied = found.get(name, "missing"), expected.get(name, "none")
            raise ValueError(f"{name} is {shape}, and config.json implies {implied}")
    return tensors
