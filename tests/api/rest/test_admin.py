from tests.api.support import CONFIG, bearer, ok, on_both_databases, refused

PROJECTS = "/v1/admin/projects"


@on_both_databases
async def test_a_project_is_created_changed_and_audited(api):
    body = {
        "name": "Shop",
        "origins": ["HTTPS://Shop.example:443/", "http://localhost:3000"],
        "models": ["a/b"],
    }
    created = ok(await api.admin.post(PROJECTS, json=body), 201)
    assert created.pop("webhookSecret").startswith("whsec_")
    assert ok(await api.admin.get(f"{PROJECTS}/{created['id']}")) == created
    assert ok(await api.admin.get(PROJECTS))[1] == created
    refused(await api.admin.post(PROJECTS, json=body), 409)
    refused(await api.admin.patch(f"{PROJECTS}/Shop", json={"name": "default"}), 409)
    refused(await api.admin.get(f"{PROJECTS}/nowhere/keys"), 404)
    for field, value in [
        *(
            ("origins", [bad])
            for bad in ("http://shop.example", "https://a.example/path", "https://*.example", "*")
        ),
        ("webhookOrigins", ["http://localhost"]),
        ("concurrency", -1),
        ("name", None),
    ]:
        assert field in refused(await api.admin.patch(f"{PROJECTS}/Shop", json={field: value}), 400)

    await api.change_project("Shop", concurrency=2)
    key = await api.new_key("Shop", ["agents:write"])
    assert ok(await api.http.get("/v1/project", headers=bearer(key["key"]))) == {
        "id": created["id"],
        "name": "Shop",
        "scopes": ["agents:write"],
        "origins": ["https://shop.example", "http://localhost:3000"],
        "webhookOrigins": [],
        "models": ["a/b"],
        "concurrency": 2,
        "dailySessions": 1_000_000,
    }
    ok(
        await api.http.put(
            "/v1/agents/a", json=CONFIG | {"llm": {"model": "a/b"}}, headers=bearer(key["key"])
        )
    )

    log = ok(await api.admin.get("/v1/admin/audit", params={"project": "Shop"}))
    assert [(entry["actor"], entry["action"], entry["details"]) for entry in log] == [
        (f"key:{key['id']}", "agent.publish", {"agent": "a", "version": 1}),
        ("operator", "key.create", {"key": key["id"], "scopes": ["agents:write"]}),
        ("operator", "project.update", {"fields": ["concurrency"]}),
        ("operator", "project.create", {}),
    ]
    assert (
        ok(await api.admin.get("/v1/admin/audit", params={"project": "Shop", "before": log[1]["id"]}))
        == log[2:]
    )


@on_both_databases
async def test_the_operator_ends_any_session(api):
    ticket = await api.ticket(subject="ada")
    (listed,) = ok(await api.admin.get(f"{PROJECTS}/default/sessions"))
    assert (listed["id"], listed["subject"], listed["started_at"]) == (ticket["id"], "ada", None)
    ok(await api.admin.delete(f"{PROJECTS}/default/sessions/{ticket['id']}"))
    assert ok(await api.admin.get(f"{PROJECTS}/default/sessions")) == []
