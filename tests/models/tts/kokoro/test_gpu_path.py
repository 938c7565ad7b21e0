"""What CUDA runs: checked on a GPU where there is one, and as far as it can be without."""

import numpy as np
import pytest
import torch

from antiphon.kernels.dispatch import use_triton
from antiphon.models.tts import kokoro
from antiphon.models.tts.kokoro.layers import Sizes
from antiphon.models.tts.kokoro.synthesiser import GPU_BUCKETS
from tests import support
from tests.kernels import harness
from tests.models.tts.kokoro.helpers import LONG, MEDIUM, SHORT, SPEC, decibels_apart, plan, seeded, speak
from tests.models.tts.kokoro.test_batching import random_requests


def tiny_model_with_kernels_and_twins():
    model = seeded(buckets=GPU_BUCKETS, dtype=torch.float16)
    requests = [("a", "af_heart", 3), ("bc", "am_adam", 3)]
    with harness.poisoned_memory():
        with_kernels = speak(model, *requests)
    with use_triton(False):
        return with_kernels, speak(model, *requests)


def test_the_whole_model_gives_the_same_through_the_interpreted_kernels():
    for got, wanted in zip(*harness.interpreted(tiny_model_with_kernels_and_twins), strict=True):
        assert harness.relative_error(torch.from_numpy(got), torch.from_numpy(wanted)) < 0.01


def launch_without_data():
    """Meta tensors raise on all that a graph cannot hold: reading a value, or mixing in a host tensor."""
    model = seeded(Sizes(), GPU_BUCKETS, "meta", torch.float16)

    def empty(*shape, dtype=torch.int64):
        return torch.empty(shape, dtype=dtype, device="meta")

    for slots, rows in ((2, 64), (5, 176), (64, 8192)):
        styles = empty(slots, 256, dtype=torch.float32)
        _, features = model.planner(empty(slots), empty(slots), empty(rows // 2), styles, styles[:, 0])
        model.vocoder(empty(slots), empty(slots), empty(rows), features, styles)


def test_every_kernel_compiles_for_an_h100_and_nothing_waits_for_the_device():
    kernels = harness.compiled_for_h100(launch_without_data)
    harness.assert_fit_h100(kernels)
    assert len(kernels) <= 21, "a new batch size must not need a new variant"
    for kernel in kernels:
        if "ROWS=128, COLUMNS=128, DEPTH=64" in kernel.settings:
            harness.assert_pipelined(kernel)


@pytest.fixture(scope="module")
def graphed():
    return kokoro.seeded(SPEC, support.host("cuda"))


@pytest.mark.cuda
def test_seeded_weights_give_the_same_on_the_gpu_as_on_the_cpu(graphed):
    on_cpu = seeded(Sizes(), dtype=torch.float16)
    requests = [(MEDIUM, "af_heart", 1.0), (SHORT, "am_adam", 1.4)]
    for got, wanted in zip(plan(graphed, *requests), plan(on_cpu, *requests), strict=True):
        assert harness.relative_error(*(torch.from_numpy(p.features) for p in (got, wanted))) < 0.01
        assert np.abs(got.frames - wanted.frames).sum() <= 1
        assert decibels_apart(*graphed.vocode.launch([wanted])(), *on_cpu.vocode.launch([wanted])()) < 0.5


@pytest.mark.cuda
def test_each_graph_equals_its_eager_run_with_two_batches_in_flight(graphed):
    eager, sentence = seeded(Sizes(), GPU_BUCKETS, "cuda", torch.float16), (LONG, "bf_emma", 1.2)
    # Batches that grow by less than the buckets do, up to one too large for any.
    for count in (*range(12), *range(12, 90, 4)):
        requests = [sentence] * count + random_requests(1 + count % 3, count)
        plans, wanted = plan(graphed, *requests), speak(eager, *requests)
        first, second = graphed.vocode.launch(plans), graphed.vocode.launch(plans[::-1])
        assert all(map(np.array_equal, first(), wanted))
        assert all(map(np.array_equal, second(), wanted[::-1]))


@pytest.mark.cuda
def test_batched_equals_solo_on_the_gpu(graphed):
    requests = [(LONG * 5, "am_onyx", 0.75), *random_requests(40, 0)]
    for request, batched in zip(requests, speak(graphed, *requests), strict=True):
        assert decibels_apart(batched, *speak(graphed, request)) < 0.1
