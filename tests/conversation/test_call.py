"""A call's timers, queue and commands."""

import asyncio
import dataclasses
import functools
import random

import pytest

from antiphon.bench.scripted_llm import CallTool
from antiphon.conversation import commands, events
from antiphon.conversation.endings import EndReason
from antiphon.conversation.llm.history import Exchange, Round
from antiphon.conversation.tools.interface import END_CALL, Tool
from antiphon.conversation.transport import LISTEN_FORMAT, AudioFormat, Converter, Transport
from tests.conversation.support import Recorded, spoken
from tests.conversation.turn_detection.voices import say
from tests.conversation.virtual import now
from tests.recordings import normalise

MONTHS = "January, February, March, April, May, June, July, August, September, October, November, December."


async def ending(caller):
    """Why the call ends, and when."""
    await caller.call.ended.wait()
    return caller.call.cause.reason, pytest.approx(now(), abs=0.03)


async def test_a_call_expires_however_busy(call):
    caller, began_at = call(limits={"max_seconds": 300}), now()
    for _ in range(14):
        await asyncio.sleep(20)
        await caller.send(commands.Ping())
    assert await ending(caller) == (EndReason.EXPIRED, began_at + 300)
    assert len(caller.of(events.Pong)) == 14


async def test_idleness_begins_when_the_reply_has_played(call, llm):
    llm.script(15.0, MONTHS)
    caller, asked_at = call(limits={"idle_seconds": 2}), now()
    metrics = (await caller.ask()).metrics
    played_at = asked_at + metrics.first_audio_ms / 1000 + metrics.output_seconds
    assert await ending(caller) == (EndReason.IDLE, played_at + 2)


async def test_an_open_microphone_does_not_keep_a_hands_free_call_alive(call):
    caller, began_at = call(turn_mode="auto", limits={"silence_seconds": 5}), now()
    for _ in range(45):
        await caller.send(commands.Audio(bytes(3_200)))
        await asyncio.sleep(0.1)
    assert await ending(caller) == (EndReason.IDLE, began_at + 5)


async def test_the_idle_limit_and_the_hands_free_time_follow_the_turn_mode(call):
    caller = call(limits={"idle_seconds": 90, "silence_seconds": 5})
    for mode, seconds in (("auto", 3), ("manual", 50), ("auto", 0)):
        await caller.send(commands.Update(turn_mode=mode))
        await asyncio.sleep(seconds)
    switched_at = now()
    assert await ending(caller) == (EndReason.IDLE, switched_at + 5)
    assert caller.call.hands_free_seconds == pytest.approx(3 + 5, abs=0.01)


async def test_turns_must_be_apart(call, llm):
    caller = call(limits={"turn_gap_seconds": 0.5})
    for wait, turn in ((0, "first"), (0.39, "early"), (0.02, "jittered")):
        await asyncio.sleep(wait)
        await caller.send(commands.Start(turn))
    await caller.next(events.Listening)
    assert [event.turn for event in caller.events if isinstance(event, events.Refused)] == ["early"]
    assert caller.call.turn_id == "jittered"


async def test_a_stream_of_audio_outside_a_recording_ends_the_call(call):
    caller = call(limits={"stray_audio_bytes": 6_400})
    await caller.send(commands.Audio(bytes(6_400)))
    assert not caller.call.ended.is_set()
    await caller.send(commands.Audio(bytes(2)))
    assert caller.call.cause.reason is EndReason.STRAY_AUDIO


async def test_only_unread_events_count_toward_the_queue(call):
    caller = call(limits={"queue_bytes": 1_000})
    for _ in range(100):
        await caller.send(commands.Ping())
        await asyncio.sleep(0.01)
    assert not caller.call.ended.is_set()
    for _ in range(100):
        await caller.send(commands.Ping())
    await caller.delivering
    assert caller.call.cause.reason is EndReason.SLOW_CLIENT and len(caller.of(events.Pong)) == 100


