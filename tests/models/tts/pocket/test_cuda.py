"""The GPU's path: as far as it goes without one, and then on one."""

import dataclasses

import numpy as np
import pytest
import torch

from antiphon.models.common.paged import TILE, Tiling
from antiphon.models.host import Host
from antiphon.models.tts import pocket
from antiphon.models.tts.pocket import config, sizing, variants
from antiphon.models.tts.pocket.checkpoint import Checkpoint
from antiphon.models.tts.pocket.synthesiser import FlowSynthesiser
from tests import support
from tests.kernels.harness import DEVICES, assert_fit_h100, compiled_for_h100, on_device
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


def every_graph():
    """Meta tensors have no values and mix with no others, so what a capture forbids raises here too."""
    for sizes, voice, own in (
        (config.POCKET, (6, 126, 2, 16, 64), {}),
        (config.PHONON, (125, 512), config.PHONON.phonon_shapes()[0]),
    ):
        tensors = {name: torch.zeros(1).expand(shape) for name, shape in (sizes.shapes() | own).items()}
        source = Checkpoint(sizes, variants.POCKET, tensors, None, {"voice": torch.zeros(voice)})
        model = FlowSynthesiser(
            "any", source, sizing.Sizing("meta", torch.float16, 2_000, 12_000, sizing.BUCKETS)
        )
        for rows in (1, 256):
            for function, arrays in (
                (model.generate, model.frame_batch([], rows, sizing.STEP)),
                (model.flow.read, model.text_batch([], Tiling(TILE, [], rows))),
            ):
                function(*(torch.from_numpy(array).to("meta") for array in arrays))


def test_the_real_shapes_compile_for_an_h100_and_read_nothing_back():
    kernels = compiled_for_h100(every_graph)
    assert_fit_h100(kernels)
    assert {kernel.name for kernel in kernels} == {"_attend", "_rotate_and_store", "_add_and_norm"}


def test_state_takes_at_most_a_third_of_the_free_memory(monkeypatch):
    def pieces(free_gib):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free_gib * 2**30, 80 * 2**30))
        return sizing.Sizing.for_host(
            config.POCKET, Host("cuda", support.CACHE_DIR, max_streams=1_000)
        ).pieces

    assert pieces(78) == 2_024
    assert 0.9 < pieces(3) * sizing.piece_bytes(config.POCKET, torch.float16) / 2**30 <= 1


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
