import json
import shutil

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from antiphon.models.common.paged import new_table
from antiphon.models.stt.moonshine import encoder
from tests.models.stt.moonshine import oracle


@pytest.fixture(scope="module", params=[(), (2, 4)], ids=["exact", "padded"])
def model(request, toy):
    return oracle.load(toy[0], buckets=request.param)


@settings(max_examples=20)
@given(st.integers(80, 48_000), st.lists(st.floats(0, 1), max_size=6))
@example(80, [])
@example(3_201, [0.0, 1.0, 1.0])  # ends one sample into a frame
@example(9_600, [i / 40 for i in range(40)])  # partials closer together than frames
def test_frames_equal_transformers_for_any_chunking(toy, model, length, shares):
    samples = oracle.noise(length)
    ours = oracle.our_frames(model, samples, [int(share * length) for share in shares])
    torch.testing.assert_close(ours, oracle.their_frames(toy[1], samples), atol=1e-4, rtol=0)


def test_the_english_checkpoints_windows_count_frames_inclusively(toy, tmp_path):
    folder = shutil.copytree(toy[0], tmp_path / "inclusive")
    config = json.loads((folder / "config.json").read_text())
    config["encoder_config"]["sliding_windows"] = [[16, 4], [16, 0], [8, 2]]
    (folder / "config.json").write_text(json.dumps(config))
    samples = oracle.noise(20_000)
    ours = oracle.our_frames(oracle.load(folder), samples)
    torch.testing.assert_close(ours, oracle.their_frames(toy[1], samples), atol=1e-4, rtol=0)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.seen.append((operation, [arg.shape for arg in args if isinstance(arg, torch.Tensor)]))
        return operation(*args, **kwargs or {})


def test_a_chunk_takes_the_same_operations_at_second_55_as_at_second_5(toy):
    model = oracle.load(toy[0], max_seconds=60)
    samples, pages, operations = oracle.noise(60 * 16_000), new_table(), []
    model.pages.grow(pages, 3_000)
    for start in (250, 2_750):
        with Operations() as watched:
            model.update.launch([(encoder.Chunk(0, samples, start + 16, pages, start, start + 16), None)])()
        operations.append(watched.seen)
    assert len(operations[0]) > 100
    assert operations[0] == operations[1]
