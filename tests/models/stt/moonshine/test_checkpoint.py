import json
import shutil
import subprocess
import sys

import msgspec
import pytest
import torch

from antiphon.errors import Unavailable
from antiphon.models.stt.moonshine import scripted
from tests.models.stt.moonshine import oracle


def test_the_real_shapes_equal_transformers(tmp_path):
    theirs = oracle.save_seeded(oracle.real_config(), tmp_path)
    ours, samples = oracle.load(tmp_path), oracle.noise(20_123)
    (tmp_path / "model.safetensors").unlink()  # 560 MB, which pytest would keep
    assert round(theirs.num_parameters() / 1e6) == 140
    assert ours.config.shapes() == scripted.SMALL.shapes()
    assert ours.config.encoder_config.windows == scripted.SMALL.encoder_config.windows

    frames = oracle.our_frames(ours, samples, [7_000])
    torch.testing.assert_close(frames, oracle.their_frames(theirs, samples), atol=1e-4, rtol=0)
    callers = [(samples, [15_000]), (oracle.noise(9_000, 1), [])]
    heard = oracle.finish(*(oracle.hear(ours, *caller) for caller in callers))
    assert [each[-1] for each in heard] == [oracle.their_tokens(theirs, audio) for audio, _ in callers]


def test_equal_widths_need_no_adapter(tmp_path):
    shapes = {"heard": 16, "said": 16, "heads": 2, "head_dim": 8, "layers": 1, "vocabulary": 64}
    theirs = oracle.save_seeded(oracle.configure(windows=[[17, 1]], **shapes), tmp_path)
    samples = oracle.noise(16_000)
    (heard,) = oracle.finish(oracle.hear(oracle.load(tmp_path), samples, [16_000]))
    assert heard[-1] == oracle.their_tokens(theirs, samples)


@pytest.mark.parametrize("name", oracle.FILES)
def test_a_truncated_file_is_named(toy, tmp_path, name):
    folder = shutil.copytree(toy[0], tmp_path / "damaged")
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(Unavailable, match=name):
        oracle.load(folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"vocab_size": 14}, "embed_tokens"),
        ({"num_hidden_layers": 1}, "layers.1"),
        ({"hidden_act": "relu"}, "relu"),
    ],
)
def test_another_architecture_is_refused(toy, tmp_path, change, cause):
    folder = shutil.copytree(toy[0], tmp_path / "other")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    with pytest.raises(Unavailable, match=cause):
        oracle.load(folder)


def test_the_runtime_does_not_import_transformers():
    code = "import sys, antiphon.models.stt.moonshine; sys.exit('transformers' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_timing_stand_in_revises_its_partials_at_a_realistic_length(toy):
    config = msgspec.structs.replace(oracle.load(toy[0]).config, vocab_size=1_024)
    sizing = oracle.Sizing("cpu", torch.float32, 1, 64)
    model = oracle.Moonshine(scripted.checkpoint(config), sizing, scripted.choose)
    ((partial, final),) = oracle.finish(oracle.hear(model, oracle.noise(80_000), [75_000]))
    assert len(final) - 1 == 20
    assert [a == b for a, b in zip(partial, final, strict=False)][-3:] == [True, False, False]
