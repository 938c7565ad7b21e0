"""The GPU's path: as far as it goes without one, and then on one."""

import dataclasses

import numpy as np
import pytest
import torch

from antiphon.models.host import Host
from antiphon.models.tts import pocket
from antiphon.models.tts.pocket import sizing
from antiphon.models.tts.pocket.synthesiser import FlowSynthesiser
from tests import support
from tests.kernels import real_shapes
from tests.kernels.harness import DEVICES, compiled_for_h100, on_device
from tests.models.tts.pocket import oracles
from tests.models.tts.pocket.oracles import PHONON, POCKET, churn, speak, worst_frame

CALLERS = [("A text of two tiles.", "zoey", 1), ("No.", "zoey", 2)]


def first_frames(device, folder, dtype=torch.float16, buckets=(1, 3)):
    source = pocket.read(PHONON, oracles.host(folder))
    source = dataclasses.replace(source, voices={"zoey": source.voices["zoey"][:5]})
    model = FlowSynthesiser("toy", source, sizing.Sizing(device, dtype, 2, 20, buckets))
    model._threshold, model.variant = -np.inf, dataclasses.replace(model.variant, tail=5)
    return churn([speak(model, *caller) for caller in CALLERS], joins_every=1)


@pytest.mark.parametrize("device", DEVICES)
def test_kernels_in_half_precision_on_padded_batches_equal_the_cpu_path(toy_folder, device):
    wanted = first_frames("cpu", toy_folder, torch.float32, ())
    for pair in zip(on_device(device, first_frames, toy_folder), wanted, strict=True):
        assert worst_frame(*pair) < 1e-2


def test_the_real_shapes_compile_for_an_h100_and_read_nothing_back():
    kernels = compiled_for_h100(real_shapes.run_graphs, POCKET.id, PHONON.id)
    assert {kernel.name for kernel in kernels} == {
        "_attend",
        "_rotate_and_store",
        "_add_and_norm",
        "_cache_places",
    }


@pytest.mark.cuda
def test_batches_in_flight_do_not_disturb_each_other(toy_folder):
    model = oracles.load(toy_folder, PHONON, "cuda", torch.float16, buckets=(1, 2))
    works = [speak(model, "Good day.", "easton", seed) for seed in range(6)]
    steps = [next(work) for work in works]
    collects = [step.stage.launch([step.input]) for step in steps]
    for step, collect in zip(steps, collects, strict=True):
        assert np.array_equal(collect()[0].pcm, step.stage.launch([step.input])()[0].pcm)


@pytest.mark.cuda
@pytest.mark.parametrize("spec", [POCKET, PHONON], ids=lambda spec: spec.id)
def test_a_full_batch_of_the_real_shapes_equals_solo(spec):
    model = pocket.seeded(spec, Host("cuda", support.CACHE_DIR))
    callers = [("One two three four five six.", spec.voices[0], seed % 4) for seed in range(128)]
    said = [np.concatenate(chunks) for chunks, _ in support.run_together([speak(model, *c) for c in callers])]
    for index in (0, 127):
        assert worst_frame(said[index] / 32768, *churn([speak(model, *callers[index])])) < 3e-2
