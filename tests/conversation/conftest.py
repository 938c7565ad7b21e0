import functools

import pytest

from antiphon.bench.scripted_llm import ScriptedLlm
from antiphon.conversation import Agent, Conversation, Voicing, events
from antiphon.conversation.llm.interface import Sampling
from antiphon.conversation.llm.remote import RemoteLlm, connection_pool
from antiphon.engine.ipc.link import connect
from antiphon.models.text import Script
from tests.conversation.support import VOICE, Caller
from tests.support import until


@pytest.fixture
async def llm():
    async with ScriptedLlm().serve() as llm:
        yield llm


@pytest.fixture
async def engine(engine_socket):
    async with connect([engine_socket]) as engine:
        await until(lambda: engine.ready)
        yield engine


@pytest.fixture
async def call(engine, llm):
    """Starts conversations. Afterwards, each turn must have ended once and left no stream open."""
    callers = []

    def start(model=None, stall_seconds=60, **options):
        voicing = Voicing(VOICE.spec.id, VOICE.name, VOICE.speed, functools.partial(Script, VOICE, live=True))
        agent = Agent(instructions="Be brief.", stt_model="whisper/tiny", voicing=voicing, **options)
        model = model or RemoteLlm(
            pool, llm.base_url, "secret", Sampling("scripted", 0.3, 400), stall_seconds
        )
        callers.append(caller := Caller(llm))
        caller.conversation = Conversation(agent, engine, model, caller.events.append)
        return caller

    async with connection_pool() as pool:
        yield start
        for caller in callers:
            caller.conversation.interrupt()
            for turn in {event.turn for event in caller.events}:
                endings = [isinstance(event, events.Ended) for event in caller.events if event.turn == turn]
                assert endings[-1] and sum(endings) == 1
        assert not engine.links[0].streams
