import asyncio

import pytest

from antiphon.bench.scripted_llm import CallTool, chunk
from antiphon.conversation import events
from antiphon.conversation.agent import Guard
from antiphon.conversation.tools.runner import succeeded
from antiphon.errors import Unavailable
from tests.conversation.support import Recorded, tool_results
from tests.support import until

GUARD = Guard(["your order is"], ["lookup", "track"], "Look the order up first.")


async def test_text_before_a_tool_call_is_spoken_while_the_tool_runs(call, llm):
    look = Recorded({"status": "sent"}, gate := asyncio.Event())
    llm.script("Let me look", CallTool("look", {"n": 7}, "a"))
    llm.script("Sent.")
    caller = call(tools=[look.tool("look")])
    await caller.say("Where is it?")
    await caller.next(events.Audio)
    gate.set()
    metrics = (await caller.next(events.Done)).metrics
    assert caller.text == "Let me look Sent."
    assert (metrics.llm_requests, metrics.tool_calls) == (2, 1)
    assert llm.requests[0]["tools"][0]["function"]["name"] == "look"
    assert tool_results(llm.requests[1]) == {"a": {"status": "sent"}}
    assert [m["content"] for m in await caller.history() if m["role"] == "assistant"] == [
        "Let me look",
        "Sent.",
    ]


async def test_an_interruption_just_after_a_tool_returned_keeps_its_result(call, llm):
    pay = Recorded({"ok": True, "paid": 5})
    llm.script(CallTool("pay", {"n": 5}, "a"))
    llm.script(asyncio.Event())
    caller = call(tools=[pay.tool("pay")])
    await caller.say("Pay.")
    await until(lambda: len(llm.requests) == 2)
    await caller.history()
    assert tool_results(llm.requests[-1]) == {"a": {"ok": True, "paid": 5}}
    assert len(pay.requests) == 1


async def test_every_call_gets_exactly_one_result(call, llm):
    fast, slow = Recorded(), Recorded(gate=asyncio.Event())
    calls = [
        CallTool("slow", {}, "slow"),
        CallTool("fast", {}, "fast"),
        CallTool("no such.tool", {}, "unknown"),
        CallTool("fast", {"n": "one"}, "invalid"),
        CallTool("fast", "[1]", "array"),
        CallTool("fast", '{"n": 1', "cut"),
        CallTool("fast", "", "empty"),
    ]
    llm.script(*calls, chunk("length"))
    caller = call(tools=[fast.tool("fast"), slow.tool("slow")])
    await caller.say("Go.")
    await caller.next(events.ToolFinished)
    await caller.history()
    results = tool_results(llm.requests[-1])
    assert "no_such_tool" in str(llm.requests[-1])
    assert list(results) == [c.id for c in calls]
    assert results.pop("fast") == {"ok": True} and len(fast.requests) == 1
    assert all(result["ok"] is False for result in results.values())
    assert "may or may not" in results["slow"]["error"] and "No such tool" in results["unknown"]["error"]


@pytest.mark.parametrize(("read_only", "runs"), [(False, 2), (True, 4)])
@pytest.mark.parametrize("result", [{"ok": True}, Unavailable("It timed out.")])
async def test_identical_mutations_run_once_in_a_turn(call, llm, read_only, runs, result):
    act = Recorded(result)
    llm.script(CallTool("act", {"n": 1, "m": 2}, "a"), CallTool("act", '{"m": 2, "n": 1}', "b"))
    llm.script(CallTool("act", {"n": 1, "m": 2}, "c"), CallTool("act", {"n": 2}, "d"))
    caller = call(tools=[act.tool("act", read_only=read_only)])
    await caller.ask()
    assert len({request.id for request in act.requests}) == runs
    results = tool_results(llm.requests[-1])
    assert results["a"] == results["b"] == results["c"] == results["d"]
    llm.script(CallTool("act", {"n": 2}))
    await caller.ask()
    assert len(act.requests) == runs + 1


@pytest.mark.parametrize(
    ("result", "calls", "said"),
    [
        ({"spokenResponse": "Your order is in."}, 1, "Your order is in."),
        ({"spokenResponse": "Done."}, 2, "Okay."),
        ({"spokenResponse": "Done.", "ok": False}, 1, "Okay."),
        ({"spokenResponse": 7}, 1, "Okay."),
    ],
)
async def test_finish_on_success_speaks_the_sole_result_past_the_guards(call, llm, result, calls, said):
    llm.script(*(CallTool("book", {"n": n}) for n in range(calls)))
    caller = call(tools=[Recorded(result).tool("book", finish_on_success=True)], guards=[GUARD])
    assert (await caller.ask()).metrics.llm_requests == (2 if said == "Okay." else 1)
    assert caller.text == said == (await caller.history())[-1]["content"]


async def test_the_last_round_is_for_the_answer(call, llm):
    act = Recorded()
    llm.script(CallTool("act", {"n": 1}))
    llm.script(CallTool("act", {"n": 2}))
    caller = call(tools=[act.tool("act")], max_rounds=2)
    assert "maxToolRounds" in (await caller.ask(ending=events.Failed)).message
    assert [request["tool_choice"] for request in llm.requests] == ["auto", "none"]
    assert len(act.requests) == 1
    await caller.history()


async def test_a_single_round_is_enough_for_a_finishing_tool(call, llm):
    llm.script(CallTool("bye", {}))
    caller = call(
        tools=[Recorded({"spokenResponse": "Bye."}).tool("bye", finish_on_success=True)], max_rounds=1
    )
    await caller.ask()
    assert caller.text == "Bye."


async def test_a_guard_holds_a_claim_back_until_a_tool_has_succeeded(call, llm):
    llm.script("Good news. YOUR ORDER IS lost.")
    llm.script("Your order is late.", CallTool("lookup", {}))
    llm.script("Your order is here.", resumed := asyncio.Event())
    caller = call(tools=[Recorded().tool("lookup")], guards=[GUARD])
    await caller.say("Where is it?")
    await caller.next(events.Text)  # with the guard satisfied, text streams again
    resumed.set()
    await caller.next(events.Done)
    assert caller.text == "Your order is here."
    assert llm.requests[1]["messages"][-1]["content"].endswith(GUARD.retry_instruction)
    remembered = str(await caller.history())
    assert not any(word in remembered for word in ("lost", "late", GUARD.retry_instruction))


async def test_a_failed_tool_or_an_earlier_turn_satisfies_no_guard(call, llm):
    caller = call(
        tools=[Recorded().tool("lookup"), Recorded({"error": "no"}).tool("track")],
        guards=[GUARD],
        max_rounds=2,
    )
    llm.script(CallTool("lookup", {}))
    await caller.ask()
    llm.script(CallTool("track", {}))
    llm.script("Your order is here.")
    await caller.ask(ending=events.Failed)
    assert not caller.text and not caller.of(events.Audio)


async def test_a_fault_in_a_tool_fails_the_turn_and_logs_no_data(call, llm, caplog):
    llm.script(CallTool("act", {}))
    caller = call(tools=[Recorded(KeyError("private words")).tool("act")])
    await caller.ask(ending=events.Failed)
    assert "KeyError" in caplog.text and "private" not in caplog.text
    await caller.history()


def test_what_counts_as_success():
    assert all(map(succeeded, [{}, {"ok": 0}, {"error": ""}, {"error": None}, [], "yes"]))
    assert not any(map(succeeded, [{"ok": False}, {"error": "no"}, {"error": {}}, None, False, 0, ""]))
