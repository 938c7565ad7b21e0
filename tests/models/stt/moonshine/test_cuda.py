"""The GPU's path: as far as it goes without one, and then on one."""

import pytest
import torch

from antiphon.engine.transcripts import DEFAULT_OPTIONS
from antiphon.models import catalog
from antiphon.models.host import Host
from antiphon.models.stt import moonshine
from tests import support
from tests.kernels import real_shapes
from tests.kernels.harness import DEVICES, compiled_for_h100, on_device, relative_error
from tests.models.stt.moonshine import oracle

SPEC = catalog.find("stt", "moonshine")
CALLERS = [(oracle.noise(6_000, 1), [5_500]), (oracle.noise(1_000, 2), [])]


def final_tokens(device, folder):
    model = oracle.load(folder, device=device, buckets=(1, 2, 5))
    return [each[-1] for each in oracle.finish(*(oracle.hear(model, *caller) for caller in CALLERS))]


@pytest.mark.parametrize("device", DEVICES)
def test_kernels_and_padded_batches_give_transformers_tokens(toy, device):
    wanted = [oracle.their_tokens(toy[1], samples) for samples, _ in CALLERS]
    assert on_device(device, final_tokens, toy[0]) == wanted


def test_the_real_shapes_compile_for_an_h100_and_read_nothing_back():
    kernels = compiled_for_h100(real_shapes.run_graphs, SPEC.id)
    attention = [kernel for kernel in kernels if kernel.name == "_attend"]
    assert len(attention) == 3  # over rings, frames and tokens
    assert all("mma" in kernel.ptx for kernel in attention)


@pytest.mark.cuda
def test_half_precision_stays_close_on_the_real_shapes(tmp_path):
    theirs, samples = oracle.save_seeded(oracle.real_config(), tmp_path), oracle.noise(80_000)
    ours = oracle.load(tmp_path, device="cuda", dtype=torch.float16)
    with ours._graphs.stream():
        frames = oracle.our_frames(ours, samples, [20_000, 50_000]).cpu()
    assert relative_error(frames, oracle.their_frames(theirs, samples)) < 2e-2


@pytest.mark.cuda
def test_batches_in_flight_do_not_disturb_each_other(toy):
    model = oracle.load(toy[0], device="cuda", buckets=(1, 2, 4))
    clips = [oracle.noise(3_000 + 500 * seed, seed) for seed in range(6)]
    steps = [next(model.open(DEFAULT_OPTIONS).transcribe(samples, final=True)) for samples in clips]
    collects = [step.stage.launch([step.input]) for step in steps]
    for samples, collect in zip(clips, collects, strict=True):
        wanted = oracle.their_tokens(theirs := toy[1], samples)[1:] or [theirs.config.eos_token_id]
        assert collect()[0][1 : 1 + len(wanted)] == wanted


@pytest.mark.cuda
def test_2400_segments_fit_in_24_gib():
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    model = moonshine.seeded(SPEC, Host("cuda", support.CACHE_DIR, max_streams=2_400))
    segments, samples = [model.open(DEFAULT_OPTIONS) for _ in range(2_400)], oracle.noise(80_000)
    for start in range(0, 2_400, 50):
        oracle.finish(*(segment.transcribe(samples, final=True) for segment in segments[start : start + 50]))
    assert {len(segment.tokens) for segment in segments} == {21}
    assert torch.cuda.memory_reserved() - before < 23 * 2**30  # and 1 GiB for CUDA itself
