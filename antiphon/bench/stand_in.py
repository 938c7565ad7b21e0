"""Moonshine and Kokoro with a wait in place of the GPU, to time all that the host does around one.

Batches are packed, padded and unpacked as on CUDA. Only what a graph would compute is made up.
"""

import dataclasses
import time
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray

from antiphon.audio import SPEAK_RATE
from antiphon.bench.reports.report import STAND_IN_MS
from antiphon.engine.interfaces import Models
from antiphon.models import catalog
from antiphon.models.common import cpu
from antiphon.models.common.graphs import Arrays, Function, Graphs
from antiphon.models.common.weights import Weights
from antiphon.models.host import Host
from antiphon.models.stt.moonshine import scripted
from antiphon.models.stt.moonshine.decoder import STEPS, Decoder
from antiphon.models.stt.moonshine.encoder import Encoder
from antiphon.models.stt.moonshine.recogniser import Moonshine
from antiphon.models.stt.moonshine.sizing import BUCKETS, Sizing
from antiphon.models.tts import kokoro
from antiphon.models.tts.kokoro.layers import FRAME_SAMPLES, Sizes
from antiphon.models.tts.kokoro.planner import Planner
from antiphon.models.tts.kokoro.synthesiser import GPU_BUCKETS, USUAL_FRAMES_PER_TOKEN, Kokoro
from antiphon.models.tts.kokoro.vocoder import Vocoder
from antiphon.models.turn.vad.gpu import Scorer, TorchNetwork
from antiphon.models.turn.vad.silero import Silero, read_weights

STT, TTS = "moonshine/small-streaming-en", "kokoro/82m-v1.0"

_TONE = (3000 * np.sin(np.arange(SPEAK_RATE) * 2 * np.pi * 200 / SPEAK_RATE)).astype(np.int16)
_AUDIO = np.resize(_TONE, GPU_BUCKETS[1].max_rows * FRAME_SAMPLES)
_FEATURES = np.zeros((GPU_BUCKETS[0].max_rows, 2 * Sizes().hidden), np.float16)


def _decode(tokens: NDArray[Any], tiles: NDArray[Any], bounds: NDArray[Any], *tables: object) -> Arrays:
    owners, starts, counts = np.hsplit(tiles, 3)
    frames, columns = bounds[:, :1], np.arange(tokens.shape[1] - 1)
    wrong = (columns < counts) & (scripted.following(starts + columns, frames[owners[:, 0]]) != tokens[:, 1:])
    first = np.full_like(frames, 2**30)
    np.minimum.at(first, owners[:, 0], np.where(wrong, starts + columns, 2**30).min(1, keepdims=True))
    return (np.hstack([first + 1, scripted.following(first + np.arange(STEPS + 1), frames)]),)


def _plan(starts: object, lengths: object, tokens: NDArray[Any], *voices: object) -> Arrays:
    return np.full(len(tokens), USUAL_FRAMES_PER_TOKEN, np.int32), _FEATURES[: len(tokens)]


def _vocode(starts: object, lengths: object, token_of_frame: NDArray[Any], *features: object) -> Arrays:
    return (_AUDIO[: len(token_of_frame) * FRAME_SAMPLES],)


def _score(windows: NDArray[Any], rows: NDArray[Any], lengths: object, memory: NDArray[Any]) -> Arrays:
    return (np.abs(windows[:, ::64]) > 32).any(1).astype(np.float32)[rows], memory


_OUTPUTS: dict[type, Callable[..., Arrays]] = {
    Scorer: _score,
    Encoder: lambda *arrays: (),
    Decoder: _decode,
    Planner: _plan,
    Vocoder: _vocode,
}


class _Waits(Graphs):
    overlaps = True
    _free_at = 0.0

    def capture(self, function: Function, *arrays: NDArray[Any], **keywords: Hashable) -> None:
        pass

    def launch(self, function: Function, *arrays: NDArray[Any], **keywords: Hashable) -> Callable[[], Arrays]:
        outputs = _OUTPUTS[type(function)](*(array.copy() for array in arrays))  # as if to pinned memory
        self._free_at = done_at = max(self._free_at, time.monotonic()) + STAND_IN_MS / 1000

        def collect() -> Arrays:
            time.sleep(max(done_at - time.monotonic(), 0))
            return outputs

        return collect


def recogniser(host: Host) -> Moonshine:
    # The host's work does not depend on the widths, and the real ones' state would not fit in its memory.
    narrow = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1, "head_dim": 32}
    encoder = replace(scripted.SMALL.encoder_config, **narrow)
    config = replace(scripted.SMALL, encoder_config=encoder, **narrow)
    sizing = dataclasses.replace(Sizing.for_host(config, host), buckets=BUCKETS)
    return Moonshine(scripted.checkpoint(config), sizing, graphs=_Waits)


def detector() -> Silero:
    cpu.tune_process()  # as after loading any model
    return Silero(TorchNetwork(read_weights(), "cpu", _Waits), on_gpu=True)


def load(host: Host) -> Models:
    inputs = kokoro.seeded_inputs(catalog.VOICE_MODELS[TTS])
    voice = Kokoro(
        Weights(kokoro.SEEDED_WEIGHTS, "cpu", torch.float16), Sizes(), *inputs, GPU_BUCKETS, graphs=_Waits
    )
    return Models(stt={STT: recogniser(host)}, tts={TTS: voice}, vad=detector())
