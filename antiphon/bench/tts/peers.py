"""The runtimes that `bench tts` times beside Antiphon, each used as its makers use it."""

import functools
import importlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnxruntime
import soxr
import torch

from antiphon.audio import SPEAK_RATE
from antiphon.bench.tts.silence import with_silence
from antiphon.engine.interfaces import Pcm, Samples
from antiphon.engine.streams.trimming import Trimmer
from antiphon.errors import Unavailable
from antiphon.models.catalog import Voice
from antiphon.models.host import Host
from antiphon.models.text import Script
from antiphon.models.tts import kokoro
from antiphon.models.tts.kokoro.spectra import EXPORT_GAIN

_KOKORO_REPO = "hexgrad/Kokoro-82M"
_KOKORO_CONFIG = {
    **{"n_token": 178, "hidden_dim": 512, "style_dim": 128, "n_layer": 3, "max_dur": 50, "dropout": 0.2},
    **{"n_mels": 80, "text_encoder_kernel_size": 5},
    "plbert": {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 2048},
    "istftnet": {
        **{"upsample_rates": [10, 6], "upsample_kernel_sizes": [20, 12], "upsample_initial_channel": 512},
        **{"resblock_kernel_sizes": [3, 7, 11], "resblock_dilation_sizes": [[1, 3, 5]] * 3},
        **{"gen_istft_n_fft": 20, "gen_istft_hop_size": 5},
    },
}


class Peer(Protocol):
    name: str
    package: str  # whose version the report records

    def stream(self, text: str) -> Iterator[Samples]:
        """One sentence, untrimmed, at SPEAK_RATE, as it is made."""


def open_peer(voice: Voice, host: Host, seeded: bool) -> Peer:
    """Raises Unavailable, or ImportError, if its files or its package cannot be had."""
    if voice.spec.provider == "kokoro":
        return (
            KokoroPackage(voice, host, seeded)
            if seeded or host.device == "cuda"
            else KokoroGraph(voice, host)
        )
    if voice.spec.provider == "piper":
        if seeded:
            raise Unavailable("Piper's runtime needs the real graph")
        return PiperGraph(voice, host)
    return importlib.import_module("antiphon.bench.tts.makers").open_peer(voice, host, seeded)


@functools.cache
def phonemise(voice: Voice, text: str) -> list[str]:
    """A sentence in as few pieces as the model allows. Kept, so that throughput can leave this step out."""
    script = Script(voice, live=False)
    return [piece.phonemes for piece in (*script.feed(text), *script.finish())]


def spoken_samples(clips: Iterable[Pcm]) -> int:
    """Without the silence around each clip, by the rule with which the engine trims its own."""
    return sum(len(Trimmer().push(clip)) for clip in clips)


class _Graph:
    package = "onnxruntime"

    def __init__(self, path: Path, device: str) -> None:
        options = onnxruntime.SessionOptions()
        # Its threads still spin during a run, but not on into Antiphon's turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        cuda = device == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        self.name = "ONNX Runtime" if device == "cpu" else f"ONNX Runtime ({'CUDA' if cuda else 'CPU'})"
        providers = ["CUDAExecutionProvider" if cuda else "CPUExecutionProvider"]
        self._session = onnxruntime.InferenceSession(path, options, providers)


class KokoroGraph(_Graph):
    def __init__(self, voice: Voice, host: Host) -> None:
        files = host.files(voice.spec)
        super().__init__(files["onnx/model.onnx"], host.device)
        self._voice, self._vocabulary = voice, kokoro.read_vocabulary(files)
        self._styles = kokoro.read_voices(voice.spec, files)[voice.name]

    def stream(self, text: str) -> Iterator[Samples]:
        for phonemes in phonemise(self._voice, text):
            tokens = [self._vocabulary[symbol] for symbol in phonemes if symbol in self._vocabulary]
            inputs = {
                "input_ids": np.array([[0, *tokens, 0]]),
                "style": self._styles[None, len(tokens) - 1],
                "speed": np.array([self._voice.speed], np.float32),
            }
            yield self._session.run(None, inputs)[0][0] / EXPORT_GAIN


class KokoroPackage:
    name = package = "kokoro"

    def __init__(self, voice: Voice, host: Host, seeded: bool) -> None:
        from kokoro import KModel

        if seeded:
            vocabulary, voices = kokoro.seeded_inputs(voice.spec)
            torch.manual_seed(0)
            with tempfile.NamedTemporaryFile() as no_weights:
                torch.save({}, no_weights.name)
                model: Any = KModel(_KOKORO_REPO, _KOKORO_CONFIG | {"vocab": vocabulary}, no_weights.name)
            model.predictor.duration_proj.linear_layer.bias.data.fill_(kokoro.SEEDED_DURATION_BIAS)
        else:
            voices = kokoro.read_voices(voice.spec, host.files(voice.spec))
            model = KModel(
                _KOKORO_REPO, *(str(host.file(_KOKORO_REPO, f)) for f in ("config.json", "kokoro-v1_0.pth"))
            )
        self._voice, self._model, self._seeded = voice, model.to(host.device).eval(), seeded
        self._styles = torch.from_numpy(voices[voice.name])

    def stream(self, text: str) -> Iterator[Samples]:
        for phonemes in phonemise(self._voice, text):
            piece = self._model(phonemes, self._styles[None, len(phonemes) - 1], self._voice.speed).numpy()
            yield with_silence(piece) if self._seeded else piece


class PiperGraph(_Graph):
    def __init__(self, voice: Voice, host: Host) -> None:
        config, graph = host.files(voice.spec).values()
        super().__init__(graph, host.device)
        self._voice, self._config = voice, json.loads(config.read_bytes())

    def stream(self, text: str) -> Iterator[Samples]:
        ids, scales = self._config["phoneme_id_map"], self._config["inference"]
        for phonemes in phonemise(self._voice, text):
            tokens = [t for s in f"^{phonemes}" if s in ids for t in ids[s] + ids["_"]] + ids["$"]
            inputs = {
                "input": np.array([tokens]),
                "input_lengths": np.array([len(tokens)]),
                "scales": np.array(
                    [scales["noise_scale"], 1 / self._voice.speed, scales["noise_w"]], np.float32
                ),
            }
            yield soxr.resample(
                self._session.run(None, inputs)[0].ravel(), self._config["audio"]["sample_rate"], SPEAK_RATE
            )
