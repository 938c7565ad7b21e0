import pytest

from antiphon.control.settings import OPENROUTER_MODEL
from tests.api.protocols.ticket.orders import LOOKUP, order_agent
from tests.api.support import ok


@pytest.mark.parametrize(
    ("listed", "asked"),
    [(["qwen"], "qwen"), (["qwen", OPENROUTER_MODEL], OPENROUTER_MODEL), (["a", "b"], None)],
)
async def test_a_base_url_alone_uses_the_model_that_it_serves(start_api, dial, llm, listed, asked):
    llm.models = listed
    client = await dial(await start_api(llm_base_url=llm.base_url))
    await client.ask(until="done" if asked else "error")
    assert [request["model"] for request in llm.requests] == ([asked] if asked else [])
    assert asked or "--llm-model" in client.of("error")[0]["message"]


async def test_fallbacks_time_zones_and_fillers_reach_the_call(serve, dial, llm):
    api = await serve(llm_extra_body={"reasoning_effort": "low", "temperature": None})
    config = order_agent({"type": "client"}) | {
        "llm": {"fallbackModels": ["spare"]},
        "timeZone": "Asia/Tokyo",
    }
    config["tools"][0]["filler"] = "One moment."
    assert (await api.http.put("/v1/agents/a", json=config)).status_code == 403
    await api.change_project(models=["spare"])
    assert (await api.http.put("/v1/agents/a", json=config | {"timeZone": "../Tokyo"})).status_code == 400
    ok(await api.http.put("/v1/agents/a", json=config))

    llm.script(404)
    llm.script(LOOKUP)
    await (await dial(api, config)).ask(until="text")
    request = llm.requests[1]
    assert (request["model"], request["reasoning_effort"]) == (
        "spare",
        "low",
    ) and "temperature" not in request
    assert "Asia/Tokyo" in request["messages"][0]["content"]


async def test_the_operator_sets_the_limits_on_fallbacks_and_fillers(serve):
    api = await serve({"fallback_models": 1, "filler_chars": 3})
    config = order_agent({"type": "client"}) | {"llm": {"fallbackModels": ["a", "b"]}}
    config["tools"][0]["filler"] = "One moment."
    error = (await api.http.put("/v1/agents/a", json=config)).json()["error"]
    assert "fallbackModels: must have at most 1" in error and "filler: must be at most 3" in error
