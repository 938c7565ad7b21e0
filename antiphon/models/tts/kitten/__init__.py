"""Kitten on ONNX Runtime. Its graph takes one piece at a time."""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnxruntime

from antiphon.audio import to_pcm
from antiphon.engine.interfaces import Pcm
from antiphon.engine.scheduling.stages import MAIN_LANE, Stage, Step, blocking
from antiphon.models.catalog import VoiceModelSpec
from antiphon.models.common.files import reading
from antiphon.models.family import TtsFamily
from antiphon.models.host import Host
from antiphon.models.tts.kitten.prompt import Config, VoiceStyle

_CUDA = "CUDAExecutionProvider"
_TAIL = 5000  # samples that KittenTTS drops from the end of every piece


class Kitten:
    def __init__(
        self, name: str, session: onnxruntime.InferenceSession, speakers: dict[str, VoiceStyle], lane: str
    ) -> None:
        self.device = "cuda" if _CUDA in session.get_providers() else "cpu"
        self.speakers, self._session = speakers, session
        self._stage = Stage(name, blocking(self.synthesise), max_rows=1, max_size=1, lane=lane)

    def speak(self, phonemes: str, voice: str, speed: float) -> Generator[Step | Pcm, Any, None]:
        """`phonemes` is normalised text, since the style is chosen by its count of letters."""
        yield (yield Step(self._stage, (phonemes, voice, speed), size=len(phonemes)))

    def synthesise(self, pieces: Sequence[tuple[str, str, float]]) -> list[Pcm]:
        feeds = (self.speakers[voice].inputs(text, speed) for text, voice, speed in pieces)
        return [to_pcm(self._session.run(None, feed)[0].ravel()[:-_TAIL]) for feed in feeds]


def load(spec: VoiceModelSpec, host: Host) -> Kitten:
    with reading(path := host.file(*spec.source("config.json"))):
        config = msgspec.json.decode(path.read_bytes(), type=Config)
    with reading(path := host.file(*spec.source(config.voices))), np.load(path) as styles:
        names = {voice: config.voice_aliases.get(voice, voice) for voice in spec.voices}
        speakers = {
            voice: VoiceStyle(styles[name], config.speed_priors.get(name, 1.0))
            for voice, name in names.items()
        }
    # Beside a GPU it has a lane of its own: a piece cannot be cut into steps, and outlasts a batch there.
    lane = MAIN_LANE if host.device == "cpu" else spec.id
    with reading(path := host.file(*spec.source(config.model_file))):
        model = Kitten(spec.id, _session(path, host.device), speakers, lane)
        model.synthesise([("Hello.", spec.voices[0], 1.0)])
    if model.device != host.device:
        host.report(f"Running {spec.id} on the CPU: ONNX Runtime has no working CUDA provider")
    return model


def _session(graph: Path, device: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Spinning threads would take the cores from the stage that runs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers: list[Any] = ["CPUExecutionProvider"]
    if device == "cuda" and _CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        # By default it would time every algorithm anew for each length of piece.
        providers.insert(0, (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}))
    session = onnxruntime.InferenceSession(graph, options, providers=providers)
    session.disable_fallback()  # else a failed run moves it to the CPU, and `device` would be untrue
    return session


FAMILY = TtsFamily(load)
