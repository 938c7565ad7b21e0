"""Callers for a real server, bounded in number and time, and what an operator can see of them."""

import asyncio
import contextlib
import json
import socket
import time
from collections import Counter

import httpx
import websockets
from prometheus_client.parser import text_string_to_metric_families

from tests.api.protocols.ticket.client import Client
from tests.api.support import CONFIG, bearer, ok
from tests.server import API_KEY
from tests.support import until

ORIGIN = "https://app.example"
ADMIN_KEY, METRICS_KEY = "the-operators-key-0123456789", "the-scrapers-key-0123456789"
FLAGS = ("--allow-origin", ORIGIN, "--log-format", "json", "--limit", "turn_gap_seconds=0")
ENV = {
    "ANTIPHON_ADMIN_KEY": ADMIN_KEY,
    "ANTIPHON_METRICS_KEY": METRICS_KEY,
    "ANTIPHON_SECRET_KEY": "a secret key for tests",
    "OMP_NUM_THREADS": "1",
}
HUNG_SECONDS = 60
LONGEST_LOAD_SECONDS = 600


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def ask_for_ticket(http, config=CONFIG, **options):
    body = {"subject": "user", "origin": ORIGIN, "config": config}
    return await http.post("/v1/sessions", json=body, **options)


async def ticket(http, config=CONFIG, **options):
    return ok(await ask_for_ticket(http, config, **options), 201)


async def join(ticket, **options):
    client = await Client.join(ticket, ORIGIN, **options)
    await client.next("ready")
    return client


async def held_turn(http, llm):
    """A caller whose reply has begun to play, and an event that lets the LLM finish it."""
    client = await join(await ticket(http))
    resume = asyncio.Event()
    llm.answer = lambda request: (
        ["One. And", resume, " two."] if request["messages"][-1]["content"].endswith("Count.") else ["Yes."]
    )
    await client.ask("Count.", until="audio")
    return client, resume


async def call_each_worker(server, http, workers=2):
    """A live call on each. The kernel chooses who accepts a socket, so this dials until it has them."""
    clients = {}

    async def dial():
        client = await join(await ticket(http))
        if clients.setdefault(server.worker_of(client), client) is not client:
            await client.socket.close()
        return len(clients) == workers

    await until(dial)
    return list(clients.values())


async def first_of(client, *kinds):
    while (event := json.loads(await client.socket.recv()))["type"] not in kinds:
        pass
    return event


async def is_ready(http):
    with contextlib.suppress(httpx.TransportError):
        return (await http.get("/readyz")).status_code == 200


async def scrape(http):
    """Each sample's value, by its name followed by its labels' values."""
    reply = await http.get("/metrics", headers=bearer(METRICS_KEY))
    families = text_string_to_metric_families(reply.raise_for_status().text)
    return Counter({(s.name, *s.labels.values()): s.value for family in families for s in family.samples})


async def holds_no_place(http):
    """In the database, in the workers and in the engines."""
    stored = ok(await http.get("/v1/admin/projects/default/sessions", headers=bearer(ADMIN_KEY)))
    held = ("antiphon_sessions", "antiphon_engine_streams")
    return not stored and not any(value for key, value in (await scrape(http)).items() if key[0] in held)


class Load:
    """Callers who each make one short call after another, and count how every step went."""

    def __init__(self, http, callers, turns=3, **socket_options):
        self.outcomes = Counter()
        self._http, self._turns, self._socket_options = http, turns, socket_options
        self._done_by = [0] * callers
        self._stop_at = time.monotonic() + LONGEST_LOAD_SECONDS

    @contextlib.asynccontextmanager
    async def running(self):
        """Leaving waits for every call in progress to end. A caller that hangs fails the test."""
        async with asyncio.TaskGroup() as tasks:
            for caller in range(len(self._done_by)):
                tasks.create_task(self._keep_calling(caller))
            yield self
            self._stop_at = 0

    async def everyone_is_answered(self):
        before = list(self._done_by)
        await until(lambda: all(now > then for now, then in zip(self._done_by, before, strict=True)))

    async def _keep_calling(self, caller):
        while time.monotonic() < self._stop_at:
            try:
                async with asyncio.timeout(HUNG_SECONDS):
                    await self._call(caller)
            except httpx.HTTPStatusError as error:
                self.outcomes[f"HTTP {error.response.status_code}"] += 1
            except websockets.ConnectionClosed as error:
                self.outcomes[f"closed {error.rcvd.code if error.rcvd else 1006}"] += 1
            except (httpx.NetworkError, httpx.ProtocolError, ConnectionError, websockets.InvalidHandshake):
                self.outcomes["not connected"] += 1
            await asyncio.sleep(0.1)

    async def _call(self, caller):
        ticket = (await ask_for_ticket(self._http)).raise_for_status().json()
        client = await Client.join(ticket, ORIGIN, **self._socket_options)
        async with client.socket:
            await first_of(client, "ready")
            for _ in range(self._turns):
                await client.send("text", text="Is my parcel on its way?")
                ending = await first_of(client, "done", "error")
                self.outcomes[ending.get("message", "done")] += 1
                self._done_by[caller] += ending["type"] == "done"
                await asyncio.sleep(0.2)


def check_logs(server):
    records = [json.loads(line) for line in server.lines]
    assert all({"timestamp", "level", "logger", "process", "message"} <= set(each) for each in records)
    private = (API_KEY, ADMIN_KEY, METRICS_KEY, ENV["ANTIPHON_SECRET_KEY"], "ticket_", "parcel", "Traceback")
    assert not [text for text in private if text in server.output], server.output
