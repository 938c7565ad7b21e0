"""Kokoro 82M over packed batches, with weights read from its ONNX export."""

import importlib.util
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from antiphon.errors import Unavailable
from antiphon.kernels import conv_int8
from antiphon.kernels.conv import bfloat16_is_fast
from antiphon.models.catalog import VoiceModelSpec
from antiphon.models.common.files import reading
from antiphon.models.common.packing import SEEDED_SYMBOLS, Buckets
from antiphon.models.common.unbatched import Unbatched
from antiphon.models.common.weights import Source, Weights, from_onnx, from_seed
from antiphon.models.family import TtsFamily
from antiphon.models.host import Host
from antiphon.models.tts.kokoro.layers import MAX_TOKENS, STYLE, SYMBOLS, Sizes
from antiphon.models.tts.kokoro.synthesiser import CPU_BUCKETS, GPU_BUCKETS, Kokoro

_VOICE_SHAPE = (MAX_TOKENS - 2, 2 * STYLE)
_MAX_STYLE = 100  # far above any value of a real voice

# The generator's residual blocks, with the rows that share a scale: 0.1 s of each rate. In 8 bits the
# decoder and the upsampling would add more error than these do, but in bfloat16 they add almost none.
# The rest stays in float32. Rounding the planner or the prosody would move durations and pitch.
INT8_LAYERS = {r"(noise_res.0|resblocks.[012])/convs": 80, r"(noise_res.1|resblocks.[345])/convs": 480}
BFLOAT16_LAYERS = r"/(encode|decode\.\d|ups\.\d)/"
INT8_BUCKETS: tuple[Buckets, Buckets] = Unbatched(1024), Unbatched(2048)

# Three frames a token, as the real weights give. The pitch is level: its last bit can wrap a phase, which
# random weights would magnify.
SEEDED_DURATION_BIAS = -2.75
SEEDED_WEIGHTS = from_seed(
    {
        r"alpha|LayerNormalization:1": (1, 0.1),
        r"duration_proj.*Add": (SEEDED_DURATION_BIAS, 0.02),
        r"F0_proj/Conv:1": (0, 0),
        r"F0_proj/Conv:2": (157.3, 0),
        r"conv_post/Conv:1": (0, 0.005),
        r"conv_post/Conv:2": (-1, 0.5),
    }
)


def load(spec: VoiceModelSpec, host: Host) -> Kokoro:
    files = host.files(spec)
    vocabulary, voices = read_vocabulary(files), read_voices(spec, files)
    return _warm(from_onnx(files["onnx/model.onnx"], host), vocabulary, voices, host)


def seeded(spec: VoiceModelSpec, host: Host) -> Kokoro:
    """Random weights of the real shapes, for timing where there are no files. It speaks noise."""
    return _warm(SEEDED_WEIGHTS, *seeded_inputs(spec), host)


def seeded_inputs(spec: VoiceModelSpec) -> tuple[dict[str, int], dict[str, NDArray[np.float32]]]:
    """A made-up vocabulary, and random voices."""
    random = np.random.default_rng(0)
    voices = {name: 0.2 * random.standard_normal(_VOICE_SHAPE, np.float32) for name in spec.voices}
    return {symbol: 1 + ord(symbol) % (SYMBOLS - 1) for symbol in SEEDED_SYMBOLS}, voices


def read_vocabulary(files: Mapping[str, Path]) -> dict[str, int]:
    path = files["tokenizer.json"]
    try:
        vocabulary = json.loads(path.read_bytes())["model"]["vocab"]
        # The boundary token is listed as "$", which is no phoneme.
        return {symbol: token for symbol, token in vocabulary.items() if 0 < token < SYMBOLS}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Unavailable(f"{path} is not Kokoro's tokenizer") from error


def read_voices(spec: VoiceModelSpec, files: Mapping[str, Path]) -> dict[str, NDArray[np.float32]]:
    voices = {}
    for name in spec.voices:
        if not (path := files.get(f"voices/{name}.bin")):
            continue  # it is optional
        with reading(path):
            values = _read_voice(path)
        if values.size % (2 * STYLE) or values.size < np.prod(_VOICE_SHAPE) or not _is_style(values):
            raise Unavailable(f"{path} is cut short or is not a Kokoro voice")
        voices[name] = values.reshape(-1, 2 * STYLE)
    return voices


def _read_voice(path: Path) -> NDArray[np.float32]:
    if path.suffix == ".pt":
        return torch.load(path, "cpu", weights_only=True).detach().float().numpy()
    return np.load(path).astype(np.float32) if path.suffix == ".npy" else np.fromfile(path, "<f4")


def _is_style(values: NDArray[np.float32]) -> bool:
    """Any other file of the right length reads as huge numbers, as NaN or as zeros."""
    return bool(0 < np.abs(values).max() < _MAX_STYLE)


def uses_8_bits() -> bool:
    """On this CPU. A GPU host that was given only a bundle has no Numba."""
    return conv_int8.is_fast() and importlib.util.find_spec("numba") is not None


def _warm(
    source: Source, vocabulary: Mapping[str, int], voices: Mapping[str, NDArray[np.float32]], host: Host
) -> Kokoro:
    dtype, buckets = (torch.float16, GPU_BUCKETS) if host.device == "cuda" else (torch.float32, CPU_BUCKETS)
    weights = Weights(source, host.device, dtype)
    if host.device == "cpu" and uses_8_bits():
        bfloat16 = BFLOAT16_LAYERS if bfloat16_is_fast() else None
        weights, buckets = Weights(source, "cpu", dtype, INT8_LAYERS, bfloat16), INT8_BUCKETS
    model = Kokoro(weights, Sizes(), vocabulary, voices, buckets)
    host.report("Warming up Kokoro")
    model.warm_up()
    return model


FAMILY = TtsFamily(load, seeded)