@pytest.mark.parametrize(
    "coded", [AudioFormat(8_000, "mulaw"), AudioFormat(8_000, "alaw"), AudioFormat(44_100)]
)
async def test_both_sides_are_understood_in_the_transports_format(call, engine, llm, coded):
    llm.script("Please close the window.")
    caller = call(transport=Transport(coded, coded, frame_bytes=161))
    pcm = bytes(6_400) + say("List every month of the year.").tobytes() + bytes(6_400)
    await caller.record(Converter(LISTEN_FORMAT, coded).convert(pcm, last=True), size=333)
    await caller.send(commands.Commit())
    metrics = (await caller.next(events.Done)).metrics
    # A telephone's band leaves out what tells "s" from "f", so rounding decides between them.
    first_words = ("list", "lift") if coded.rate == 8_000 else ("list",)
    heard = normalise(caller.of(events.Transcript)[-1].text)
    assert heard in [f"{first} every month of the year" for first in first_words]
    assert metrics.input_seconds == pytest.approx(len(pcm) / 32_000, abs=0.001)

    frames = [bytes(event.data) for event in caller.of(events.Audio)]
    assert all(0 < len(frame) <= 161 and len(frame) % coded.sample_bytes == 0 for frame in frames)
    reply = Converter(coded, LISTEN_FORMAT).convert(b"".join(frames), last=True)
    assert len(reply) / 32_000 == pytest.approx(metrics.output_seconds, abs=0.001)
    with engine.listen("whisper/base", partials=False) as listening:
        listening.feed(reply)
        listening.finish()
        assert "window" in (await anext(listening)).text.lower()


async def test_the_agent_and_history_change_between_turns(call, llm):
    caller = call()
    llm.script("One", resumed := asyncio.Event(), " two.")
    await caller.say("Count.")
    await caller.next(events.Text)
    earlier = Exchange("I am Ada.", [Round("Hello, Ada.")])
    await caller.send(commands.Update(history=[earlier]))
    assert "during a turn" in (await caller.next(events.Refused)).message
    await caller.send(commands.Update(agent=dataclasses.replace(caller.call.agent, instructions="Rhyme.")))
    resumed.set()
    await caller.next(events.Done)

    await caller.send(commands.Update(history=[earlier, *caller.call.history]))
    assert [m["content"] for m in await caller.history()] == [
        "I am Ada.",
        "Hello, Ada.",
        "Count.",
        "One two.",
    ]
    assert [request["messages"][0]["content"][:5] for request in llm.requests] == ["Be br", "Rhyme"]


async def test_the_turn_mode_changes_between_turns(call, engine):
    caller, question = call(), await spoken(engine, "What is the weather like today?")
    await caller.ask("First.")
    await asyncio.sleep(2)
    await caller.send(commands.Update(turn_mode="auto"), commands.Start("refused"))
    await caller.send(commands.Audio(question + bytes(64_000)))
    await asyncio.sleep(5)
    await caller.send(commands.Update(turn_mode="manual"))
    await caller.record(question)
    await caller.send(commands.Commit())
    await caller.next(events.Done)
    assert [event.turn for event in caller.events if isinstance(event, events.Refused)] == ["refused"]
    assert ["weather" in exchange.utterance for exchange in caller.call.history] == [False, True, True]


async def test_the_clients_word_on_playback_replaces_the_estimate(call, llm):
    llm.script(MONTHS)
    caller = call()
    done = await caller.ask()
    await asyncio.sleep(30)
    await caller.send(commands.Played(done.turn, 0.0), commands.Cancel())
    assert await caller.history() == [{"role": "user", "content": "Hello."}]


async def test_a_late_report_of_where_playback_stopped_corrects_the_history(call, llm):
    llm.script(MONTHS)
    caller = call()
    done = await caller.ask()
    await caller.send(commands.Cancel(), commands.Start("next"))
    for seconds, heard in ((1_000, MONTHS), (done.metrics.output_seconds / 2, None), (-1, "Hello.")):
        await caller.send(commands.Played(done.turn, seconds, stopped=True))
        last = caller.call.history[0].messages()[-1]["content"]
        assert last == heard if heard else "March" in last and "October" not in last


