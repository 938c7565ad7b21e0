"""All of Silero, in its CUDA graphs, for callers whose audio differs in length."""

import numpy as np
import torch

from antiphon import audio
from antiphon.engine.interfaces import VAD_WINDOW
from antiphon.models.turn.vad import cpu, gpu
from antiphon.models.turn.vad.silero import Silero, read_weights
from tests import support
from tests.cuda.replay import Recording


def record():
    from antiphon.models.checks import CLIP

    samples = np.concatenate(list(audio.decode(CLIP)))
    windows = samples[: len(samples) // VAD_WINDOW * VAD_WINDOW].reshape(-1, VAD_WINDOW)
    weights, calls = read_weights(), [windows[:64], windows[20:23], windows[-13:] // 4]
    expected = score(Silero(cpu.onnx_network(weights), on_gpu=False), calls)
    yield Recording("whole", run, (weights, calls), expected, tolerance=1e-3)


def run(device, weights, calls):
    return score(Silero(gpu.TorchNetwork(weights, device), on_gpu=True), calls)


def score(model, calls):
    return [torch.tensor(scores) for scores in support.score(model, calls)]
