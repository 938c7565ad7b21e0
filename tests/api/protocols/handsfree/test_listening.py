"""Callers at real-time pace. They share one server and talk at once, since most of a call is waiting."""

import asyncio
import json
import re

import numpy as np
import pytest

from antiphon.audio import LISTEN_RATE
from antiphon.bench.scripted_llm import Call
from tests import recordings, support
from tests.api.protocols.handsfree.client import Room, publish
from tests.conversation.turn_detection.replay import microphone
from tests.conversation.turn_detection.voices import MONTHS, cough, hum, say, trimmed
from tests.recordings import normalise, silence

ASK, STOP = "List every month of the year.", "Wait, stop."
CANCEL, EMAILS = "Cancel my order", "confirmation emails."
BACKCHANNEL = ("Mm-hm.", "am_adam")


class Scene:
    """One caller, and the LLM requests that were made for them."""

    def __init__(self, room, requests):
        self.room, self.visitor, self.requests = room, room.visitor, requests

    async def turns(self, count):
        await self.room.wait(
            lambda: len(self.visitor.lines()) >= count and self.history[-1:] == self.last_line
        )
        return [normalise(line) for line in self.visitor.lines()]

    @property
    def last_line(self):
        return [("user", self.visitor.lines()[-1])]

    @property
    def history(self):
        messages = self.requests[-1]["messages"][1:] if self.requests else []
        return [(m["role"], m["content"]) for m in messages if "who" not in (m["content"] or "")[-40:]]


@pytest.fixture
def play(serve, call, llm):
    """Runs scenes side by side. Each is a function of a Scene, its LLM's answer, and its echo."""

    async def run(*scenes):
        api = await serve({"live_per_slug": 99, "live_per_address": 99})
        await api.change_project(liveCalls=99)
        door, requests = await publish(api), [[] for _ in scenes]

        def answer(request):
            who = int(re.search(r'who\\":\\"(\d+)', json.dumps(request))[1])
            requests[who].append(request)
            return scenes[who][1](request)

        async def act(who):
            scene, _, echo = scenes[who]
            async with Room(await call(door, {"who": str(who)}), echo) as room:
                await scene(Scene(room, requests[who]))
                assert not room.visitor.of("error")

        llm.answer = answer
        normalise("")  # loads it, before anyone is talking
        async with asyncio.TaskGroup() as group:
            for who in range(len(scenes)):
                group.create_task(act(who))

    return run


def okay(request):
    return ["Okay."]


def months(request):
    """A reply that never ends, so that the agent is still at it however slow the machine is."""
    return (
        ["Okay."] if "stop" in request["messages"][-1]["content"].lower() else [MONTHS, " ", asyncio.Event()]
    )


def endless(request):
    return [asyncio.Event()]


def click(request):
    last = request["messages"][-1]
    target = "emails" if "mail" in last["content"] else "order"
    return ["Done."] if last["role"] == "tool" else [Call("web_click", {"target": target})]


async def noise_is_no_turn(scene):
    hiss = np.random.default_rng(0).normal(0, 600, 2 * LISTEN_RATE).astype(np.int16)
    await scene.visitor.send("audio", audio="")
    await scene.room.say(np.concatenate([silence(2), hiss, silence(1)]))
    assert not scene.requests
    await scene.room.say(say(ASK))
    assert await scene.turns(1) == ["list every month of the year"]


async def a_long_pause_loses_nothing(scene):
    await scene.room.say(np.concatenate([say(ASK), silence(5), say(EMAILS)]))
    await scene.room.wait(lambda: "emails" in "".join(scene.visitor.lines()))
    assert normalise(" ".join(scene.visitor.lines())) == "list every month of the year confirmation emails"


async def a_short_pause_is_one_turn_and_runs_no_tool(scene):
    await scene.room.say(np.concatenate([say(CANCEL), silence(0.4), say(EMAILS)]))
    await scene.room.wait(lambda: scene.visitor.of("function_result"))
    assert [normalise(line) for line in scene.visitor.lines()] == ["cancel my order confirmation emails"]
    assert [frame["arguments"] for frame in scene.visitor.of("function_call")] == [{"target": "emails"}]


