"""A conversation on the real engine and a scripted LLM, with its events kept."""

import json

import numpy as np
import soxr

from antiphon.audio import LISTEN_RATE, SPEAK_RATE
from antiphon.conversation import Tool, events
from antiphon.models import catalog
from antiphon.models.text import Script
from tests.support import until

VOICE = catalog.choose_voice(["piper/ljspeech-medium"])
PATIENCE = 60  # seconds: a failure, on however loaded a machine


async def spoken(engine, text, rate=LISTEN_RATE):
    """`text` as a microphone would deliver it."""
    script = Script(VOICE, live=False)
    with engine.speak(VOICE.spec.id, VOICE.name, 1.0, live=False) as speech:
        for piece in script.feed(text) + script.finish():
            speech.say(piece.phonemes, piece.pause)
        speech.finish()
        pcm = b"".join([audio.pcm async for audio in speech])
    margin = bytes(rate // 5 * 2)
    return margin + soxr.resample(np.frombuffer(pcm, np.int16), SPEAK_RATE, rate).tobytes() + margin


def tool_results(request):
    """By call ID, checking that each call in an LLM request is followed by exactly one result."""
    results, waiting = {}, []
    for message in request["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
            results[message["tool_call_id"]] = json.loads(message["content"])
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls", ())]
            assert all(
                json.loads(c["function"]["arguments"]) is not None for c in message.get("tool_calls", ())
            )
    assert not waiting
    return results


class Recorded:
    """A tool's executor that keeps its requests. Given a `gate`, it waits for it."""

    def __init__(self, result=None, gate=None):
        self.requests = []
        self._result = {"ok": True} if result is None else result
        self._gate = gate

    def tool(self, name, **options):
        parameters = {"type": "object", "properties": {"n": {"type": "integer"}}}
        return Tool(name=name, description=name, parameters=parameters, run=self._run, **options)

    async def _run(self, request):
        self.requests.append(request)
        if self._gate:
            await self._gate.wait()
        if isinstance(self._result, Exception):
            raise self._result
        return self._result


class Caller:
    def __init__(self, llm):
        self.events = []
        self.conversation = None
        self._llm = llm
        self._turns = 0

    def of(self, kind):
        """The current turn's events."""
        return [e for e in self.events if isinstance(e, kind) and e.turn == self.turn]

    @property
    def turn(self):
        return str(self._turns)

    @property
    def text(self):
        return "".join(event.delta for event in self.of(events.Text))

    def say(self, text, context=None, **options):
        self._turns += 1
        self.conversation.reply_to(self.turn, text, context or {}, **options)

    def record(self, pcm):
        self._turns += 1
        self.conversation.listen(self.turn)
        for start in range(0, len(pcm), 3200):
            self.conversation.hear(pcm[start : start + 3200])

    async def next(self, kind):
        await until(lambda: self.of(kind) or self.of(events.Ended))
        assert self.of(kind), self.of(events.Ended)
        return self.of(kind)[0]

    async def ask(self, text="Hello.", ending=events.Done, **options):
        self.say(text, **options)
        return await self.next(ending)

    async def history(self):
        """The messages that the next turn is given, without the system message and its own."""
        self._llm.script("...")
        await self.ask("Next.")
        tool_results(self._llm.requests[-1])
        return self._llm.requests[-1]["messages"][1:-1]
