"""Frame by frame against the makers' runtimes, on seeded weights of the real shapes."""

import shutil

import pytest
import torch

from antiphon.models import loading
from antiphon.models.tts.pocket.config import FRAME
from tests.models.tts.pocket import oracles

TEXTS = ["good morning,", "It is on me to ask; is it?", "No.", "We can go at ten"]


@pytest.fixture(scope="module", params=[oracles.Pocket, oracles.Phonon])
def published(request, tmp_path_factory):
    """The model's spec and folder, and each caller with what its makers' runtime says."""
    theirs = request.param(folder := tmp_path_factory.mktemp("models"))
    voices = theirs.spec.voices
    callers = [(text, voices[seed % len(voices)], seed) for seed, text in enumerate(TEXTS)]
    yield theirs.spec, folder, {caller: theirs.say(*caller) for caller in callers}
    shutil.rmtree(folder)


def test_equals_its_makers_runtime_alone_and_in_a_churning_batch(published):
    spec, folder, said = published
    model = loading.load(spec, oracles.host(folder))
    frames = [len(samples) // FRAME for samples in said.values()]
    assert max(frames) > 20, "long enough for the decoder's ring to wrap"
    assert min(frames) < model.variant.frame_limit(0), "some end by their signal"

    alone = next(iter(said))
    assert oracles.worst_frame(*oracles.churn([oracles.speak(model, *alone)]), said[alone]) < 2e-3
    together = oracles.churn([oracles.speak(model, *caller) for caller in said])
    for got, wanted in zip(together, said.values(), strict=True):
        assert oracles.worst_frame(got, wanted) < 2e-3


@pytest.mark.cuda
def test_half_precision_graphs_stay_close(published):
    spec, folder, said = published
    model = oracles.load(folder, spec, "cuda", torch.float16, buckets=(1, 2, 3, 8))
    together = oracles.churn([oracles.speak(model, *caller) for caller in said])
    for got, wanted in zip(together, said.values(), strict=True):
        # Rounding may move an end signal that is near its threshold.
        shared = min(len(got), len(wanted))
        assert oracles.worst_frame(got[:shared], wanted[:shared]) < 3e-2