async def only_speech_interrupts(scene):
    await scene.room.say(say(ASK))
    await scene.room.hear_reply(1.5)
    for noise in (cough(0), hum(0), say(*BACKCHANNEL)):
        await scene.room.say(noise, after=0.8)
    assert not scene.visitor.of("interrupt")
    await scene.room.say(say(STOP))
    await scene.room.wait(lambda: "stop" in "".join(scene.visitor.lines()).lower())
    assert len(scene.visitor.of("interrupt")) == 1


async def only_what_was_played_is_remembered(scene):
    await scene.room.say(say(ASK))
    await scene.room.hear_reply(4)
    await scene.room.say(say(STOP))
    assert (await scene.turns(2))[1].endswith("stop")
    remembered = dict(scene.history)["assistant"]
    assert scene.visitor.answer.startswith(MONTHS)
    assert MONTHS.startswith(remembered)
    assert "March" in remembered
    assert "thirty days" not in remembered


async def a_reply_that_was_never_heard_is_forgotten(scene):
    await scene.room.say(say(ASK))
    await scene.room.wait(lambda: scene.visitor.lines())
    await scene.room.say(say(STOP))
    assert (await scene.turns(2))[1].endswith("stop")
    assert [role for role, _ in scene.history] == ["user", "user"]


async def test_synthesised_callers(play):
    for text in (ASK, STOP, CANCEL, EMAILS):
        say(text)  # now, since making one would stall every microphone
    say(*BACKCHANNEL)
    await play(
        (noise_is_no_turn, okay, 0),
        (a_long_pause_loses_nothing, okay, 0),
        (a_short_pause_is_one_turn_and_runs_no_tool, click, 0),
        (only_speech_interrupts, months, 0.1),
        (only_what_was_played_is_remembered, months, 0),
        (a_reply_that_was_never_heard_is_forgotten, endless, 0),
    )


async def test_audio_can_be_cut_at_odd_byte_counts(serve, call):
    visitor = await call(await publish(await serve()))
    await visitor.send_audio(microphone(say(ASK)).tobytes(), size=1001)
    await visitor.next("transcript_flush")
    assert [normalise(line) for line in visitor.lines()] == ["list every month of the year"]


async def test_a_turn_ends_when_the_audio_just_stops(serve, call):
    visitor = await call(await publish(await serve()))
    await visitor.send_audio(microphone(say(ASK), after=0.05).tobytes())
    await visitor.next("transcript_flush")
    assert [normalise(line) for line in visitor.lines()] == ["list every month of the year"]


@pytest.mark.parametrize("seconds", [5, pytest.param(62, marks=pytest.mark.slow)])
async def test_recorded_callers(play, speech_dir, seconds):
    clips, said = [], []
    for file, text in support.transcripts(speech_dir).items():
        if file.name.startswith(("1998", "533")) and sum(map(len, clips)) < seconds * LISTEN_RATE:
            clips.append(trimmed(recordings.read(file)))
            said.append(text)

    async def every_part_is_heard_once(scene):
        whole, lines = " ".join(said), scene.visitor.lines
        await scene.room.say(np.concatenate(clips))
        await scene.room.wait(lambda: len(" ".join(lines())) > 0.85 * len(whole))
        assert recordings.error_rate([whole], [" ".join(lines())]) < 0.5

    def one_word(name, before):
        async def is_a_turn(scene):
            await scene.room.say(recordings.read(speech_dir / "short" / name), before)
            (heard,) = await scene.turns(1)
            assert len(heard.split()) in (1, 2)  # which word is too much to ask of the smallest recogniser

        return is_a_turn, okay, 0

    await play(
        (every_part_is_heard_once, okay, 0),
        one_word("1_jackson_0.wav", 0),
        one_word("0_jackson_0.wav", 0.5),
        one_word("3_jackson_0.wav", 2),
    )
