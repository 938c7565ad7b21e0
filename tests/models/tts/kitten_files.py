"""Kitten's files, with a stand-in graph that has the real one's inputs."""

import json

import numpy as np
import onnx

from antiphon.models.host import Host

STYLES = [f"expr-voice-{number}-{sex}" for number in range(2, 6) for sex in "mf"]

# 600 samples a token at speed 1, whose values depend on every input.
GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
stand_in (int64[1, tokens] input_ids, float[1, 256] style, float[1] speed) => (float[samples] waveform) {
    flat = Constant <value = int64[1] {-1}> ()
    span = Constant <value = float[1] {600}> ()
    ids = Cast <to = 1> (input_ids)
    shift = ReduceMean (style)
    angles = Add (ids, shift)
    levels = Sin (angles)
    row = Reshape (levels, flat)
    stretched = Div (span, speed)
    repeats = Cast <to = 7> (stretched)
    waveform = Tile (row, repeats)
}
"""


def lay_out(models_dir, spec):
    (folder := models_dir / spec.repo).mkdir(parents=True)
    config = {
        "name": "Stand-in",
        "type": "ONNX2",
        "model_file": spec.files[-1],
        "voices": "voices.npz",
        "voice_aliases": dict(zip(spec.voices, STYLES, strict=True)),
        "speed_priors": {STYLES[0]: 0.8, STYLES[3]: 0.9},
    }
    (folder / "config.json").write_text(json.dumps(config))
    styles = np.random.default_rng(0).standard_normal((8, 60, 256), np.float32)
    np.savez(folder / "voices.npz", **dict(zip(STYLES, styles, strict=True)))
    onnx.save(onnx.parser.parse_model(GRAPH), folder / spec.files[-1])
    return Host("cpu", models_dir, models_dir)
