"""Voice activity. Its weights come with the `silero-vad` package, so it has no catalog entry."""

import numpy as np

from antiphon.engine.interfaces import VAD_WINDOW
from antiphon.models.host import Host
from antiphon.models.turn.vad.silero import STEP_WINDOWS, Silero, read_weights


def load(host: Host) -> Silero:
    if host.device == "cuda":
        from antiphon.models.turn.vad.gpu import TorchNetwork

        silero = Silero(TorchNetwork(read_weights(), host.device), on_gpu=True)
    else:
        from antiphon.models.turn.vad.cpu import onnx_network

        silero = Silero(onnx_network(read_weights()), on_gpu=False)
    step = next(silero.open().score(np.zeros((STEP_WINDOWS, VAD_WINDOW), np.int16)))
    silero.stage.launch([step.input] * 2)()
    return silero
