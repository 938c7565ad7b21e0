"""Voice activity. Its weights come with the `silero-vad` package, so it has no catalog entry."""

from antiphon.engine.interfaces import STEP_WINDOWS, WINDOW_BYTES
from antiphon.models.host import Host
from antiphon.models.turn.vad.silero import Silero, read_weights


def load(host: Host) -> Silero:
    if host.device == "cuda":
        from antiphon.models.turn.vad.gpu import TorchNetwork

        silero = Silero(TorchNetwork(read_weights(), host.device), on_gpu=True)
    else:
        from antiphon.models.turn.vad.cpu import onnx_network

        silero = Silero(onnx_network(read_weights()), on_gpu=False)
    step = next(silero.score([bytes(STEP_WINDOWS * WINDOW_BYTES)] * 2, [silero.initial_state] * 2))
    silero.stage.launch([step.input])()
    return silero
