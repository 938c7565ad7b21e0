"""Smart Turn for the CPU: its makers' graph on ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from antiphon.engine.interfaces import Samples
from antiphon.engine.scheduling.stages import Collect
from antiphon.models.common.mel import LogMel
from antiphon.models.turn.smart_turn.model import FRAMES, Network, mel_filters, padded


def onnx_network(path: Path) -> Network:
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
