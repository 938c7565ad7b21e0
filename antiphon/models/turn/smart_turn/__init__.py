"""Smart Turn v3: whether a speaker has finished, from the sound of their last eight seconds."""

import numpy as np

from antiphon.models.catalog import ModelSpec
from antiphon.models.common.files import reading
from antiphon.models.family import TurnFamily
from antiphon.models.host import Host
from antiphon.models.turn.smart_turn.model import SmartTurn


def load(spec: ModelSpec, host: Host) -> SmartTurn:
    (path,) = host.files(spec).values()
    if host.device == "cuda":
        from antiphon.models.turn.smart_turn.gpu import TorchNetwork, read_weights

        with reading(path):
            weights = read_weights(path)
        model = SmartTurn(spec.id, TorchNetwork(weights, host.device), host.device)
    else:
        from antiphon.models.turn.smart_turn.cpu import onnx_network

        with reading(path):
            model = SmartTurn(spec.id, onnx_network(path), host.device)
    model.stage.launch([np.zeros(1, np.float32)])()
    return model


FAMILY = TurnFamily(load)
