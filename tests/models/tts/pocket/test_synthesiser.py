"""Streaming, batching and the freeing of state, on a small Phonon."""

import asyncio
import contextlib
import itertools

import numpy as np
import pytest

from antiphon.audio import SPEAK_RATE, to_pcm
from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.engine.scheduling.stages import Step
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.errors import InvalidInput, Overloaded
from antiphon.models import catalog
from antiphon.models.text.narration import narrate
from antiphon.models.tts.pocket import tempo
from antiphon.models.tts.pocket.config import FRAME
from antiphon.models.tts.pocket.sizing import MAX_TOKENS, STEP
from tests.models.tts.pocket import oracles
from tests.models.tts.pocket.oracles import PHONON, POCKET, churn, speak, worst_frame

CALLERS = [
    (text, PHONON.voices[seed % 4], seed)
    for seed, text in enumerate(["Yes.", "A text of two tiles,", "So?", "On time.", "Hi", "Not yet."])
]


def chunks(work):
    """What each step of a lone caller gives it, which may be nothing."""
    item = next(work)
    with contextlib.suppress(StopIteration):
        while True:
            item = work.send(*item.stage.launch([item.input])())
            yield [] if isinstance(item, Step) else item
            item = item if isinstance(item, Step) else next(work)


@pytest.mark.parametrize(
    "way", [{}, {"workers": 2}, {"buckets": (1, 3, 8)}], ids=["in turn", "overlapped", "padded"]
)
def test_batched_equals_solo_whatever_memory_held_before(toy, toy_folder, way):
    model = oracles.load(toy_folder, PHONON, pieces=4, **way)
    together = churn([speak(model, *caller) for caller in CALLERS], joins_every=7)
    for got, caller in zip(together, CALLERS, strict=True):
        assert worst_frame(got, *churn([speak(toy, *caller)])) < 1e-3
    assert model.slots.free == 4


def test_audio_leaves_from_the_first_frame_and_a_runaway_stops_by_its_text(toy):
    frames = [len(pcm) // FRAME for pcm in chunks(toy.speak("Seven", "easton", 1.0))]
    assert frames[:7] == [1, 1, 0, 2, 2, STEP, STEP], "the decoder falls a step behind the flow model"
    assert sum(frames) == np.ceil((len("▁Seven.") / 3 + 2) * 12.5)


def test_a_cancelled_or_refused_piece_holds_nothing(toy_folder):
    model = oracles.load(toy_folder, PHONON, pieces=3, pages=10)
    free = model.pages.free
    works = [model.speak("Hello there.", "zoey", 1.0) for _ in range(4)]
    for work in works[:3]:
        next(work)
    with pytest.raises(Overloaded, match="places"):
        next(works[3])
    for work in works:
        work.close()
    with pytest.raises(InvalidInput, match=str(MAX_TOKENS)):
        next(model.speak("a" * MAX_TOKENS, "zoey", 1.0))
    assert (model.slots.free, model.pages.free) == (3, free)


def test_the_last_pages_are_kept_for_pieces_that_have_begun(toy_folder):
    model = oracles.load(toy_folder, PHONON, pages=10)
    begun = model.speak("a" * 130, "zoey", 1.0)
    steps = chunks(begun)
    next(steps)
    with pytest.raises(Overloaded, match="nearly full"):
        next(model.speak("Hi.", "zoey", 1.0))
    list(itertools.islice(steps, 6))
    assert model.pages.free == 0


@pytest.mark.parametrize("speed", [0.75, 1.05, 1.5])
def test_tempo_changes_the_length_and_keeps_the_pitch(speed):
    tone = to_pcm(0.3 * np.sin(2 * np.pi * 220 * np.arange(25 * FRAME) / SPEAK_RATE))
    stretcher, edges = tempo.Tempo(speed), [0, 1, 2, *range(4, 25, 4), 25]
    parts = [stretcher.push(tone[a * FRAME : b * FRAME], b == 25) for a, b in itertools.pairwise(edges)]
    pcm = np.concatenate(parts)
    assert len(parts[1]), "it holds back less than two frames"
    assert len(pcm) == pytest.approx(len(tone) / speed, rel=0.02)
    assert np.abs(np.fft.rfft(pcm)).argmax() * SPEAK_RATE / len(pcm) == pytest.approx(220, abs=2)


async def test_callers_share_batches_in_the_engine_at_their_own_speeds(toy):
    async def seconds(speed):
        voice = catalog.choose_voice([POCKET.id, PHONON.id], voice="easton", speed=speed)
        return sum([len(chunk) async for chunk in narrate(client, voice, "It is $5.")]) / 2 / SPEAK_RATE

    with local.running(Models(tts={PHONON.id: toy}), Tuning()) as (engine, _):
        client = local.attach(engine)
        slow, plain, fast = await asyncio.gather(*map(seconds, (0.75, 1.0, 1.5)))
    assert plain == pytest.approx(len("▁It▁is▁five▁dollars.") / 3 + 2, abs=0.1)
    assert (slow, fast) == pytest.approx((plain / 0.75, plain / 1.5), rel=0.02)
    assert engine.scheduler.totals["phonon.speak"].largest_batch == 3


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"provider": "pocket", "speed": 1.05}, "pocket/100m-int8 accepts 1."),
        ({"provider": "phonon", "speed": 1.6}, "accepts 0.75 to 1.5"),
        ({"provider": "phonon", "voice": "alba"}, "It has: easton, harper"),
        ({"provider": "kitten", "voice": "jasper"}, "It has: Jasper, Bella"),
        ({"provider": "kitten", "model": "mini-0.8"}, "kitten/nano-0.8, kitten/micro-0.8"),
    ],
)
def test_a_wrong_choice_is_told_the_valid_ones(choice, message):
    with pytest.raises(InvalidInput, match=message):
        catalog.choose_voice(list(catalog.VOICE_MODELS), **choice)


def test_defaults():
    chosen = [
        catalog.choose_voice(list(catalog.VOICE_MODELS), name) for name in ("pocket", "phonon", "kitten")
    ]
    assert [(each.spec.model, each.name, each.speed) for each in chosen] == [
        ("100m-int8", "alba", 1),
        ("31m-en", "easton", 1.05),
        ("nano-0.8", "Jasper", 1.05),
    ]
