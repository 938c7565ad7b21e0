"""Batches, on a small network of the same structure."""

import asyncio
import random

import numpy as np
import pytest

from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.models.tts.kokoro.synthesiser import GPU_BUCKETS
from tests.kernels.harness import poisoned_memory
from tests.models.tts.kokoro.helpers import LONG, SPEC, decibels_apart, plan, seeded, speak


def random_requests(count, seed):
    draw = random.Random(seed)
    return [
        (LONG[: draw.randint(1, 12)], draw.choice(SPEC.voices), draw.uniform(*SPEC.speeds))
        for _ in range(count)
    ]


@pytest.mark.parametrize("count", [1, 5])
def test_padding_to_a_bucket_changes_nothing(count):
    requests, plain = random_requests(count, count), seeded()
    with poisoned_memory():
        padded = speak(seeded(buckets=GPU_BUCKETS), *requests)
    for request, pcm in zip(requests, padded, strict=True):
        assert pcm.std() > 100
        assert decibels_apart(pcm, *speak(plain, request)) < 0.1


def test_every_batch_that_a_stage_allows_has_a_graph():
    model = seeded(buckets=GPU_BUCKETS)
    for stage, buckets in zip((model.plan, model.vocode), GPU_BUCKETS, strict=True):
        for count in (1, 2, 9, stage.max_rows):
            for total in (3 * count, 777, stage.max_size):
                batch = buckets.fit([total // count] * count)
                assert batch.rows in buckets.sizes
                assert len(batch.starts) == len(buckets.fit([3], batch.rows).starts)


def test_seeded_weights_speak_at_a_natural_pace():
    [planned] = plan(seeded(), (LONG, "af_heart", 1.0))
    assert 2.3 < planned.frames.mean() < 3.3


async def test_callers_who_join_and_cancel_at_random_get_their_solo_audio():
    model, requests, draw = seeded(), random_requests(14, 0), random.Random(0)

    async def hear(engine, request, turn=None, cancels=False):
        if turn:
            await turn
        with engine.speak(SPEC.id, *request[1:], live=True) as speech:
            speech.say(request[0], 0)
            speech.finish()
            if cancels:
                await engine.inspect()
                return None
            return np.frombuffer(b"".join([chunk.pcm async for chunk in speech]), np.int16)

    async with local.run(Models(tts={SPEC.id: model})) as engine:
        solo = [await hear(engine, request) for request in requests]
        callers = []
        for index, request in enumerate(requests):
            # Half arrive at once, and the rest as earlier ones leave.
            turn = draw.choice(callers) if index >= len(requests) // 2 else None
            callers.append(asyncio.create_task(hear(engine, request, turn, cancels=index % 4 == 1)))
        together = await asyncio.gather(*callers)
        [status] = await engine.inspect()

    for stage in status.stages.values():
        assert stage.largest_batch > 1
    for alone, batched in zip(solo, together, strict=True):
        assert batched is None or decibels_apart(alone, batched) < 0.1
