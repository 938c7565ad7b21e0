"""Two workers in separate processes on one database."""

import asyncio
import signal
from collections import Counter

import httpx
import pytest

from tests.api.protocols.ticket.client import Client
from tests.api.support import ADMIN_KEY, API_KEY, CONFIG, bearer, ok, on_both_databases, refused
from tests.api.worker import worker_process
from tests.support import until

ORIGIN = "https://app.example"
SESSION = {"subject": "user", "origin": ORIGIN, "config": CONFIG}
SETTINGS = {"api_key": API_KEY, "admin_key": ADMIN_KEY, "http_rate_limit": 0, "allow_origin": [ORIGIN]}
LIMITS = {
    "lease_seconds": 1,
    "access_check_seconds": 0.1,
    "handshake_seconds": 60,
    "store_timeout_seconds": 60,
}


@pytest.fixture
async def pair(start_api, engine_socket, database):
    """A worker in this process, and another's process and client. They race to set the database up."""
    with worker_process(engine_socket, **SETTINGS, **database, limits=LIMITS) as (process, url):
        here = await start_api(**SETTINGS, limits=LIMITS)
        assert await asyncio.to_thread(process.stdout.readline) == b"ready\n"
        async with httpx.AsyncClient(
            base_url=url, headers=bearer(API_KEY), timeout=60, trust_env=False
        ) as there:
            yield here, process, there


async def race(clients, count, method, path, **options):
    return await asyncio.gather(*(clients[i % 2].request(method, path, **options) for i in range(count)))


@on_both_databases
async def test_races_have_one_outcome_and_a_killed_worker_loses_nothing(pair):
    here, process, there = pair
    both = (here.http, there)

    ticket = await here.ticket(origin=ORIGIN)
    urls = [f"{client.base_url}/v1/conversation".replace("http", "ws") for client in both]
    sockets = [await Client.open(urls[i % 2], ORIGIN) for i in range(50)]
    await asyncio.gather(*(each.socket.send(f'{{"token": "{ticket["token"]}"}}') for each in sockets))
    firsts = [await each.socket.recv() for each in sockets]
    assert Counter('"ready"' in first for first in firsts) == {True: 1, False: 49}
    await asyncio.gather(*(each.socket.close() for each in sockets))

    for quota in ({"concurrency": 7}, {"dailySessions": 7}):
        headers = await here.new_project(*quota, origins=[ORIGIN], **quota)
        replies = await race(both, 40, "POST", "/v1/sessions", json=SESSION, headers=headers)
        assert Counter(reply.status_code for reply in replies) == {201: 7, 429: 33}

    replies = await asyncio.gather(
        *(both[i % 2].put("/v1/agents/raced", json={"instructions": f"Take {i // 2}."}) for i in range(12))
    )
    assert sorted(ok(reply)["version"] for reply in replies) == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]

    await here.change_project(concurrency=1)

    async def admitted(client):
        reply = await client.post("/v1/sessions", json=SESSION)
        return reply.status_code == 201 and reply.json()

    call = await Client.join(await until(lambda: admitted(there)), ORIGIN)
    await call.next("ready")
    refused(await here.create_session(), 429)
    kept, revoked = [ok(await there.post("/v1/keys")) for _ in range(2)]
    ok(await there.put("/v1/agents/last", json=CONFIG))
    ok(await there.delete(f"/v1/keys/{revoked['id']}"))
    process.kill()
    await call.closed()

    assert ok(await here.http.get("/v1/agents/last", headers=bearer(kept["key"])))["version"] == 1
    refused(await here.http.get("/v1/project", headers=bearer(revoked["key"])), 401)
    await until(lambda: admitted(here.http))


async def test_sigterm_refuses_new_sessions_and_waits_for_the_live_call(pair):
    here, process, there = pair
    call = await Client.join(ok(await there.post("/v1/sessions", json=SESSION), 201), ORIGIN)
    await call.next("ready")
    process.send_signal(signal.SIGTERM)

    async def unready():
        return (await there.get("/readyz")).status_code == 503

    await until(unready)
    turned_away = await there.post("/v1/sessions", json=SESSION)
    assert "shutting down" in refused(turned_away, 503) and turned_away.headers["retry-after"]
    ok(await there.get("/healthz"))
    await call.send("ping")
    await call.next("pong")
    await call.socket.close()
    assert await asyncio.to_thread(process.wait, 60) == 0
    assert ok(await here.admin.get("/v1/admin/projects/default/sessions")) == []
