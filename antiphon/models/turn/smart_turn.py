"""Smart Turn v3: whether a speaker has finished, from the sound of their last eight seconds."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from antiphon.audio import LISTEN_RATE
from antiphon.engine.interfaces import TURN_SAMPLES, Samples
from antiphon.engine.scheduling.stages import Collect, Stage, Step, Work
from antiphon.models.catalog import ModelSpec
from antiphon.models.common.mel import LogMel
from antiphon.models.host import Host

FRAMES = 800
GPU_ROWS = 32  # in one batch

# Starts a batch of clips, each at most TURN_SAMPLES long. What it returns waits for their probabilities.
Network: TypeAlias = Callable[[Sequence[Samples]], Collect[float]]


class SmartTurn:
    def __init__(self, name: str, network: Network, device: str) -> None:
        self.device = device
        # On a CPU a batch saves nothing, and would make its first caller wait for its last.
        rows = GPU_ROWS if device == "cuda" else 1
        self.stage = Stage(name, network, rows, rows, lane="turn", overlaps=device == "cuda")

    def judge(self, samples: Samples) -> Work[float]:
        return (yield Step(self.stage, samples[-TURN_SAMPLES:], size=1))


def mel_filters() -> Samples:
    """Whisper's, as [mels, bins]."""
    from transformers.audio_utils import mel_filter_bank

    return mel_filter_bank(201, 80, 0, LISTEN_RATE / 2, LISTEN_RATE, "slaney", "slaney").T.astype(np.float32)


def padded(clips: Sequence[Samples], rows: int) -> Samples:
    """[rows, TURN_SAMPLES]. The model was trained with the padding in front."""
    batch = np.zeros((rows, TURN_SAMPLES), np.float32)
    for row, clip in zip(batch, clips, strict=False):
        row[TURN_SAMPLES - len(clip) :] = clip
    return batch


def onnx_network(path: Path) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the main lane needs the cores
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    log_mel = LogMel(mel_filters())

    def run(clips: Sequence[Samples]) -> Collect[float]:
        # The padding counts toward the mean and the variance, as it did in training.
        levelled = [(row - row.mean()) / np.sqrt(row.var() + 1e-7) for row in padded(clips, len(clips))]
        features = np.stack([log_mel(row)[:, :FRAMES] for row in levelled])
        (probabilities,) = session.run(None, {"input_features": features})
        return probabilities[:, 0].tolist

    return run


def load(spec: ModelSpec, host: Host) -> SmartTurn:
    (path,) = host.files(spec).values()
    if host.device == "cuda":
        from antiphon.models.turn.smart_turn_torch import TorchNetwork, read_weights

        model = SmartTurn(spec.id, TorchNetwork(read_weights(path), host.device), host.device)
    else:
        model = SmartTurn(spec.id, onnx_network(path), host.device)
    model.stage.launch([np.zeros(1, np.float32)])()
    return model
