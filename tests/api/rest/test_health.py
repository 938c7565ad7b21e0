import asyncio
import socket

import httpx
import pytest

from antiphon.api import server
from antiphon.control.services import Services
from antiphon.control.settings import ApiSettings
from antiphon.control.tenancy import bootstrap
from antiphon.engine.ipc.link import connect
from tests.api.support import ADMIN_KEY, API_KEY, CONFIG, bearer, ok, refused


async def test_metrics_need_their_own_key_or_the_operators(start_api):
    api = await start_api(metrics_key="only for the scraper")
    for key, status in ((API_KEY, 401), ("only for the scraper", 200), (ADMIN_KEY, 200)):
        assert (await api.http.get("/metrics", headers=bearer(key))).status_code == status
    refused = await api.http.get("/v1/admin/projects", headers=bearer("only for the scraper"))
    assert refused.status_code == 401


async def test_metrics_are_closed_by_default(start_api):
    api = await start_api(admin_key=None)
    assert (await api.http.get("/metrics", headers={"Authorization": ""})).status_code == 401


async def test_probes_answer_while_the_engine_loads(tmp_path):
    settings = ApiSettings(data_dir=tmp_path, api_key=API_KEY)
    await asyncio.to_thread(bootstrap.prepare, settings)
    listener, stop = socket.create_server(("127.0.0.1", 0)), asyncio.Event()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with (
        connect([str(tmp_path / "no-engine-yet")]) as engine,
        httpx.AsyncClient(base_url=url, headers=bearer(API_KEY), timeout=60, trust_env=False) as http,
    ):
        running = asyncio.create_task(server.run(Services(settings, engine), listener, pytest.fail, stop))
        ok(await http.get("/healthz"))
        refused(await http.get("/readyz"), 503)
        refused(await http.post("/v1/agents/validate", json=CONFIG), 503)
        refused(await http.post("/v1/speech", json={"text": "Hello."}), 503)
        stop.set()
        await running
