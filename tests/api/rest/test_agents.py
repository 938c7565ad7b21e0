from datetime import datetime

from antiphon.control.calls import sessions
from tests.api.support import CONFIG, ok, on_both_databases, refused

REMOTE = {"llm_api_key": "operator-credential"}


def with_tool(parameters=None, **fields):
    function = {
        "name": "look",
        "description": "Looks.",
        "parameters": {"type": "object", **(parameters or {})},
    }
    return CONFIG | {"tools": [{"type": "function", "function": function, **fields}]}


async def test_defaults_come_from_what_is_loaded(start_api):
    api = await start_api(**REMOTE)
    config = {
        **CONFIG,
        "stt": {"provider": "whisper", "model": "tiny"},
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
    for sent in (CONFIG, config):
        assert ok(await api.http.post("/v1/agents/validate", json=sent)) == {"valid": True, "config": config}
    assert ok(await api.http.get("/v1/agents")) == {"agents": [], "nextCursor": None}
    assert ok(await api.http.get("/v1/agent-schema"))["required"] == ["instructions"]

    listed = ok(await api.http.get("/v1/capabilities"))
    assert (listed["protocol"], listed["transport"], listed["turnDetection"]) == (
        1,
        ["websocket"],
        ["manual", "auto"],
    )
    assert (listed["stt"], listed["tts"][0]["voices"]) == ([config["stt"]], ["ljspeech"])


async def test_a_config_must_fit_the_server_and_the_project(start_api):
    api, embedded = await start_api(**REMOTE), await start_api()
    await api.change_project(webhookOrigins=["https://hooks.example"])

    def hook(url):
        return with_tool(execution={"type": "webhook", "url": url})

    ok(await api.http.post("/v1/agents/validate", json=hook("https://hooks.example:443/voice?a=1")))
    for status, words, config in [
        (
            400,
            "stt.provider: 'moonshine' is not loaded. Loaded: whisper/tiny",
            {"stt": {"provider": "moonshine"}},
        ),
        (400, "stt.model", {"stt": {"provider": "whisper", "model": "base"}}),
        (400, "kokoro/82m-v1.0, which is not loaded", {"tts": {"voice": "af_heart"}}),
        (400, "tts.speed", {"tts": {"speed": 1.51}}),
        (403, "llm.model", {"llm": {"model": "other/model"}}),
        (403, "tools[0].execution.url", hook("https://hooks.example:8443/")),
        (403, "mcpServers[0].url", {"mcpServers": [{"label": "shop", "url": "https://shop.example"}]}),
        (400, "tools[0].function.parameters", with_tool({"required": "all"})),
        (400, "tools[0].function.parameters", with_tool({"$ref": f"{api.url}/openapi.json"})),
    ]:
        assert words in refused(await api.http.post("/v1/agents/validate", json=CONFIG | config), status)
        assert words in refused(await api.http.put("/v1/agents/a", json=CONFIG | config), status)
    assert "cannot call tools" in refused(await embedded.create_session(config=with_tool()), 400)


@on_both_databases
async def test_only_restore_rolls_back_and_the_audit_log_says_what_happened(start_api):
    api = await start_api(**REMOTE)
    await api.change_project(models=["a/b"])
    first = CONFIG | {"llm": {"model": "a/b"}}

    def restore(version, **options):
        return api.http.post("/v1/agents/a/restore", json={"version": version}, **options)

    saved = [ok(await api.http.put("/v1/agents/a", json=config)) for config in (first, CONFIG, first)]
    saved += [ok(await restore(1)), ok(await restore(1))]
    assert [(each["version"], each["latest"]) for each in saved] == [(1, 1), (2, 2), (1, 2), (3, 3), (3, 3)]
    assert ok(await api.http.get("/v1/agents/a"))["config"]["llm"]["model"] == "a/b"
    assert [
        (entry["action"], entry["details"]) for entry in ok(await api.admin.get("/v1/admin/audit"))[:4]
    ] == [
        ("agent.unchanged", {"agent": "a", "version": 1, "latest": 3}),
        ("agent.restore", {"agent": "a", "version": 3, "source": 1}),
        ("agent.unchanged", {"agent": "a", "version": 1, "latest": 2}),
        ("agent.publish", {"agent": "a", "version": 2}),
    ]

    for version, status in ((4, 404), (0, 400), (2**40, 400), (None, 400)):
        refused(await restore(version), status)
    refused(await restore(1, headers=await api.new_project()), 404)
    await api.change_project(models=[])
    assert "allowlist" in refused(await restore(1), 403)


@on_both_databases
async def test_versions_are_reused_pinned_and_private(start_api):
    api = await start_api(**REMOTE)
    first, second = with_tool({"title": "t"}), {"instructions": "Nul \x00, 'quotes' and 🎉."}

    async def publish(config, headers=None):
        return ok(await api.http.put("/v1/agents/help_1-A", json=config, headers=headers))

    async def config_of(ticket):
        return (await sessions.redeem(api.services, ticket["token"], api.origin)).config

    assert await publish(first) == {"id": "help_1-A", "version": 1, "latest": 1}
    early = await api.ticket(agent="help_1-A")
    assert (await publish(second))["version"] == 2
    assert (await publish(first | {"llm": {"temperature": 0.3}}))["version"] == 1
    latest = ok(await api.http.get("/v1/agents/help_1-A"))
    assert (latest["version"], latest["config"]["instructions"]) == (2, second["instructions"])

    assert (await config_of(early)).tools
    assert (await config_of(await api.ticket(agent="help_1-A", version=1))).tools
    assert (await config_of(await api.ticket(agent="help_1-A"))).instructions == second["instructions"]
    refused(await api.create_session(agent="help_1-A", version=3), 404)

    other = await api.new_project()
    refused(await api.http.get("/v1/agents/help_1-A", headers=other), 404)
    refused(await api.create_session(other, agent="help_1-A"), 404)
    assert ok(await api.http.get("/v1/agents", headers=other))["agents"] == []
    assert (await publish(second, other))["version"] == 1
    await api.change_project("other", models=["another/model"])
    refused(await api.create_session(other, agent="help_1-A"), 403)

    for bad in ("a.b", "x" * 81, "%00"):
        assert "id" in refused(await api.http.put(f"/v1/agents/{bad}", json=CONFIG), 400)
    ok(await api.http.put(f"/v1/agents/{'x' * 80}", json=CONFIG))


@on_both_databases
async def test_paging_visits_each_agents_latest_version_once(start_api):
    api = await start_api(limits={"page_size": 2})
    for number, name in enumerate(["b", "A", "_", "a-1", "b", "a_", "Z"]):
        ok(await api.http.put(f"/v1/agents/{name}", json={"instructions": str(number)}))
    pages, after = [], ""
    while after is not None:
        page = ok(await api.http.get("/v1/agents", params={"after": after}))
        pages.append(page["agents"])
        after = page["nextCursor"]
    assert [len(page) for page in pages] == [2, 2, 2]
    versions = {agent["id"]: agent["version"] for page in pages for agent in page}
    assert versions == {"b": 2, "A": 1, "_": 1, "a-1": 1, "a_": 1, "Z": 1}
    assert datetime.fromisoformat(pages[0][0]["created_at"]).tzinfo
