"""Reads Pocket's and Phonon's files into one form."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from antiphon.models.common.files import reading
from antiphon.models.tts.pocket import config as sizes
from antiphon.models.tts.pocket import variants
from antiphon.models.tts.pocket.config import CONDITIONERS, Config, Shapes
from antiphon.models.tts.pocket.variants import Variant

# Phonon is published under the names that it was trained with. These are Pocket's for them, in order.
PHONON_NAMES = {
    f"{CONDITIONERS}.speaker_wavs.output_proj.weight": "flow_lm.speaker_proj_weight",
    f"{CONDITIONERS}.transcript_in_segment.": "flow_lm.conditioner.",
    "flow_lm.backbone.": "flow_lm.transformer.",
    "flow_lm.flow.": "flow_lm.flow_net.",
    "mimi.model.": "mimi.",
}
# Parts of the names of tensors that serve training, guidance or voice cloning.
_UNUSED = ("mimi.encoder", "mimi.downsample.", "mimi.quantizer.", "speaker_mimi", ".w_s_t", ".learnt_padding")


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    variant: Variant
    tensors: dict[str, Tensor]
    tokenizer: Tokenizer
    # Pocket's are keys and values [layers, positions, 2, heads, head size]. Phonon's are the latents
    # [positions, width] of a recording, from which those are made.
    voices: dict[str, Tensor]


def read_pocket(weights: Path, tokenizer: Path, voices: dict[str, Path]) -> Checkpoint:
    config = sizes.POCKET
    with reading(weights):
        unused = (*_UNUSED, "bos_before_voice", "speaker_proj_weight")
        tensors = _checked(load_file(weights), config.shapes(), {}, unused)
    states = _read_voices(voices, config, _attention_state)
    return Checkpoint(config, variants.POCKET, tensors, _read_tokenizer(tokenizer, config), states)


def read_phonon(settings: Path, weights: Path, tokenizer: Path, voices: dict[str, Path]) -> Checkpoint:
    with reading(settings):
        config = msgspec.json.decode(settings.read_bytes(), type=Config)
    with reading(weights):
        required, optional = config.phonon_shapes()
        renamed = {_pocket_name(name): tensor for name, tensor in load_file(weights).items()}
        tensors = _checked(renamed, config.shapes() | required, optional, _UNUSED)
    latents = _read_voices(voices, config, _latents)
    return Checkpoint(config, variants.PHONON, tensors, _read_tokenizer(tokenizer, config), latents)


def _pocket_name(name: str) -> str:
    for theirs, ours in PHONON_NAMES.items():
        name = name.replace(theirs, ours)
    return name


def _checked(
    tensors: dict[str, Tensor], required: Shapes, optional: Shapes, unused: tuple[str, ...]
) -> dict[str, Tensor]:
    """A tensor that we would not use is a fault too: the model would speak, but not as it should."""
    expected = required | {name: shape for name, shape in optional.items() if name in tensors}
    for name in expected | tensors:
        found = tuple(tensors[name].shape) if name in tensors else "missing"
        if name in expected and found != expected[name]:
            raise ValueError(f"{name} is {found}, not {expected[name]}")
        if name not in expected and not any(part in name for part in unused):
            raise ValueError(f"{name} has no place in this model")
    return {name: tensors[name] for name in expected}


def _read_tokenizer(path: Path, config: Config) -> Tokenizer:
    with reading(path):
        tokenizer = Tokenizer.from_file(str(path))
        if tokenizer.get_vocab_size() > config.flow_lm.n_bins + 1:
            raise ValueError(f"it has {tokenizer.get_vocab_size()} tokens, not {config.flow_lm.n_bins}")
        return tokenizer


def _read_voices(
    paths: dict[str, Path], config: Config, read: Callable[[dict[str, Tensor], Config], Tensor]
) -> dict[str, Tensor]:
    voices = {}
    for name, path in paths.items():
        with reading(path):
            voices[name] = read(load_file(path), config)
            if not voices[name].numel() or not voices[name].isfinite().all():
                raise ValueError("its voice is empty or not a number")
    return voices


def _attention_state(tensors: dict[str, Tensor], config: Config) -> Tensor:
    flow, layers = config.flow_lm, []
    for index in range(flow.num_layers):
        name = f"transformer.layers.{index}.self_attn"
        marks = tensors.get(f"{name}/current_end")  # an older way to store the length
        length = int(tensors[f"{name}/offset"]) if marks is None else len(marks)
        layers.append(tensors[f"{name}/cache"][:, 0, :length].transpose(0, 1))
    state = torch.stack(layers)
    if state.shape[1:] != (length, 2, flow.num_heads, flow.d_model // flow.num_heads):
        raise ValueError(f"its keys and values are {tuple(state.shape)}")
    return state


def _latents(tensors: dict[str, Tensor], config: Config) -> Tensor:
    latents = tensors["speaker_wavs"].squeeze(0)
    if latents.shape[:-1] != (config.voice_width,):
        raise ValueError(f"speaker_wavs is {tuple(latents.shape)}, not {config.voice_width} wide")
    return latents.T
