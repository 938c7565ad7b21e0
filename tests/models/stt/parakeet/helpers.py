import dataclasses

import numpy as np
import torch
from msgspec.structs import replace

from antiphon import audio
from antiphon.models import catalog, checks
from antiphon.models.common.packing import Buckets
from antiphon.models.stt.parakeet import checkpoint, network, random_weights
from tests import support

SPEC = catalog.find("stt", "parakeet")
FLOAT32 = dataclasses.replace(network.CPU, int8=False)
# What a GPU runs: the whole encoder in one step, padded to a bucket, with a fixed number of decoding steps.
AS_ON_A_GPU = dataclasses.replace(network.GPU, device="cpu")
SMALL_BUCKETS = Buckets(512, 32, (64, 128, 256, 512), rows_per_slot=16)

_SIZES = random_weights.TDT_600M
TOY = replace(
    _SIZES,
    encoder_config=replace(
        _SIZES.encoder_config,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=2,
        subsampling_conv_channels=8,
    ),
    decoder_hidden_size=40,
    vocab_size=51,
)


def toy_checkpoint():
    """Unlike the weights for timing, it takes blanks and every duration."""
    source = random_weights.checkpoint(TOY)
    head = source.tensors["joint.head.weight"]
    bias = torch.zeros(len(head))
    bias[TOY.vocab_size - 1 : TOY.vocab_size + 1] = torch.tensor([0.7, -0.5])  # the blank, and no duration
    changed = {"joint.head.bias": bias, "joint.head.weight": head - head.mean(1, keepdim=True)}
    # Stronger inputs, so that the audio and the tokens so far both decide the next token.
    for name in (
        "decoder.embedding.weight",
        "decoder.decoder_projector.weight",
        "encoder.subsampling.linear.weight",
    ):
        changed[name] = 8 * source.tensors[name]
    return dataclasses.replace(source, tensors=source.tensors | changed)


def real_checkpoint():
    return checkpoint.read(support.host().files(SPEC))


def sentence():
    return np.concatenate(list(audio.decode(checks.CLIP)))


def noise(samples, seed=0):
    random = np.random.default_rng(seed)
    return audio.to_pcm(random.normal(0, 0.1, samples) * np.sin(np.arange(samples) / (500 + seed)) ** 2)


def recognise(model, *clips, latin_only=False):
    """Each clip's tokens and their rows, from one batch."""
    results = support.run_together([model.recognise(clip, latin_only) for clip in clips])
    return [[(token.id, token.row) for token in tokens] for _, tokens in results]
