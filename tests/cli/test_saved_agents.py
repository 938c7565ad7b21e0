"""A data folder from the first release, under two engines whose default recogniser its agents do not name."""

import contextlib
import time
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from anyio.from_thread import start_blocking_portal

from antiphon.bench.scripted_llm import ScriptedLlm
from antiphon.control.configs import saved_models
from antiphon.control.settings import ApiSettings
from antiphon.control.store import migrate
from antiphon.control.store.database import Store
from antiphon.control.tenancy import bootstrap
from antiphon.engine.ipc import link
from antiphon.models import catalog, checks
from tests import recordings, support
from tests import server as servers
from tests.api.conftest import database, postgres  # noqa: F401
from tests.api.protocols.ticket.client import Client
from tests.api.support import on_both_databases
from tests.support import until

PIPER = "piper/ljspeech-medium"
SERVED = ["whisper/base", "whisper/tiny", PIPER]


def released_config(whisper):
    """As that release stored it."""
    return {
        "instructions": "Be brief.",
        "stt": {"provider": "whisper", "model": whisper},
        "tts": {"provider": "piper", "model": "ljspeech-medium", "voice": "ljspeech", "speed": 1.05},
        "llm": {
            "provider": "openrouter",
            "model": "google/gemini-3.1-flash-lite",
            "temperature": 0.3,
            "maxTokens": 400,
        },
        "session": {
            "maxSeconds": 900,
            "maxUtteranceSeconds": 60,
            "maxToolRounds": 5,
            "responseTimeoutMs": 60000,
        },
        "tools": [],
        "answerGuards": [],
        "mcpServers": [],
    }


def make_folder(settings, agents, drafts=(), tickets=()):
    """At store revision 0003. `agents` gives each one's recogniser, version by version."""
    settings.data_dir.mkdir(exist_ok=True)
    config, tables, mine = Config(), sa.MetaData(), {"project_id": "default"}
    config.set_main_option("script_location", str(Path(migrate.__file__).with_name("migrations")))
    with contextlib.closing(Store(settings)) as store, store.transaction() as db:
        config.attributes["connection"] = db
        command.upgrade(config, "0003")
        tables.reflect(db)

        def insert(table, **row):
            db.execute(tables.tables[table].insert(), row)

        insert(
            "projects",
            **{
                "id": "default",
                "name": "default",
                "origins": [],
                "webhook_origins": [],
                "webhook_secret": "",
            },
            **{"daily_sessions": 100, "live_calls": 4, "daily_minutes": 600, "created_at": 0},
            **{"paused": False, "disabled": False},
        )
        for name, sizes in agents.items():
            for version, size in enumerate(sizes, 1):
                insert(
                    "agents",
                    **mine,
                    id=name,
                    version=version,
                    created_at=0,
                    digest=size,
                    config=released_config(size),
                )
        for name, draft in enumerate(drafts):
            insert("drafts", **mine, id=str(name), revision="", saved_by="", saved_at=0, config=draft)
        for number, (size, seconds) in enumerate(tickets):
            ticket = {"id": size, "number": number, "subject": "", "origin": "", "created_at": 0}
            insert(
                "sessions", **mine, **ticket, held_until=time.time() + seconds, config=released_config(size)
            )


@on_both_databases
def test_every_version_draft_and_unexpired_ticket_counts(database):  # noqa: F811
    settings = ApiSettings(**database)
    drafts = [
        {"instructions": "Names nothing.\0"},
        {"stt": {"keyterms": ["Zed"]}, "tts": {"speed": 1.2}},
        {"stt": {"provider": "moonshine"}, "tts": {"voice": "zoey"}},
        {"stt": {"provider": "nobody"}, "tts": {"provider": "piper", "voice": "zoey"}},
    ]
    tickets = [("small", 3600), ("large-v3-turbo", -1)]
    make_folder(settings, {"shop": ["tiny", "base"], "bank": ["base"]}, drafts, tickets)
    bootstrap.prepare(settings)
    named = {
        name: owners.replace(" of project default", "")
        for name, owners in saved_models.read(settings).items()
    }
    assert named == {
        "whisper/tiny": "agent shop",
        "whisper/base": "agent bank, agent shop",
        "whisper/small": "unused tickets",
        "moonshine/small-streaming-en": "draft 2",
        "phonon/31m-en": "draft 2",
        PIPER: "agent bank, agent shop, unused tickets",
    }


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """Offline, where only the SERVED models can be had."""
    data, models = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("models")
    make_folder(ApiSettings(data_dir=data), {"shop": ["tiny", "base"], "bank": ["small"]})
    for spec in map(catalog.MODELS.get, SERVED):
        for name, file in support.host().files(spec).items():
            (models / spec.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (models / spec.repo / name).symlink_to(file)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path_factory.mktemp("hub"))}
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(ScriptedLlm().serve()) as llm:
        flags = ("--models-dir", models, "--llm-base-url", llm.base_url, "--device", "cpu")
        # The machine may be busy, and no engine is to be restarted for that.
        yield lambda *more: servers.serve(data, *flags, "--engine-timeout", "600", *more, env=offline)


async def ask_for_ticket(server, **agent):
    async with server.client() as http:
        return await http.post("/v1/sessions", json={"subject": "caller", "origin": server.url, **agent})


async def test_old_agents_take_calls_on_every_engine_and_after_a_restart(serve):
    with serve("--engines", "2") as server:
        (skipped,) = [line for line in server.lines if "agent bank of project default" in line]
        assert "Skipped whisper/small: cannot download" in skipped
        assert (await ask_for_ticket(server, agent="bank")).status_code == 400

        async with link.connect(server.engine_sockets()) as engines:
            await until(lambda: all(each.status for each in engines.links))
            server.engines()[0].kill()
            await until(lambda: not all(each.status for each in engines.links))
            ticket = (await ask_for_ticket(server, agent="shop", version=1)).raise_for_status().json()
            client = await Client.join(ticket, server.url)
            await client.next("ready")
            await client.record(recordings.read(checks.CLIP).tobytes())
            await client.send("stop")
            await client.next("done")
            await client.socket.close()
            assert "train" in client.of("transcript")[-1]["text"]

            await until(lambda: all(each.status for each in engines.links), timeout=300)
            loaded = [[model.id for model in each.status.models] for each in engines.links]
        assert loaded == [SERVED, SERVED], "the same on both, with the default first"
        assert server.output.count("Skipped smart-turn") == 1, "only the first start chooses"


async def test_a_server_that_is_given_its_recognisers_loads_no_others(serve):
    with serve("--stt", "whisper/base") as server:
        assert "whisper/tiny" not in server.output
        assert (await ask_for_ticket(server, agent="shop", version=1)).status_code == 400
        assert (await ask_for_ticket(server, agent="shop")).status_code == 201
