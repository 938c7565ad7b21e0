"""The makers' own runtimes for Pocket, Phonon and Kitten, on the same weights as ours."""

import dataclasses
import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors.torch import save_file
from torch import Tensor

from antiphon.engine.interfaces import Samples
from antiphon.models.catalog import Voice
from antiphon.models.host import Host
from antiphon.models.tts import pocket
from antiphon.models.tts.pocket import scripted
from antiphon.models.tts.pocket.checkpoint import PHONON_NAMES, Checkpoint

_NEVER = 1e30  # a threshold for the end signal that JSON can hold


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def pocket_runtime(tokenizer: Path, eos_threshold: float | None = None) -> Any:
    """Their English model, with its weights not yet loaded."""
    with _threads(1):  # as importing it sets
        from pocket_tts import TTSModel
        from pocket_tts.utils.config import CONFIGS_DIR, load_config

    logging.getLogger("pocket_tts").setLevel(logging.ERROR)  # seeded weights never signal an end
    config = load_config(CONFIGS_DIR / "english.yaml")
    config.weights_path, config.flow_lm.lookup_table.tokenizer_path = None, str(tokenizer)
    threshold = config.default_eos_threshold if eos_threshold is None else eos_threshold
    return TTSModel._from_pydantic_config_with_weights(config, config.default_temperature, 1, None, threshold)


class PocketTts:
    package = "pocket-tts"

    def __init__(self, source: Checkpoint, voice: str, device: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source.tokenizer.save(str(tokenizer := Path(folder, "tokenizer.json")))
            self._model = pocket_runtime(tokenizer, source.config.eos_threshold)
        self._model.load_state_dict(source.tensors, strict=False)  # all but what clones voices
        self._model.to(device)
        self._model._GEN_SECONDS_PADDING = source.variant.slack_seconds
        self.name = "pocket-tts, int8" if device == "cpu" else "pocket-tts"
        if device == "cpu":
            from pocket_tts.quantization import RECOMMENDED_CONFIG, apply_dynamic_int8

            apply_dynamic_int8(self._model.flow_lm, RECOMMENDED_CONFIG)
        self._state = {
            f"transformer.layers.{index}.self_attn": {
                "cache": held.transpose(0, 1)[:, None].to(device, torch.float32),
                "offset": torch.tensor([len(held)], device=device),
            }
            for index, held in enumerate(source.voices[voice])
        }

    def stream(self, text: str) -> Iterator[Samples]:
        with _threads(1):  # it runs its two networks side by side, on a thread each
            for chunk in self._model.generate_audio_stream(self._state, text):
                yield chunk.cpu().numpy()


def save_phonon(source: Checkpoint, folder: Path) -> None:
    """Write the files of Phonon's repository, and the voices under voices/."""
    config = msgspec.to_builtins(source.config)
    config["eos_threshold"] = min(source.config.eos_threshold, _NEVER)
    # What ptts asks for, though every Phonon has the same.
    config["mimi"] |= {
        **dict.fromkeys(("quantizer_output_dimension", "transformer_d_model"), source.config.mimi.dimension),
        **{"channels": 1, "n_residual_layers": 1, "dilation_base": 2, "transformer_layer_scale": 0.01},
        "quantizer_dimension": source.config.flow_lm.ldim,
    }
    if config["speaker_mimi"]:
        width = {"dimension": source.config.voice_width}
        config["speaker_mimi"] = {"prefix": "speaker_mimi", "mimi": config["mimi"] | width}
    (folder / "voices").mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    source.tokenizer.save(str(folder / "tokenizer.json"))
    tensors: dict[str, Tensor] = {}
    for name, tensor in source.tensors.items():
        for theirs, ours in PHONON_NAMES.items():
            name = name.replace(ours, theirs)
        tensors[name] = tensor
    save_file(tensors, folder / "model.safetensors")
    for voice, latents in source.voices.items():
        save_file({"speaker_wavs": latents.T[None].contiguous()}, folder / f"voices/{voice}.safetensors")


class Ptts:
    """Its wheels run on the CPU only, and it has no setting that equals a speed."""

    name, package = "ptts, 8-bit, on the CPU", "ptts"

    def __init__(self, source: Checkpoint, voice: str) -> None:
        import ptts

        with tempfile.TemporaryDirectory() as folder:
            save_phonon(dataclasses.replace(source, voices={voice: source.voices[voice]}), Path(folder))
            self._model = ptts.TTS(folder, lang="en", voice=voice, quant="q8")

    def stream(self, text: str) -> Iterator[Samples]:
        with self._model.stream(text) as chunks:
            yield from chunks


class KittenTts:
    name, package = "KittenTTS", "kittenml"

    def __init__(self, voice: Voice, host: Host) -> None:
        import onnxruntime
        from kittenml.kittentts_legacy.onnx_model import KittenTTS_1_Onnx

        spec, self._voice = voice.spec, voice
        config = json.loads(host.file(*spec.source("config.json")).read_bytes())
        on_gpu = host.device == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        self.model = KittenTTS_1_Onnx(
            *(str(host.file(*spec.source(config[key]))) for key in ("model_file", "voices")),
            config.get("speed_priors", {}),
            config.get("voice_aliases", {}),
            "cuda" if on_gpu else "cpu",
        )

    def stream(self, text: str) -> Iterator[Samples]:
        for chunk in self.model.generate_stream(text, self._voice.name, self._voice.speed):
            yield chunk.ravel()


def open_peer(voice: Voice, host: Host, seeded: bool) -> PocketTts | Ptts | KittenTts:
    spec = voice.spec
    if spec.provider == "kitten":
        return KittenTts(voice, host)
    source = scripted.checkpoint(spec.provider, spec.voices) if seeded else pocket.read(spec, host)
    return (
        PocketTts(source, voice.name, host.device) if spec.provider == "pocket" else Ptts(source, voice.name)
    )
