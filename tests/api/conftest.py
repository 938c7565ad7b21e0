"""The real application on a loopback port, in the test's own event loop, with a real engine behind it."""

import asyncio
import contextlib
import os
import socket

import httpx
import pytest

from antiphon.api import server
from antiphon.control.services import Services
from antiphon.control.settings import ApiSettings
from antiphon.control.tenancy import bootstrap
from antiphon.engine.ipc.link import connect
from tests.api.postgres import Postgres, find_programs
from tests.api.support import ADMIN_KEY, API_KEY, Api, bearer


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if programs is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed")
    with contextlib.closing(Postgres(programs)) as running:
        yield running


@pytest.fixture
def database(request, tmp_path):
    """Settings for an empty store: SQLite, or each kind in turn under `support.on_both_databases`."""
    settings = {"data_dir": tmp_path / "data"}
    if getattr(request, "param", "sqlite") == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        settings |= {"database_url": url, "secret_key": "a secret key for tests"}
    return settings


@pytest.fixture
async def start_api(engine_socket, database):
    """Starts a worker with the given settings. All that one test starts share a database."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(**chosen):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            defaults = {"api_key": API_KEY, "admin_key": ADMIN_KEY, "http_rate_limit": 0, "drain_seconds": 0}
            settings = ApiSettings(port=listener.getsockname()[1], **defaults | database | chosen)
            prepared = await asyncio.to_thread(bootstrap.prepare, settings)
            services = Services(settings, await stack.enter_async_context(connect([str(engine_socket)])))
            ready, stop = asyncio.get_running_loop().create_future(), asyncio.Event()
            running = asyncio.create_task(
                server.run(services, listener, lambda: ready.set_result(None), stop)
            )

            async def drain():
                stop.set()
                await running

            stack.push_async_callback(drain)
            await asyncio.wait([ready, running], timeout=60, return_when=asyncio.FIRST_COMPLETED)
            assert ready.done()
            url = f"http://127.0.0.1:{settings.port}"
            options = {"base_url": url, "timeout": 60, "trust_env": False, "verify": False}  # no TLS set-up
            http, admin = [
                await stack.enter_async_context(httpx.AsyncClient(headers=bearer(key), **options))
                for key in (API_KEY, ADMIN_KEY)
            ]
            return Api(url, http, admin, services, prepared.talk_link, drain)

        yield start


@pytest.fixture
async def api(start_api):
    return await start_api()
