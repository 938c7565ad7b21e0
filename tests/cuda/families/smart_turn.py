"""All of Smart Turn, in its CUDA graphs, on a whole sentence and on parts of it."""

import io

import numpy as np
import torch

from antiphon import audio
from antiphon.models import catalog
from antiphon.models.turn.smart_turn.gpu import TorchNetwork, read_weights
from tests.cuda.replay import Recording


def record():
    from antiphon.models.checks import CLIP
    from tests import support

    [path] = support.host().files(catalog.MODELS["smart-turn/v3.2"]).values()
    sentence = audio.to_samples(np.concatenate(list(audio.decode(CLIP))))
    # The model's own file has 8-bit weights, so it is half the size of the same in float16.
    inputs = path.read_bytes(), [sentence, sentence[: len(sentence) // 2], sentence[: len(sentence) // 4]]
    yield Recording("whole", run, inputs, run("cpu", *inputs), tolerance=0.05)


def run(device, model_file, clips):
    return [torch.tensor(TorchNetwork(read_weights(io.BytesIO(model_file)), device)(clips)())]