@pytest.mark.parametrize("lag", [0, 3])
async def test_the_agent_hangs_up_once_its_goodbye_has_played(call, llm, lag):
    llm.script(CallTool("end_call", {}))
    llm.script("Goodbye, and thank you for calling.")
    caller, asked_at = call(tools=[END_CALL]), now()
    done = await caller.ask()
    played_at = asked_at + done.metrics.first_audio_ms / 1000 + done.metrics.output_seconds
    for _ in range(2 * lag):
        await asyncio.sleep(0.5)
        await caller.send(commands.Played(done.turn, 0))
        played_at = now() + done.metrics.output_seconds
    assert await ending(caller) == (EndReason.AGENT_HUNG_UP, played_at)


@pytest.mark.parametrize("turn_mode", ["manual", "auto"])
async def test_a_new_turn_during_the_goodbye_keeps_the_call(call, llm, turn_mode):
    llm.script("Goodbye, and thank you for calling.", CallTool("end_call", {}))
    caller = call(tools=[END_CALL], turn_mode=turn_mode)
    await caller.ask()
    await caller.ask("One more thing.")
    assert (await ending(caller))[0] is EndReason.IDLE
    assert any(isinstance(event, events.Interrupted) for event in caller.events) == (turn_mode == "auto")


async def test_a_run_of_keys_is_one_turn(call):
    caller = call(turn_mode="auto")
    for key, pause in (("4", 1.9), ("2", 2.1), ("7", 0.1), ("#", 0.5)):
        await caller.send(commands.Digit(key))
        await asyncio.sleep(pause)
    assert [exchange.utterance.split()[-1] for exchange in caller.call.history] == ["42)", "7#)"]


async def test_a_clients_result_reaches_the_history_though_a_cancel_follows_it(call, llm):
    async def run(request):
        with caller.call.client_results.expect(request.id) as result:
            return await result

    llm.script(CallTool("ask", {}))
    caller = call(tools=[Tool(name="ask", kind="client", description="Asks.", parameters={}, run=run)])
    await caller.say("Go.")
    request = (await caller.next(events.ToolStarted)).request
    answers = [commands.ToolResult(each, {"for": each}) for each in ("unknown", request.id)]
    await caller.send(*answers, commands.ToolResult(request.id, "again"), commands.Cancel())
    assert request.id in (await caller.history())[-2]["content"]


@pytest.mark.parametrize("seed", range(4))
async def test_any_run_of_commands_leaves_a_call_that_answers(call, llm, seed):
    def answer(request):
        return ["Yes."] if request["messages"][-1]["role"] == "tool" else ["No.", 0.2, CallTool("look", {})]

    llm.answer, choose = answer, random.Random(seed).choice
    caller = call(tools=[Recorded().tool("look")], limits={"stray_audio_bytes": 10**9})
    for step in range(60):
        played = commands.Played(caller.call.turn_id, choose([0, 0.2, 9]), choose([False, True]))
        updates = [
            commands.Update(turn_mode="auto"),
            commands.Update(turn_mode="manual"),
            commands.Update(history=[]),
        ]
        turns = [
            commands.Start(str(step)),
            commands.Commit(),
            commands.Text("Go."),
            commands.Digit(choose("1#")),
        ]
        await caller.send(choose([*turns, *updates, played, commands.Audio(bytes(999)), commands.Cancel()]))
        await asyncio.sleep(choose([0, 0.01, 0.3, 3]))
    await asyncio.sleep(5)
    await caller.history()  # checks that every tool call in it has its result
    assert not caller.call.cause
    assert {type(event) for event in caller.events if isinstance(event, events.Failed)} <= {events.NoSpeech}


async def test_a_deeply_nested_tool_result_cannot_keep_a_call_from_closing(call, llm):
    def close(depth):
        return close(depth - 1) if depth else caller.call.close()

    nested = functools.reduce(lambda inner, _: [inner], range(700), [])
    llm.script(CallTool("look", {}))
    llm.script("Here", asyncio.Event())
    caller = call(tools=[Recorded(nested).tool("look")], turn_mode="auto")
    await caller.say("Go.")
    await caller.next(events.Text)
    close(400)  # from a deeper stack than the tool ran on, as a server's handler has
    await caller.next(events.Cancelled)
