"""Each model's CUDA graphs at their real shapes, on meta tensors.

Those have no values and mix with no others, so they raise on all that a graph cannot hold: reading a value,
or using a host tensor. Triton's launches must be patched out, as `harness` and `counts` do.
"""

import dataclasses
from collections import defaultdict
from typing import Any, NamedTuple
from unittest import mock

import torch

from antiphon.bench.gpu_cost import name_of, size_of
from antiphon.models import catalog
from antiphon.models.common.graphs import Graphs
from antiphon.models.common.weights import Weights
from antiphon.models.stt.moonshine import scripted
from antiphon.models.stt.moonshine import sizing as moonshine_sizing
from antiphon.models.stt.moonshine.checkpoint import Checkpoint
from antiphon.models.stt.moonshine.recogniser import Moonshine
from antiphon.models.stt.parakeet import network, random_weights
from antiphon.models.tts import kokoro, piper
from antiphon.models.tts.kokoro.layers import Sizes
from antiphon.models.tts.pocket import checkpoint, config, variants
from antiphon.models.tts.pocket import sizing as pocket_sizing
from antiphon.models.tts.pocket.synthesiser import FlowSynthesiser
from antiphon.models.turn.vad.gpu import TorchNetwork
from antiphon.models.turn.vad.silero import read_weights

_WEIGHTS = Weights(lambda name, shape: torch.zeros(1).expand(shape), "meta", torch.float16)
_MOONSHINE = moonshine_sizing.Sizing("meta", torch.float16, 1, 1, moonshine_sizing.BUCKETS)
_POCKET = pocket_sizing.Sizing("meta", torch.float16, 1, 1, pocket_sizing.BUCKETS)


class Graph(NamedTuple):
    function: Any
    arrays: tuple
    keywords: dict

    def run(self):
        return self.function(*(torch.from_numpy(array).to("meta") for array in self.arrays), **self.keywords)


def _warm(model):
    model.warm_up()
    return model


def _kokoro():
    inputs = kokoro.seeded_inputs(catalog.VOICE_MODELS["kokoro/82m-v1.0"])
    return _warm(kokoro.Kokoro(_WEIGHTS, Sizes(), *inputs, kokoro.GPU_BUCKETS))


def _parakeet():
    return _warm(
        network.Network(random_weights.checkpoint(), dataclasses.replace(network.GPU, device="meta"))
    )


def moonshine(sizing=_MOONSHINE):
    tensors = {name: torch.empty(shape, device="meta") for name, shape in scripted.SMALL.shapes().items()}
    return Moonshine(Checkpoint(scripted.SMALL, tensors, None), sizing)


def flow_model(sizes, sizing=_POCKET):
    voice, own = (
        ((6, 126, 2, 16, 64), {}) if sizes is config.POCKET else ((125, 512), sizes.phonon_shapes()[0])
    )
    tensors = {name: torch.zeros(1).expand(shape) for name, shape in (sizes.shapes() | own).items()}
    source = checkpoint.Checkpoint(sizes, variants.POCKET, tensors, None, {"voice": torch.zeros(voice)})
    return FlowSynthesiser("any", source, sizing)


# Those that keep state for each caller are made with next to none.
MODELS = {
    "parakeet/tdt-0.6b-v3": _parakeet,
    "moonshine/small-streaming-en": moonshine,
    "kokoro/82m-v1.0": _kokoro,
    "piper/ljspeech-medium": lambda: _warm(piper.Piper(_WEIGHTS, piper.SEEDED_CONFIG, piper.GPU_BUCKETS)),
    "pocket/100m-int8": lambda: flow_model(config.POCKET),
    "phonon/31m-en": lambda: flow_model(config.PHONON),
    "silero": lambda: TorchNetwork(read_weights(), "meta"),
}


def graphs(model_id):
    """By name, what the model would capture, smallest first."""
    captured = defaultdict(dict)

    def capture(self, function, *arrays, **keywords):
        captured[name_of(function)][size_of(arrays, keywords)] = Graph(function, arrays, keywords)

    def launch(self, function, *arrays, **keywords):
        outputs = Graph(function, arrays, keywords).run()
        zeros = tuple(torch.zeros(each.shape, dtype=each.dtype).numpy() for each in outputs)
        return lambda: zeros

    with mock.patch.multiple(Graphs, capture=capture, launch=launch):
        MODELS[model_id]()
    return {name: [by_size[size] for size in sorted(by_size)] for name, by_size in captured.items()}


def run_graphs(*model_ids):
    """At several sizes, since Triton compiles a variant for sizes of 1 and for multiples of 16."""
    for model_id in model_ids:
        for sizes in graphs(model_id).values():
            for graph in (sizes[0], sizes[2], sizes[-1]):
                graph.run()
