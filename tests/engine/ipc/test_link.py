import asyncio
import random

import pytest

from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.engine.ipc import link, service
from antiphon.engine.ipc import messages as m
from antiphon.engine.ipc.channel import Channel
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.errors import InvalidInput, Overloaded, Unavailable
from tests.engine.virtual import Tones
from tests.support import until


@pytest.fixture
async def engine():
    with local.running(Models(tts={"tones": Tones()}), Tuning(max_streams=50)) as (engine, _):
        yield engine


@pytest.fixture
def socket(tmp_path_factory):
    return str(tmp_path_factory.mktemp("link") / "engine")


async def samples(client, phonemes):
    with client.speak("tones", "", 1.0, live=True) as speech:
        speech.say("a" * phonemes, 0.0)
        speech.finish()
        return sum([len(chunk.pcm) // 2 async for chunk in speech])


async def test_two_workers_with_the_same_stream_ids_each_get_their_own(engine, socket):
    async with (
        service.listening(engine, socket),
        link.connect([socket]) as one,
        link.connect([socket]) as two,
    ):
        await until(lambda: one.ready and two.ready)
        lengths = await asyncio.gather(*(samples((one, two)[count % 2], count) for count in range(1, 41)))
        (status,) = await one.inspect()
    assert lengths == [2400 * count for count in range(1, 41)]
    assert status.stages["tones.vocode"].jobs == 40 > status.stages["tones.vocode"].batches


async def test_a_lost_engine_fails_its_streams_and_is_found_again(engine, socket):
    async with link.connect([socket]) as client:
        async with service.listening(engine, socket):
            await until(lambda: client.ready)
            speech = client.speak("tones", "", 1.0, live=True)
            assert client.models
        with pytest.raises(Unavailable):
            await anext(speech)
        with pytest.raises(Unavailable):
            await samples(client, 1)
        async with service.listening(engine, socket):
            await until(lambda: client.ready)
            assert await samples(client, 1) == 2400


async def test_a_workers_streams_end_with_it(engine, socket):
    async with service.listening(engine, socket):
        async with link.connect([socket]) as client:
            await until(lambda: client.ready)
            client.speak("tones", "", 1.0, live=True)
            await until(lambda: engine.stream_count == 1)
        await until(lambda: engine.stream_count == 0)


async def test_refusals_keep_their_kind_across_the_link(engine, socket):
    async with service.listening(engine, socket), link.connect([socket]) as client:
        await until(lambda: client.ready)
        with pytest.raises(InvalidInput, match="Loaded: tones"):
            await anext(client.speak("other", "", 1.0, live=True))
        streams = [client.speak("tones", "", 1.0, live=True) for _ in range(51)]
        with pytest.raises(Overloaded):
            await anext(streams[-1])


async def test_messages_of_any_size_arrive_whole_and_in_order(socket):
    chance, received, channels = random.Random(0), [], []
    sizes = [0, 1, 3_000_000, *(chance.randrange(100_000) for _ in range(100))]
    sent = [m.Feed(index, chance.randbytes(size)) for index, size in enumerate(sizes)]

    def channel():
        return Channel(m.Request, lambda opened: channels.append(opened) or received.append)

    loop = asyncio.get_running_loop()
    async with await loop.create_unix_server(channel, socket):
        _, sender = await loop.create_unix_connection(channel, socket)
        for message in sent:
            sender.send(message)
            if chance.random() < 0.5:
                await asyncio.sleep(0)
        await until(lambda: len(received) == len(sent))
        for each in channels:
            each.close()
    assert received == sent


@pytest.mark.parametrize("phonemes", ["half a pair \ud83d", object()])
async def test_a_request_that_cannot_be_encoded_fails_only_its_stream(engine, socket, phonemes):
    async with service.listening(engine, socket), link.connect([socket]) as client, asyncio.timeout(20):
        await client.wait_ready()
        speech = client.speak("tones", "", 1.0, live=True)
        speech.say(phonemes, 0.0)
        assert await samples(client, 1) == 2400
        with pytest.raises(InvalidInput, match="cannot be encoded"):
            await anext(speech)
        assert engine.stream_count == 0


async def test_an_event_that_cannot_be_encoded_fails_only_its_stream(engine, socket):
    async with service.listening(engine, socket), link.connect([socket]) as client, asyncio.timeout(20):
        await client.wait_ready()
        speech = client.speak("tones", "", 1.0, live=True)
        await until(lambda: engine.stream_count)
        [connection] = engine.connections
        connection.streams[speech.id].send(m.Delta(speech.id, "\ud83d"))
        with pytest.raises(Unavailable, match="cannot be encoded"):
            await anext(speech)
        assert await samples(client, 1) == 2400
        assert engine.stream_count == 0
