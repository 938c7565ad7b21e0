"""Turns that end in every way, after which each process must hold no more than it did before."""

import asyncio
import json
import random
import signal
from collections import Counter

import numpy as np
import pytest
import soxr

from tests import load
from tests.api.protocols.ticket.orders import LOOKUP, order_agent
from tests.support import until

CALLERS = 4
AGENT = order_agent({"type": "client"}) | {"answerGuards": []}  # a guard would hold the text back
# What the caller does, and how far the turn gets before it is ended. Recognition is the costly part.
TURNS = {"whole": 30, "typed": 40, "playing": 10, "tool": 10, "recording": 8, "spoken": 2}
ENDINGS = {"cancel": 50, "interrupt": 15, "close": 15, "drop": 15, "delete": 5}
POOLED_CONNECTIONS = CALLERS + 6  # to the LLM and the database, which a worker opens as it needs them


def answer(request):
    said = request["messages"][-1]["content"]
    if said.endswith("tool"):
        return [LOOKUP]
    return ["Yes. And", asyncio.Event()] if said.endswith("playing") else [0.01, "Yes."]


async def take_turn(client, kind, rng, speech):
    if kind in ("recording", "spoken"):
        await client.record(speech if kind == "spoken" else speech[:3200], turn=str(rng.random()))
        if kind == "spoken":
            await client.send("stop")
            await client.next("done")
    else:
        await client.ask(
            kind, {"whole": "done", "typed": "transcript", "playing": "audio", "tool": "tool"}[kind]
        )
    await asyncio.sleep(rng.uniform(0, 0.04))


async def call(http, turns, rng, speech, tally):
    ticket = await load.ticket(http, AGENT)
    client = await load.join(ticket)
    ending = "close"
    while turns:
        kind = turns.pop()
        await take_turn(client, kind, rng, speech)
        (ending,) = rng.choices(list(ENDINGS), list(ENDINGS.values()))
        tally.update((kind, ending))
        if ending == "cancel":
            await client.send("cancel")
            await client.next("cancelled")
        elif ending == "interrupt":
            await client.send("start", turn=str(rng.random()))
            await client.next("listening")
        else:
            break
    if ending == "drop":
        client.socket.transport.abort()
    elif ending == "delete":
        await http.delete(f"/v1/sessions/{ticket['id']}")
        assert (await client.closed())[0] == 1000
    else:
        await client.socket.close()


async def run_turns(server, count, seed, speech):
    rng, tally = random.Random(seed), Counter()
    turns = [*TURNS, *rng.choices(list(TURNS), list(TURNS.values()), k=count - len(TURNS))]

    async def caller(rng):
        while turns:
            await call(http, turns, rng, speech, tally)

    async with server.client() as http, asyncio.timeout(60 + count):
        async with asyncio.TaskGroup() as callers:
            for _ in range(CALLERS):
                callers.create_task(caller(random.Random(rng.random())))
        await until(lambda: load.holds_no_place(http))
    return tally


async def holdings(process, probe_dir):
    report = probe_dir / f"{process.pid}.json"
    report.unlink(missing_ok=True)
    process.send_signal(signal.SIGUSR2)
    await until(report.exists)
    megabytes = round(process.memory_info().rss / 1e6)
    return json.loads(report.read_text()) | {"files": process.num_fds(), "megabytes": megabytes}


# A short warm-up may not meet the largest batch, whose memory the engine then keeps.
@pytest.mark.parametrize(
    ("warm_up", "turns", "growth"), [(30, 80, 1.3), pytest.param(300, 2000, 1.1, marks=pytest.mark.slow)]
)
async def test_memory_files_and_tasks_stay_level(server, http, llm, probe_dir, warm_up, turns, growth):
    llm.answer = answer
    pcm = (await http.post("/v1/speech", json={"text": "Good morning."})).content
    speech = soxr.resample(np.frombuffer(pcm, np.int16), 24_000, 16_000).tobytes()
    await run_turns(server, warm_up, 0, speech)
    processes = [*server.engines(), *server.workers()]
    before = [await holdings(process, probe_dir) for process in processes]
    print(await run_turns(server, turns, 1, speech))

    for process, then in zip(processes, before, strict=True):

        async def settled(process=process, then=then):
            now = await holdings(process, probe_dir)
            return now["tasks"] <= then["tasks"] and now

        now = await until(settled)
        print(f"{then} -> {now}")
        assert now["files"] <= then["files"] + POOLED_CONNECTIONS
        assert now["objects"] <= then["objects"] + 5000
        assert now["megabytes"] <= then["megabytes"] * growth
