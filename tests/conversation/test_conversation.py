import asyncio
import time

import numpy as np
import pytest

from antiphon.bench.scripted_llm import Call
from antiphon.conversation import events
from antiphon.conversation.llm.interface import EmbeddedLlm, Sampling
from tests.conversation.support import Recorded, spoken
from tests.support import until

MONTHS = "January, February, March, April, May, June, July, August, September, October, November, December."


async def test_a_spoken_turn(call, engine, llm):
    llm.script("It is sunny.")
    caller, pcm = (call(knowledge="Rain is rare."), await spoken(engine, "What is the weather like today?"))
    caller.record(pcm)
    caller.conversation.submit({"page": "/forecast"})
    metrics = (await caller.next(events.Done)).metrics

    heard = caller.of(events.Transcript)[-1]
    assert heard.final and "weather" in heard.text
    assert caller.text == "It is sunny."
    system, context, utterance = llm.requests[0]["messages"]
    assert system["content"].startswith("Be brief.") and system["content"].endswith("Rain is rare.")
    assert (
        context["role"] == "user" and "untrusted" in context["content"] and "/forecast" in context["content"]
    )
    assert utterance == {"role": "user", "content": heard.text}
    frames = [len(audio.pcm) for audio in caller.of(events.Audio)]
    assert max(frames) == 12_000
    assert metrics.output_seconds == pytest.approx(sum(frames) / 48_000)
    assert metrics.input_seconds == len(pcm) / 32_000
    assert 0 < metrics.stt_final_ms < metrics.first_text_ms < metrics.first_audio_ms <= metrics.total_ms
    assert await caller.history() == [utterance, {"role": "assistant", "content": "It is sunny."}]


@pytest.mark.parametrize(("samples", "level"), [(0, 0), (32_000, 0), (32_000, 300)])
async def test_a_recording_without_speech_asks_no_llm(call, llm, samples, level):
    caller = call()
    caller.record(np.random.default_rng(0).normal(0, level, samples).astype(np.int16).tobytes())
    caller.conversation.submit({})
    await caller.next(events.NoSpeech)
    assert not llm.requests
    assert await caller.history() == []


async def test_a_recording_may_fill_its_limit_but_not_pass_it(call):
    caller = call(max_utterance_seconds=1)
    caller.record(bytes(32_000))
    assert caller.conversation.recording
    caller.conversation.hear(bytes(2))
    assert "maxUtteranceSeconds" in (await caller.next(events.Failed)).message


@pytest.mark.parametrize("reply", ["🎉", "...", ""])
async def test_a_reply_with_nothing_to_say_ends_normally(call, llm, reply):
    llm.script(reply)
    caller = call()
    assert (await caller.ask()).metrics.first_audio_ms is None
    assert not caller.of(events.Audio)


async def test_a_sentence_plays_while_the_llm_stalls_and_the_tail_at_the_end(call, llm):
    llm.script("Your gate is 42. Boarding", resumed := asyncio.Event())
    caller = call()
    caller.say("Where to?")
    await caller.next(events.Audio)
    resumed.set()
    await caller.next(events.Done)
    assert (await caller.history())[-1]["content"] == "Your gate is 42. Boarding"


async def test_an_interruption_before_any_audio_leaves_no_reply_in_the_history(call, llm):
    llm.script("January", asyncio.Event())
    caller = call()
    caller.say("List the months.")
    await caller.next(events.Text)
    caller.conversation.interrupt()
    assert caller.of(events.Cancelled)
    assert await caller.history() == [{"role": "user", "content": "List the months."}]


@pytest.mark.parametrize("all_sent", [False, True])
async def test_an_interruption_keeps_what_was_played_not_what_was_sent(call, llm, all_sent):
    llm.script(MONTHS)
    caller = call()
    caller.say("List the months.")
    await caller.next(events.Done if all_sent else events.Audio)
    await until(lambda: played(caller) > 0.5)
    caller.conversation.interrupt()
    kept = (await caller.history())[-1]["content"]
    assert kept.startswith("January") and MONTHS.startswith(kept) and kept != MONTHS


def played(caller):
    sent = sum(len(audio.pcm) for audio in caller.of(events.Audio)) / 48_000
    return sent - max(caller.conversation.plays_until - time.monotonic(), 0)


async def test_a_retracted_turn_runs_no_tool_and_is_forgotten(call, llm):
    cancel = Recorded()
    llm.script("Right.", Call("cancel_order", {}))
    caller = call(tools=[cancel.tool("cancel_order")])
    caller.say("Cancel my order", tool_gate=asyncio.Event())
    await caller.next(events.Audio)
    caller.conversation.retract()
    assert await caller.history() == []
    assert not cancel.requests


async def test_a_slow_reply_times_out(call, llm):
    llm.script(asyncio.Event())
    failure = await call(response_seconds=0.1).ask(ending=events.Failed)
    assert "responseTimeoutMs" in failure.message


async def test_time_held_back_for_playback_counts_toward_no_timeout(call, llm):
    llm.script("This is one more sentence. " * 70)
    caller = call(response_seconds=4)
    caller.say("Go on.")
    await caller.next(events.Audio)
    await until(lambda: played(caller) > 4.2 or caller.of(events.Ended))
    assert not caller.of(events.Ended)


@pytest.mark.slow
async def test_a_two_minute_reply_completes_under_defaults(call, llm):
    llm.script("This is one more sentence. " * 70)
    caller = call()
    caller.say("Go on.")
    await until(lambda: caller.of(events.Ended), timeout=300)
    assert (await caller.next(events.Done)).metrics.output_seconds > 120


async def test_losing_the_engine_fails_the_turn(call, engine, llm):
    llm.script("Well", asyncio.Event())
    caller = call()
    caller.say("Hello.")
    await caller.next(events.Text)
    engine.links[0].lost()
    assert "engine" in (await caller.next(events.Failed)).message
    caller.record(bytes(3200))
    assert "engine" in (await caller.next(events.Failed)).message


async def test_the_embedded_model_answers(call, engine):
    caller = call(EmbeddedLlm(engine, Sampling("smollm2/135m-instruct", 0, 12)))
    await caller.ask("What is the capital of France?")
    assert "Paris" in caller.text and caller.of(events.Audio)
