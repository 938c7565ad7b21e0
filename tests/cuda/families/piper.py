"""All of Piper from phonemes to audio, in its CUDA graphs."""

import numpy as np
import torch

from antiphon.models.common.weights import Weights, from_onnx
from antiphon.models.tts import piper
from antiphon.models.tts.piper.synthesiser import GPU_BUCKETS, Piper
from antiphon.models.tts.piper.vocoder import windows
from tests.cuda.replay import Recording

REQUESTS = [("ðə wˈɛðə ɪz lˈʌvli tədˈeɪ.", 1.05), ("ʃˈɔː.", 0.8)]


def record():
    from tests import support
    from tests.models.tts.test_piper import SPEC

    config_path, graph_path = support.host().files(SPEC).values()
    source, config, tensors = from_onnx(graph_path, support.host()), piper.read_config(config_path), {}

    def read(name, shape):
        tensors[name] = source(name, shape).half()
        return source(name, shape)

    expected = speak(Piper(Weights(read, "cpu", torch.float32), config, GPU_BUCKETS))
    yield Recording("whole", run, (tensors, config, expected[: len(REQUESTS)]), expected, tolerance=0.1)


def run(device, tensors, config, frames):
    weights = Weights(lambda name, shape: tensors[name].float().cpu(), device, torch.float16)
    model = Piper(weights, config, GPU_BUCKETS)
    model.warm_up()
    return speak(model, frames)


def speak(model, frames=()):
    """Each request's durations, then its audio. With `frames` the audio keeps those durations.

    Rounding can lengthen a token by a frame, which would shift all the audio after it.
    """
    plans = model.plan.launch([model.piece(*request) for request in REQUESTS])()
    durations = [torch.tensor(plan.frames) for plan in plans]
    for plan, recorded in zip(plans, frames, strict=False):
        plan.frames[:] = recorded.cpu().numpy()
    spoken = [model.vocode.launch(list(windows(latents)))() for latents in model.sample.launch(plans)()]
    return [*durations, *(torch.from_numpy(np.concatenate(parts)) for parts in spoken)]
