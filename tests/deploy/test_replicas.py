"""Two real servers on one PostgreSQL database, behind HAProxy with deploy/haproxy.cfg."""

import asyncio
import contextlib
import ssl
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx
import pytest
import trustme
from anyio.from_thread import start_blocking_portal

from antiphon.bench.scripted_llm import ScriptedLlm
from tests import load
from tests import server as servers
from tests.api.conftest import postgres  # noqa: F401
from tests.api.protocols.ticket.orders import look_up_then_report, order_agent
from tests.api.support import bearer, ok
from tests.deploy import programs
from tests.support import ROOT, until

pytestmark = pytest.mark.slow


@dataclass
class Fleet:
    url: str
    tls: ssl.SSLContext
    replicas: dict[str, servers.Server]
    start: object  # starts the named replica, and blocks until it is ready

    def client(self):
        return httpx.AsyncClient(
            base_url=self.url, headers=bearer(servers.API_KEY), timeout=60, verify=self.tls
        )

    async def join_on(self, name, ticket):
        """Past the proxy, so as to choose the replica."""
        url = self.replicas[name].url.replace("http", "ws")
        return await load.join({**ticket, "url": f"{url}/v1/conversation"})


@pytest.fixture(scope="module")
def llm():
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(ScriptedLlm().serve()) as running,
    ):
        yield running


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres, llm):  # noqa: F811
    programs.require("haproxy")
    folder, authority, tls = tmp_path_factory.mktemp("fleet"), trustme.CA(), ssl.create_default_context()
    authority.configure_trust(tls)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "voice.pem")
    ports = {name: load.free_port() for name in ("proxy", "a", "b")}
    config = (ROOT / "deploy/haproxy.cfg").read_text()
    for example, here in {
        ":443": f"127.0.0.1:{ports['proxy']}",
        "/etc/haproxy": str(folder),
        "10.0.0.11:8000": f"127.0.0.1:{ports['a']}",
        "10.0.0.12:8000": f"127.0.0.1:{ports['b']}",
    }.items():
        assert example in config
        config = config.replace(example, here)
    (folder / "haproxy.cfg").write_text(config)

    url = f"https://127.0.0.1:{ports['proxy']}"
    flags = (*servers.SMALL_MODELS, *load.FLAGS, "--llm-base-url", llm.base_url, "--max-load", "0")
    flags += ("--public-url", url, "--trusted-proxy", "127.0.0.1/32")
    env = load.ENV | {"ANTIPHON_DATABASE_URL": postgres.new_database()}
    with contextlib.ExitStack() as stack:

        def start(name):
            own = ("--port", str(ports[name]), "--workers", "2" if name == "a" else "1")
            replica = fleet.replicas[name] = stack.enter_context(
                servers.serve(folder / name, *flags, *own, env=env)
            )
            replica.url = f"http://127.0.0.1:{ports[name]}"

        fleet = Fleet(url, tls, {}, start)
        with ThreadPoolExecutor() as threads:  # they race to set the database up
            list(threads.map(start, ("a", "b")))
        stack.enter_context(
            programs.background(folder / "haproxy.log", "haproxy", "-db", "-f", folder / "haproxy.cfg")
        )
        yield fleet


@pytest.fixture
async def http(fleet):
    async with fleet.client() as client:
        await until(lambda: load.is_ready(client))
        yield client
    for replica in fleet.replicas.values():
        load.check_logs(replica)
        async with replica.client() as client:
            await until(lambda: load.holds_no_place(client))


async def live_calls(replica):
    async with replica.client() as http:
        return (await load.scrape(http))["antiphon_sessions",]


async def test_a_call_on_one_replica_is_made_answered_ended_and_revoked_from_the_other(fleet, http, llm):
    llm.answer = look_up_then_report
    async with fleet.replicas["a"].client() as a:
        ticket = await load.ticket(a, order_agent({"type": "client"}))
        call = await fleet.join_on("b", ticket)
        tool = await call.ask("Where is my parcel?", until="tool")
        verified = ok(await a.post("/v1/tool-calls/verify", json={"subject": "user", "proof": tool["proof"]}))
        assert verified["sessionId"] == ticket["id"]
        body = {"subject": "user", "result": {"status": "here"}}
        await call.send("tool_result", **ok(await a.post(f"/v1/tool-calls/{tool['id']}/result", json=body)))
        await call.next("done")
        assert call.answer == "Your order is here."
        ok(await a.delete(f"/v1/sessions/{ticket['id']}"))
        assert (await call.closed())[0] == 1000

        key = ok(await a.post("/v1/keys"))
        call = await fleet.join_on("b", await load.ticket(a, headers=bearer(key["key"])))
        ok(await a.delete(f"/v1/keys/{key['id']}"))
        assert (await call.closed())[0] == 1008


async def test_calls_go_to_the_replica_with_the_fewest(fleet, http):
    calls = [await load.join(await load.ticket(http), ssl=fleet.tls) for _ in range(6)]
    assert [await live_calls(replica) for replica in fleet.replicas.values()] == [3, 3]
    for call in calls:
        await call.socket.close()


async def test_a_rolling_restart_under_load_drops_and_refuses_nothing(fleet, http, llm):
    llm.answer = lambda request: ["Yes."]
    calls = load.Load(http, callers=8, turns=2, ssl=fleet.tls)
    async with calls.running():
        for name in ("a", "b"):
            old = fleet.replicas[name]
            await calls.everyone_is_answered()
            await until(lambda: live_calls(old))  # noqa: B023
            lasting = await fleet.join_on(name, await load.ticket(http))
            old.process.terminate()
            for _ in range(3):
                await calls.everyone_is_answered()
                await lasting.ask()
            await lasting.socket.close()
            assert await asyncio.to_thread(old.process.wait, 120) == 0
            load.check_logs(old)
            await asyncio.to_thread(fleet.start, name)
            await until(lambda: live_calls(fleet.replicas[name]))  # noqa: B023
    print(calls.outcomes)
    assert set(calls.outcomes) == {"done"}
