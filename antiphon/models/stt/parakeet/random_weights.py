"""Random weights of the real shapes, for timing where the real ones cannot be had."""

import functools
import math

import torch
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from torch import Tensor

from antiphon.models.stt.parakeet.checkpoint import Checkpoint, Config, EncoderConfig

ROWS_PER_TOKEN = 2  # 6.25 tokens a second, which is fast speech

TDT_600M = Config(
    encoder_config=EncoderConfig(
        hidden_size=1024,
        intermediate_size=4096,
        num_hidden_layers=24,
        num_attention_heads=8,
        num_mel_bins=128,
        conv_kernel_size=9,
        subsampling_conv_channels=256,
    ),
    decoder_hidden_size=640,
    vocab_size=8193,
    max_symbols_per_step=10,
)


def checkpoint(config: Config = TDT_600M) -> Checkpoint:
    generator = torch.Generator().manual_seed(0)

    @functools.cache  # layers share their draws, which saves seconds; each gets its own copy on the device
    def draw(shape: tuple[int, ...], positive: bool) -> Tensor:
        if len(shape) == 1:
            return torch.empty(shape).normal_(float(positive), 0.1, generator=generator)
        return torch.empty(shape).normal_(0, math.prod(shape[1:]) ** -0.5, generator=generator)

    tensors = {name: draw(shape, name.endswith(("weight", "var"))) for name, shape in config.shapes().items()}
    # Never the blank, and always the same duration, so that the output has a realistic length.
    blank = config.vocab_size - 1
    tensors["joint.head.bias"][blank] = -100
    tensors["joint.head.bias"][blank + 1 + ROWS_PER_TOKEN] = 100
    pieces = {f"{'▁' * (index % 2)}w{index}": index for index in range(config.vocab_size)}
    return Checkpoint(config, tensors, Tokenizer(WordLevel(pieces)))
