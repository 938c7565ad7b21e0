import random

import pytest
import torch

from antiphon.engine.transcripts import DEFAULT_OPTIONS
from antiphon.errors import InvalidInput, Overloaded
from antiphon.models.stt.moonshine import decoder
from antiphon.models.stt.moonshine.recogniser import Moonshine
from antiphon.models.stt.moonshine.sizing import Sizing
from tests.models.stt.moonshine import oracle
from tests.models.stt.moonshine.oracle import finish, hear, noise


@pytest.fixture(scope="module")
def callers(toy):
    """Audio, where partials are taken, and transformers' tokens."""
    chance, callers = random.Random(0), []
    for seed, length in enumerate([100, 70_000, *(chance.randrange(3_000, 60_000) for _ in range(10))]):
        samples = noise(length, seed)
        cuts = [chance.randrange(length) for _ in range(seed % 5)]
        callers.append((samples, cuts, oracle.their_tokens(toy[1], samples)))
    return callers


def test_the_callers_end_in_both_ways_and_have_drafts_of_several_tiles(callers):
    capped = [len(tokens) - 1 >= len(samples) / 16_000 * 6.5 for samples, _, tokens in callers]
    assert 2 < sum(capped) < len(callers) - 2
    assert max(len(tokens) for _, cuts, tokens in callers if cuts) > 20


def test_final_tokens_equal_greedy_decoding_in_one_reused_slot(toy, callers):
    model = oracle.load(toy[0], segments=1)
    for samples, cuts, tokens in callers:
        assert finish(hear(model, samples, cuts))[0][-1] == tokens


@pytest.mark.parametrize("buckets", [(), (1, 4, 16, 64)], ids=["exact", "padded"])
def test_final_tokens_equal_greedy_decoding_in_a_churning_batch(toy, callers, buckets):
    model = oracle.load(toy[0], segments=len(callers), buckets=buckets)
    heard = finish(*(hear(model, samples, cuts, i % 4) for i, (samples, cuts, _) in enumerate(callers)))
    assert [each[-1] for each in heard] == [tokens for _, _, tokens in callers]
    assert (model.pages.free, model.slots.free) == (model.sizing.pages, len(callers))


def steps_of(work, repeats=1):
    steps, reply = [], None
    try:
        while True:
            steps.append(step := work.send(reply))
            for _ in range(repeats):
                (reply,) = step.stage.launch([step.input])()
    except StopIteration as end:
        return steps, end.value


def test_a_step_that_is_run_again_does_no_harm(toy, callers):
    model = oracle.load(toy[0])
    for samples, cuts, tokens in callers[1:5]:
        assert steps_of(hear(model, samples, cuts), repeats=2)[1][-1] == tokens


def test_an_abandoned_partial_leaves_no_trace(toy, callers):
    samples, _, tokens = callers[1]
    segment = oracle.load(toy[0]).open(DEFAULT_OPTIONS)
    for cut in (8_000, 50_000):
        abandoned = segment.transcribe(samples[:cut], final=False)
        next(abandoned)
        abandoned.close()
    finish(segment.transcribe(samples, final=True))
    assert segment.tokens == tokens


@pytest.mark.parametrize(("edit", "updates"), [([5], 1), ([9], 2), ([], 2), ([9, 9], 2)])
def test_a_draft_is_checked_at_once_and_survives_an_early_revision(toy, edit, updates):
    script = torch.tensor([3, 4, 5, 6, 7, 8, 10, 11, 12] * 4)
    files = {name: toy[0] / name for name in oracle.FILES}
    sizing = Sizing("cpu", torch.float32, 1, 64)
    model = Moonshine(oracle.checkpoint.read(files), sizing, lambda _, positions, __: script[positions])
    segment, wanted = model.open(DEFAULT_OPTIONS), [1, *script[:26].tolist()]
    segment.tokens = [*wanted[:3], *edit, *wanted[4 : -decoder.STEPS + 1]]
    steps, _ = steps_of(segment.transcribe(noise(64_000), final=True))
    assert segment.tokens == wanted
    assert sum(step.input[1] is not None for step in steps) == updates


@pytest.mark.parametrize("length", [0, 79])
def test_next_to_no_audio_has_no_words(toy, length):
    assert steps_of(oracle.load(toy[0]).open(DEFAULT_OPTIONS).transcribe(noise(length), final=True)) == (
        [],
        "",
    )


def test_too_long_a_segment_is_refused(toy):
    with pytest.raises(InvalidInput, match="at most 15 s"):
        next(oracle.load(toy[0]).open(DEFAULT_OPTIONS).transcribe(noise(15 * 16_000 + 1), final=True))


def test_a_full_segment_fits_and_holds_pages_by_its_length(toy):
    model, samples = oracle.load(toy[0]), noise(15 * 16_000, 1)
    segment = model.open(DEFAULT_OPTIONS)
    finish(segment.transcribe(samples[:16_000], final=False))
    assert model.sizing.pages - model.pages.free == 4 + 1  # 50 frames, and a few tokens
    finish(segment.transcribe(samples, final=True))
    assert segment.tokens == oracle.their_tokens(toy[1], samples)


def test_without_a_slot_a_segment_is_refused(toy):
    model = oracle.load(toy[0], segments=1)
    model.open(DEFAULT_OPTIONS)
    with pytest.raises(Overloaded, match="places for speech recognition"):
        model.open(DEFAULT_OPTIONS)


def test_short_of_memory_it_refuses_new_segments_then_partials_then_finals(toy, callers):
    model, (samples, _, tokens) = oracle.load(toy[0], pages=21), callers[1]
    hog, starved, patient = (
        model.open(DEFAULT_OPTIONS),
        model.open(DEFAULT_OPTIONS),
        model.open(DEFAULT_OPTIONS),
    )
    finish(hog.transcribe(noise(18 * 16 * 320), final=False))
    with pytest.raises(Overloaded, match="nearly full"):
        model.open(DEFAULT_OPTIONS)
    assert steps_of(patient.transcribe(samples, final=False)) == ([], "")
    with pytest.raises(Overloaded, match="pages of memory"):
        finish(starved.transcribe(samples, final=True))
    hog.close()
    finish(patient.transcribe(samples, final=True))
    assert patient.tokens == tokens
