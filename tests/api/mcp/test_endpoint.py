import contextlib
import json

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.api.support import API_KEY, CONFIG, bearer, ok, refused


@contextlib.asynccontextmanager
async def assistant(api, key=API_KEY, **options):
    async with (
        httpx2.AsyncClient(headers=bearer(key), timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{api.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_official_client_drives_every_tool_resource_and_prompt(start_api, mode):
    api = await start_api(llm_api_key="credential")
    api.services.usage.add("default", turns=3)
    called = set()
    async with assistant(api, mode=mode) as client:

        async def call(name, **arguments):
            called.add(name)
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result
            assert result.structured_content is None or result.structured_content == json.loads(
                result.content[0].text
            )
            return result.structured_content or result.content[0].text

        guide = await call("get_integration_guide")
        assert f"{api.url}/openapi.json" in guide
        assert (
            await api.http.get("/docs/integration-prompt.txt", headers={"Authorization": ""})
        ).text == guide
        example = json.loads(guide.split("```json")[1].split("```")[0])
        config = (await call("validate_agent", config=example))["config"]
        for arguments in ({}, {"confirmPublish": False}, {"confirmPublish": 1}):
            result = await client.call_tool("publish_agent", {"id": "orders", "config": example, **arguments})
            assert result.is_error and "confirmPublish" in result.content[0].text
        assert (await call("list_agents"))["agents"] == []

        version = {"id": "orders", "version": 1}
        published = await call("publish_agent", id="orders", config=example, confirmPublish=True)
        assert published == version | {"latest": 1}
        assert await call("get_agent", id="orders") == version | {"config": config}
        assert await call("list_agents") == ok(await api.http.get("/v1/agents"))
        assert (await call("list_agents", after="orders"))["agents"] == []
        await api.http.put("/v1/demos/shop", json={"agent": "orders"})
        (link,) = (await call("get_voice_doors", id="orders"))["doors"]
        assert (
            link["script_tag"]
            == f'<script src="{api.url}/v1/leadlock-voice.js" data-leadlock-slug="shop"></script>'
        )
        models = await call("list_models")
        assert (models["tts"][0]["defaultVoice"], models["project"]["origins"]) == ("ljspeech", [api.origin])
        assert (await call("get_usage"))["usage"][0]["turns"] == 3
        assert called == {tool.name for tool in (await client.list_tools()).tools}

        uris = [resource.uri for resource in (await client.list_resources()).resources]
        texts = {uri: (await client.read_resource(uri)).contents[0].text for uri in uris}
        assert (
            texts["voxwoven://docs/integration-prompt"] == guide
            and api.url in texts["voxwoven://docs/overview"]
        )
        assert json.loads(texts["voxwoven://agent-schema"]) == ok(await api.http.get("/v1/agent-schema"))

        (prompt,) = (await client.list_prompts()).prompts
        text = (
            (await client.get_prompt("integrate_voxwoven", {"productBrief": "A bakery."}))
            .messages[0]
            .content.text
        )
        assert "A bakery." in text and guide in text
        with pytest.raises(MCPError, match="productBrief"):
            await client.get_prompt(prompt.name, {"productBrief": "x" * 6001})


async def test_a_key_sees_and_does_only_what_its_scopes_allow(api):
    key = await api.new_key(scopes=["usage:read"])
    async with assistant(api, key["key"]) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            "get_integration_guide",
            "get_usage",
        ]
        result = await client.call_tool(
            "publish_agent", {"id": "a", "config": CONFIG, "confirmPublish": True}
        )
        assert result.is_error and "agents:write" in result.content[0].text
        assert len((await client.list_resources()).resources) == 2
        with pytest.raises(MCPError):
            await client.read_resource("voxwoven://agent-schema")

    def post(**headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return api.http.post("/mcp", json=message, headers=bearer(key["key"]) | headers)

    assert len(ok(await post(Origin=api.origin))["result"]["tools"]) == 2
    refused(await post(Origin="https://elsewhere.example"), 403)
    for method in ("GET", "DELETE"):
        refused(await api.http.request(method, "/mcp"), 405)
    ok(await api.http.delete(f"/v1/keys/{key['id']}"))
    refused(await post(), 401)


async def test_only_allowed_origins_get_cors_headers(api):
    shop = "https://shop.example"
    theirs = await api.new_project(origins=[shop])

    def preflight(origin, path="/mcp"):
        asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        return api.http.options(path, headers={"Authorization": "", "Origin": origin} | asked)

    allowed = await preflight(shop)
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, shop)
    assert allowed.headers["access-control-allow-headers"] == "authorization"
    for key, status in ((theirs, 200), (bearer(API_KEY), 403), (bearer("wrong"), 401)):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        reply = await api.http.post("/mcp", json=message, headers=key | {"Origin": shop})
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, shop)

    refusals = [await preflight("https://elsewhere.example"), await preflight(shop, "/v1/sessions")]
    await api.change_project("other", disabled=True)
    for refusal in (*refusals, await preflight(shop)):
        assert "access-control-allow-origin" not in refusal.headers
