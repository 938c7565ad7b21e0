"""Checkpoints that transformers saves, and what transformers makes of them."""

import copy
import math
import re

import numpy as np
import torch
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from antiphon import audio
from antiphon.engine.transcripts import DEFAULT_OPTIONS
from antiphon.models.stt.moonshine import checkpoint
from antiphon.models.stt.moonshine.recogniser import Moonshine
from antiphon.models.stt.moonshine.sizing import Sizing
from tests.support import run_together

FILES = ("config.json", "tokenizer.json", "model.safetensors")


def configure(*, heard, said, heads, head_dim, windows, layers, vocabulary):
    from transformers import MoonshineStreamingConfig

    def stack(width, depth):
        sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": depth}
        return sizes | {"num_attention_heads": heads, "num_key_value_heads": heads, "head_dim": head_dim}

    return MoonshineStreamingConfig(
        encoder_config=stack(heard, len(windows)) | {"sliding_windows": windows},
        vocab_size=vocabulary,
        decoder_start_token_id=1,
        rope_parameters={"rope_type": "default", "rope_theta": 10_000.0, "partial_rotary_factor": 0.5},
        **stack(said, layers),
    )


def toy_config():
    """Widths that need padding, and a vocabulary so small that random weights reach the end token."""
    windows = [[17, 5], [17, 1], [9, 3]]
    return configure(heard=20, said=16, heads=2, head_dim=8, windows=windows, layers=2, vocabulary=13)


def real_config():
    windows = [[17, 5]] * 2 + [[17, 1]] * 6 + [[17, 5]] * 2
    return configure(heard=620, said=512, heads=8, head_dim=64, windows=windows, layers=10, vocabulary=32_768)


def save_seeded(config, folder):
    """Weights large enough for the tokens to depend on the audio, with no gain or bias left neutral."""
    from transformers import MoonshineStreamingForConditionalGeneration
    from transformers.initialization import no_init_weights

    with no_init_weights():
        model = MoonshineStreamingForConditionalGeneration(config).eval().requires_grad_(False)
    generator = torch.Generator().manual_seed(33)
    for name, tensor in model.named_parameters():
        if tensor.ndim < 2:
            tensor.normal_(1 if name.endswith("norm.weight") else 0, 0.1, generator=generator)
        else:
            gain = 6 if re.search(r"decoder.*(embed_tokens|pos_emb|q_proj)", name) else 1
            tensor.normal_(0, gain / math.sqrt(tensor[0].numel()), generator=generator)
    model.save_pretrained(folder)
    Tokenizer(WordLevel({str(i): i for i in range(config.vocab_size)})).save(str(folder / "tokenizer.json"))
    return model


def load(folder, *, device="cpu", dtype=torch.float32, segments=8, pages=256, **sizing):
    """With its state poisoned, so that reading what was never written shows."""
    model = Moonshine(
        checkpoint.read({name: folder / name for name in FILES}),
        Sizing(device, dtype, segments, pages, **sizing),
    )
    encoder = model.encoder
    for state in (encoder._cache.rows, encoder._rings.rows, *(layer.held_back for layer in encoder._layers)):
        state.fill_(math.nan)
    if device == "cuda":
        torch.cuda.synchronize()
    return model


def noise(samples, seed=0):
    return audio.to_pcm(np.random.default_rng(seed).normal(0, 0.1, samples))


def inputs(samples):
    from transformers import Wav2Vec2FeatureExtractor

    extract = Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True)
    return extract(samples, sampling_rate=16_000, padding=True, pad_to_multiple_of=80, return_tensors="pt")


@torch.no_grad()
def their_frames(model, samples):
    return model.model.encoder(**inputs(audio.to_samples(samples))).last_hidden_state[0]


def their_tokens(model, samples):
    settings = copy.copy(model.generation_config)
    settings.max_new_tokens = math.ceil(len(samples) / 16_000 * 6.5)
    tokens = model.generate(**inputs(audio.to_samples(samples)), generation_config=settings)[0].tolist()
    return tokens[:-1] if tokens[-1] == model.config.eos_token_id else tokens


def hear(model, samples, cuts=(), delay=0):
    """Work that takes a partial at each of `cuts`, then the final. Returns each call's tokens."""
    for _ in range(delay):  # so that callers join a batch at different points
        yield from hear(model, samples[:400])
    segment, heard = model.open(DEFAULT_OPTIONS), []
    try:
        for cut in [*sorted(cuts), None]:
            yield from segment.transcribe(samples[:cut], final=cut is None)
            heard.append(segment.tokens)
    finally:
        segment.close()
    return heard


def finish(*works):
    return [result for _, result in run_together(works)]


def our_frames(model, samples, cuts=()):
    """Every frame that the encoder hands to the decoder, in the order given."""
    frames, append = [], model.encoder.append

    def watch(encoded, tables, numbers, real):
        frames.append(encoded[real.flatten(), : model.config.encoder_config.hidden_size])
        append(encoded, tables, numbers, real)

    model.encoder.append = watch
    try:
        finish(hear(model, samples, cuts))
    finally:
        del model.encoder.append
    return torch.cat(frames)
