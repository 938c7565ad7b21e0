"""The speech models with a wait in place of the GPU, to time all that the host does around one.

Batches are packed, padded and unpacked as on CUDA. Only what a graph would compute is made up.
"""

import dataclasses
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray

from antiphon.audio import SPEAK_RATE
from antiphon.bench import gpu_cost
from antiphon.bench.reports.report import StandIn
from antiphon.bench.target import stand_in_models
from antiphon.bench.tts.silence import Filtered, with_silence
from antiphon.engine.interfaces import Models, Recogniser, Synthesiser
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
from antiphon.models.stt.parakeet import network, random_weights, transducer
from antiphon.models.stt.parakeet.recogniser import Parakeet
from antiphon.models.tts import kokoro
from antiphon.models.tts.kokoro.layers import FRAME_SAMPLES, Sizes
from antiphon.models.tts.kokoro.planner import Planner
from antiphon.models.tts.kokoro.synthesiser import GPU_BUCKETS, USUAL_FRAMES_PER_TOKEN, Kokoro
from antiphon.models.tts.kokoro.vocoder import Vocoder
from antiphon.models.turn.vad.gpu import Scorer, TorchNetwork
from antiphon.models.turn.vad.silero import Silero, read_weights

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


class _Transcripts:
    """Parakeet's results: a token for every few rows of each clip in the batch that was encoded last."""

    def encode(self, starts: NDArray[Any], lengths: NDArray[Any], *clips: object, first: int) -> Arrays:
        self._starts, self._ends, self._steps = starts, starts + lengths, 0
        return ()

    def advance(self, slots: int, graphed: bool) -> Arrays:
        steps = self._steps + np.arange(transducer.STEPS + 1)[:, None]
        rows, self._steps = self._starts + steps * random_weights.ROWS_PER_TOKEN, steps[-1, 0]
        records = np.zeros((transducer.STEPS, slots, 4), np.float32)
        records[..., 0] = np.where(rows < self._ends, steps + 1, -1)[:-1]
        records[..., 1], records[..., 2] = rows[:-1], random_weights.ROWS_PER_TOKEN
        return records, rows[-1] < self._ends


@dataclasses.dataclass
class _Launch:
    stream: object
    done_at: float
    busy_seconds: float


class Timeline:
    """When launches end. Those of one stream take turns, and streams delay each other only while busy."""

    def __init__(self) -> None:
        self._running: list[_Launch] = []

    def add(self, stream: object, cost: gpu_cost.Estimate, now: float) -> _Launch:
        """Its `done_at` moves later when a shorter launch cuts in, as a GPU interleaves their kernels."""
        self._running = [each for each in self._running if each.done_at > now]
        start = max((each.done_at for each in self._running if each.stream is stream), default=now)
        new = _Launch(stream, start + cost.seconds, cost.busy_seconds)
        for other in sorted(self._running, key=lambda each: each.done_at):
            if other.done_at > new.done_at:
                other.done_at += new.busy_seconds
            elif other.done_at > start:
                new.done_at += min(other.busy_seconds, other.done_at - start)
        self._running.append(new)
        return new


def _waits(flat_ms: float | None) -> type[Graphs]:
    """Streams that share one made-up GPU."""
    timeline, transcripts = Timeline(), _Transcripts()
    made_up: dict[type, Callable[..., Arrays]] = {
        Scorer: _score,
        Encoder: lambda *arrays: (),
        Decoder: _decode,
        network.Network: transcripts.encode,
        transducer.Transducer: transcripts.advance,
        Planner: _plan,
        Vocoder: _vocode,
    }

    def cost(function: Function, arrays: Arrays, keywords: dict[str, Hashable]) -> gpu_cost.Estimate:
        if flat_ms is not None:
            return gpu_cost.Estimate(flat_ms / 1000, 0)
        if isinstance(function, Planner | Vocoder):  # their kernels skip a batch's padding
            lengths = arrays[1]
            return gpu_cost.estimate(gpu_cost.name_of(function), int(lengths.sum()), int(lengths.max()))
        return gpu_cost.estimate(gpu_cost.name_of(function), gpu_cost.size_of(arrays, keywords))

    class Waits(Graphs):
        overlaps = True

        def capture(self, function: Function, *arrays: NDArray[Any], **keywords: Hashable) -> None:
            pass

        def launch(
            self, function: Function, *arrays: NDArray[Any], **keywords: Hashable
        ) -> Callable[[], Arrays]:
            pinned = tuple(array.copy() for array in arrays)
            outputs = made_up[type(getattr(function, "__self__", function))](*pinned, **keywords)
            launch = timeline.add(self, cost(function, arrays, keywords), time.monotonic())

            def collect() -> Arrays:
                while (left := launch.done_at - time.monotonic()) > 0:
                    time.sleep(left)
                return outputs

            return collect

    return Waits


def _recogniser(model_id: str, host: Host, graphs: type[Graphs]) -> Recogniser:
    # The host's work does not depend on the widths, and the real ones would not fit in its memory.
    narrow = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1}
    if catalog.MODELS[model_id].provider == "parakeet":
        sizes = random_weights.TDT_600M
        source = random_weights.checkpoint(
            replace(sizes, encoder_config=replace(sizes.encoder_config, **narrow))
        )
        return Parakeet(network.Network(source, dataclasses.replace(network.GPU, device="cpu"), graphs))
    encoder = replace(scripted.SMALL.encoder_config, **narrow, head_dim=32)
    config = replace(scripted.SMALL, encoder_config=encoder, **narrow, head_dim=32)
    sizing = dataclasses.replace(Sizing.for_host(model_id, config, host), buckets=BUCKETS)
    return Moonshine(scripted.checkpoint(config), sizing, graphs=graphs)


def load(host: Host, recognisers: Sequence[str], stand_in: StandIn, speaks: bool = True) -> Models:
    """Silero, the first of the `recognisers` or else Moonshine, and Kokoro if the benchmark `speaks`."""
    (stt, tts), graphs, voices = stand_in_models(recognisers), _waits(stand_in.flat_ms), {}
    if speaks:
        weights = Weights(kokoro.SEEDED_WEIGHTS, "cpu", torch.float16)
        inputs = kokoro.seeded_inputs(catalog.VOICE_MODELS[tts])
        voice: Synthesiser = Kokoro(weights, Sizes(), *inputs, GPU_BUCKETS, graphs=graphs)
        # A flat wait times the host alone, for which all of the audio is work.
        voices[tts] = Filtered(voice, with_silence) if stand_in.flat_ms is None else voice
    recogniser = _recogniser(stt, host, graphs)
    cpu.tune_process()  # as after loading any model
    detector = Silero(TorchNetwork(read_weights(), "cpu", graphs), on_gpu=True)
    return Models(stt={stt: recogniser}, tts=voices, vad=detector)
