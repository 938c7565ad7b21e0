"""The network against transformers, on real weights and on small random ones."""

import dataclasses
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from antiphon.audio import to_samples
from antiphon.bench.stt.parakeet_peer import TransformersParakeet
from antiphon.models.stt.parakeet import network
from antiphon.models.stt.parakeet.network import Network
from tests import recordings, support
from tests.models.stt.parakeet import helpers
from tests.models.stt.parakeet.helpers import AS_ON_A_GPU, FLOAT32, SMALL_BUCKETS, noise, recognise

PADDED = dataclasses.replace(AS_ON_A_GPU, dtype=torch.float32, buckets=SMALL_BUCKETS)
BY_LAYER = dataclasses.replace(FLOAT32, layers_per_step=1)
# Around a frame and a row, and the longest.
LENGTHS = (320, 1_279, 1_280, 1_439, 1_440, 2_719, 9_999, 45_000, 256 * 1_280)


@pytest.fixture(scope="module")
def toy():
    source = helpers.toy_checkpoint()
    peer = TransformersParakeet(source)
    clips = [noise(length, seed) for seed, length in enumerate(LENGTHS)]
    return source, clips, [peer.tokens(to_samples(clip)) for clip in clips]


@pytest.fixture(scope="module", params=[PADDED, BY_LAYER], ids=["padded", "by layer"])
def toy_network(request, toy):
    return Network(toy[0], request.param)


@given(chosen=st.lists(st.integers(0, len(LENGTHS) - 2), min_size=1, max_size=8))
def test_any_batch_gives_transformers_tokens(toy, toy_network, chosen):
    _, clips, expected = toy
    assert recognise(toy_network, *(clips[i] for i in chosen)) == [expected[i] for i in chosen]


def test_the_longest_clip_and_one_that_runs_out_of_steps(toy, toy_network, monkeypatch):
    _, clips, expected = toy
    assert len(expected[-1]) > 20 and len({token for token, _ in expected[-1]}) > 3
    monkeypatch.setattr(network, "STEPS_PER_ROW", 0.05)
    assert recognise(toy_network, clips[-1], clips[2], clips[0][:319]) == [expected[-1], expected[2], []]


def test_a_row_gets_a_bounded_number_of_tokens():
    source = helpers.toy_checkpoint()
    source.tensors["joint.head.bias"][[7, helpers.TOY.vocab_size]] = 100  # one token, which takes no time
    [tokens] = recognise(Network(source, PADDED), noise(3 * 1_280))
    assert tokens == [(7, row) for row in range(3) for _ in range(10)]


def ours_and_theirs(paths):
    """For each pair of clips, the tokens of the first alone and then of both in a batch with a third."""
    source, clips = helpers.real_checkpoint(), [recordings.read(path) for path in paths]
    peer = TransformersParakeet(source)
    theirs = [peer.tokens(to_samples(clip)) for clip in clips]
    del peer
    exact, got, expected = Network(source, PADDED), [], []
    for index in range(0, len(clips), 2):
        first, second = clips[index : index + 2]
        got += recognise(exact, first) + recognise(exact, second, noise(999), first)[::2]
        expected += [theirs[index], theirs[index + 1], theirs[index]]
    return got, expected


@pytest.mark.parametrize("count", [2, pytest.param(52, marks=pytest.mark.slow)])
def test_real_weights_give_transformers_tokens_alone_and_in_a_changing_batch(speech_dir, count):
    paths = sorted(support.transcripts(speech_dir), key=lambda path: path.stat().st_size)[:count]
    # In a process of its own, which gives back the gigabytes that float32 weights take.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        got, expected = process.submit(ours_and_theirs, paths).result()
    assert all(expected) and got == expected
