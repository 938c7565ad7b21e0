"""A stand-in for timing where the weights cannot be had. It does all the work and recognises nothing."""

import math
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from torch import Tensor

from antiphon.audio import LISTEN_RATE
from antiphon.models.stt.moonshine.checkpoint import Checkpoint, Config, EncoderConfig, Rope
from antiphon.models.stt.moonshine.sizing import FRAME

Numbers = TypeVar("Numbers", Tensor, NDArray[Any])

TOKENS_PER_SECOND = 4  # brisk English with punctuation
REVISED = 2  # tokens at the end of each partial that the next one replaces

SMALL = Config(
    hidden_size=512,
    intermediate_size=2048,
    num_hidden_layers=10,
    num_attention_heads=8,
    head_dim=64,
    encoder_config=EncoderConfig(
        hidden_size=620,
        intermediate_size=2480,
        num_hidden_layers=10,
        num_attention_heads=8,
        head_dim=64,
        sliding_windows=[(16, 4)] * 2 + [(16, 0)] * 6 + [(16, 4)] * 2,
    ),
    rope_parameters=Rope(rope_theta=10_000.0, partial_rotary_factor=0.5),
    vocab_size=32_768,
    max_position_embeddings=4096,
    bos_token_id=1,
    eos_token_id=2,
)


def checkpoint(config: Config = SMALL) -> Checkpoint:
    generator = torch.Generator().manual_seed(0)
    tensors = {
        name: torch.empty(shape).normal_(0, math.prod(shape[1:]) ** -0.5, generator=generator)
        for name, shape in config.shapes().items()
    }
    return Checkpoint(config, tensors, Tokenizer(WordLevel({f"w{i}": i for i in range(config.vocab_size)})))


def choose(logits: Tensor, positions: Tensor, frames: Tensor) -> Tensor:
    """Random weights would loop until the cap, so follow a script that grows with the audio."""
    logits.argmax(-1)  # for its cost
    return following(positions, frames)


def following(positions: Numbers, frames: Numbers) -> Numbers:
    """The script's token after each position, once that many frames have been heard."""
    length = frames * (FRAME * TOKENS_PER_SECOND) // LISTEN_RATE
    words = 100 + positions + (positions >= length - REVISED) * frames
    return (positions < length) * words + (positions >= length) * SMALL.eos_token_id
