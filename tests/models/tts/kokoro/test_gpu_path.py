"""What CUDA runs: checked on a GPU where there is one, and as far as it can be without."""

from unittest import mock

import numpy as np
import pytest
import torch

from antiphon.kernels.dispatch import use_triton
from antiphon.kernels.harmonics import harmonics
from antiphon.models.tts import kokoro
from antiphon.models.tts.kokoro import spectra
from antiphon.models.tts.kokoro.layers import Sizes
from antiphon.models.tts.kokoro.synthesiser import GPU_BUCKETS
from tests import support
from tests.kernels import harness, real_shapes
from tests.models.tts.kokoro.helpers import LONG, MEDIUM, SHORT, SPEC, decibels_apart, plan, seeded, speak
from tests.models.tts.kokoro.test_batching import random_requests


def checked_harmonics(*arguments):
    """Compare the kernel's samples with the twin's, and go on with the twin's.

    Their last bits decide whether a weak bin's phase is pi or minus pi, which random weights magnify.
    """
    got = harmonics(*arguments)
    with use_triton(False):
        wanted = harmonics(*arguments)
    assert all(harness.relative_error(got.values[s], wanted.values[s]) < 1e-5 for s in got.layout.spans)
    return wanted


def tiny_model_with_kernels_and_twins():
    model = seeded(buckets=GPU_BUCKETS, dtype=torch.float16)
    requests = [("a", "af_heart", 3), ("bc", "am_adam", 3)]
    with harness.poisoned_memory(), mock.patch.object(spectra, "harmonics", checked_harmonics):
        with_kernels = speak(model, *requests)
    with use_triton(False):
        return with_kernels, speak(model, *requests)


def test_the_whole_model_gives_the_same_through_the_interpreted_kernels():
    for got, wanted in zip(*harness.interpreted(tiny_model_with_kernels_and_twins), strict=True):
        assert harness.relative_error(torch.from_numpy(got), torch.from_numpy(wanted)) < 0.01


def test_every_kernel_compiles_for_an_h100_and_nothing_waits_for_the_device():
    kernels = harness.compiled_for_h100(real_shapes.run_graphs, SPEC.id)
    assert len(kernels) <= 35, "a new batch size must not need a new variant"
    for kernel in kernels:
        if "ROWS=128, COLUMNS=128, DEPTH=64" in kernel.settings:
            harness.assert_pipelined(kernel)
            assert max(kernel.product_loops()) <= (170 if "MASKED=True" in kernel.settings else 130), kernel
    # Unmasked loops serve the generator's blocks at both of its rates.
    assert sum("ROWS=128" in kernel.settings and "MASKED=False" in kernel.settings for kernel in kernels) == 8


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
