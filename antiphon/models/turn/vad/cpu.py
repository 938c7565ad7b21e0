"""Silero for the CPU, as one ONNX Runtime graph."""

from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime

from antiphon.audio import to_samples
from antiphon.engine.interfaces import VAD_WINDOW
from antiphon.models.turn.vad.silero import CONTEXT, FRAMES, Floats, Network, Parameters, WindowBatch

_GRAPH = """
<ir_version: 9, opset_import: ["" : 18]>
silero (float[N, 576] windows, int64[T, B] rows, int32[B] lengths, float[1, B, 128] h, float[1, B, 128] c)
    => (float[T, 1, B, 1] scores, float[1, B, 128] hidden, float[1, B, 128] cell) {
    framed = Gather<axis = 1>(windows, frames)
    spectra = MatMul(framed, basis)
    squares = Mul(spectra, spectra)
    real, imaginary = Split<axis = 2, num_outputs = 2>(squares)
    power = Add(real, imaginary)
    magnitude = Sqrt(power)
    x0 = Flatten(magnitude)
    y1 = Gemm(x0, matrix1, bias1)  x1 = Relu(y1)
    y2 = Gemm(x1, matrix2, bias2)  x2 = Relu(y2)
    y3 = Gemm(x2, matrix3, bias3)  x3 = Relu(y3)
    y4 = Gemm(x3, matrix4, bias4)  x4 = Relu(y4)
    padded = Gather(x4, rows)
    y5, hidden, cell = LSTM<hidden_size = 128>(padded, W, R, biases, lengths, h, c)  x5 = Relu(y5)
    y6 = MatMul(x5, head)
    logits = Add(y6, head_bias)
    scores = Sigmoid(logits)
}
"""


def onnx_network(weights: Parameters) -> Network:
    """One call that holds neither the GIL nor any thread but its own."""

    def gates(name: str) -> Floats:
        return np.concatenate([np.split(weights[name], 4)[i] for i in (0, 3, 1, 2)])  # ONNX: i, o, f, c

    constants: dict[str, np.ndarray] = {k: v for k, v in weights.items() if not k.endswith(("_ih", "_hh"))}
    constants |= {"frames": FRAMES, "W": gates("weight_ih")[None], "R": gates("weight_hh")[None]}
    constants["biases"] = np.concatenate([gates("bias_ih"), gates("bias_hh")])[None]
    model = onnx.parser.parse_model(_GRAPH)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in constants.items())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def run(batch: WindowBatch) -> Callable[[], tuple[Floats, Floats]]:
        batch.write_windows(windows := np.empty((len(batch.pcm), CONTEXT + VAD_WINDOW), np.int16))
        hidden, cell = np.ascontiguousarray(batch.memory)[:, None]
        inputs = {"windows": to_samples(windows), "rows": batch.rows, "h": hidden, "c": cell}
        scores, *memory = session.run(None, inputs | {"lengths": batch.lengths.astype(np.int32)})
        return lambda: (scores[:, 0, :, 0], np.concatenate(memory))

    return run
