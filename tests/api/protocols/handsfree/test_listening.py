"""Speech through the socket. When turns end and who may interrupt are tested on a virtual clock."""

import asyncio

from tests.api.protocols.handsfree.client import publish
from tests.api.support import ok
from tests.conversation.turn_detection.replay import microphone
from tests.conversation.turn_detection.voices import say
from tests.recordings import normalise

ASK = "List every month of the year."


async def test_audio_can_be_cut_at_odd_byte_counts(serve, call):
    api = await serve()
    visitor = await call(await publish(api))
    await visitor.send_audio(microphone(say(ASK)).tobytes(), size=1001)
    await visitor.next("transcript_flush")
    assert [normalise(line) for line in visitor.lines()] == ["list every month of the year"]
    assert ok(await api.http.get("/v1/usage"))[0]["input_seconds"] > len(say(ASK)) / 16_000


async def test_speech_over_a_reply_gets_an_interrupt(serve, call, llm):
    question, objection = say(ASK), say("Wait, stop.")
    visitor = await call(await publish(await serve({"llm_stall_seconds": 600})))
    llm.script("January", asyncio.Event())
    await visitor.say(question)
    while not visitor.answer:
        await visitor.next("transcript")
    await visitor.say(objection)
    await visitor.next("interrupt")
    assert (visitor.seen[-2]["type"], visitor.seen[-2]["role"]) == ("transcript_flush", "assistant")
    await visitor.next("transcript_flush")
    assert "stop" in visitor.lines()[1].lower()
