"""One worker with two engines, over real sockets."""

import asyncio
import contextlib

import pytest

from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.engine.ipc import link, service
from antiphon.engine.scheduling.admission import Admission
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.errors import Overloaded, Unavailable
from tests.engine.virtual import Tones
from tests.support import until

PLACES = 2  # of each engine


class Pair:
    def __init__(self, folder):
        self.sockets = [str(folder / name) for name in "ab"]
        self.engines, self.client = {}, None
        self._stacks = [contextlib.AsyncExitStack() for _ in self.sockets]

    async def start(self, index, places=PLACES):
        """A new engine, which knows nothing of any before it."""
        stack = self._stacks[index]
        engine, _ = stack.enter_context(local.running(Models(tts={"tones": Tones()}), Tuning()))
        engine.admission = Admission(max_load=0, min_calls=places, turn_cost=1)
        self.engines[index] = engine
        await stack.enter_async_context(service.listening(engine, self.sockets[index]))
        await until(lambda: self.client.links[index].status)

    async def stop(self, index):
        await self._stacks[index].aclose()
        await until(lambda: not self.client.links[index].status)

    async def calls(self):
        """An engine answers in order, so it has by then handled all that was sent before."""
        return [status.calls for status in await self.client.inspect()]


@pytest.fixture
async def pair(tmp_path_factory):
    pair = Pair(tmp_path_factory.mktemp("pair"))
    async with link.connect(pair.sockets) as pair.client:
        await asyncio.gather(pair.start(0), pair.start(1))
        yield pair
        await asyncio.gather(pair.stop(0), pair.stop(1))


def speak(client):
    return client.speak("tones", "", 1.0, live=True)


async def samples(speech):
    with speech:
        speech.say("a", 0.0)
        speech.finish()
        return sum([len(chunk.pcm) // 2 async for chunk in speech])


async def fill(client, calls):
    for _ in range(2 * PLACES):
        await calls.enter_async_context(client.place())


async def test_streams_are_shared_evenly(pair):
    streams = [speak(pair.client) for _ in range(10)]
    assert await asyncio.gather(*map(samples, streams)) == [2400] * 10
    assert [status.stages["tones.vocode"].jobs for status in await pair.client.inspect()] == [5, 5]


async def test_a_lost_engine_fails_only_its_own_streams_and_the_other_takes_new_ones(pair):
    first, second = speak(pair.client), speak(pair.client)
    await pair.stop(0)
    with pytest.raises(Unavailable):
        await samples(first)
    assert await samples(second) == await samples(speak(pair.client)) == 2400


async def test_a_call_is_refused_only_when_both_are_full(pair):
    async with contextlib.AsyncExitStack() as calls:
        await fill(pair.client, calls)
        assert await pair.calls() == [PLACES, PLACES]
        with pytest.raises(Overloaded):
            await calls.enter_async_context(pair.client.place())
    assert await pair.calls() == [0, 0]


async def test_a_restarted_engine_counts_the_calls_that_it_had_admitted_even_with_less_room(pair):
    async with contextlib.AsyncExitStack() as calls:
        await fill(pair.client, calls)
        for _ in range(2):
            await pair.stop(0)
            await pair.start(0, places=1)
            assert await pair.calls() == [PLACES, PLACES]
        with pytest.raises(Overloaded):
            await calls.enter_async_context(pair.client.place())
    assert await pair.calls() == [0, 0]


async def test_a_call_that_ends_while_its_engine_is_down_is_not_counted(pair):
    async with contextlib.AsyncExitStack() as calls:
        await fill(pair.client, calls)
        await pair.stop(0)
    await pair.start(0)
    assert await pair.calls() == [0, 0]
