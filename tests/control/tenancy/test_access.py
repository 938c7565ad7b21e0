import time
from datetime import UTC, datetime

from antiphon.control.calls import sessions
from tests.api.support import bearer, ok, on_both_databases, refused
from tests.support import until


@on_both_databases
async def test_keys_are_issued_within_their_scopes_and_revoked_within_their_project(api):
    manager = bearer((await api.new_key(scopes=["keys:write", "usage:read"]))["key"])
    inherited = ok(await api.http.post("/v1/keys", json={}, headers=manager))
    assert inherited["scopes"] == ["keys:write", "usage:read"]
    for status, scopes in ((403, ["agents:read"]), (400, ["everything"]), (400, [])):
        refused(await api.http.post("/v1/keys", json={"scopes": scopes}, headers=manager), status)

    other = await api.new_project()
    refused(await api.http.delete(f"/v1/keys/{inherited['id']}", headers=other), 404)
    assert len(ok(await api.http.get("/v1/keys", headers=other))) == 1
    ok(await api.http.get("/v1/usage", headers=bearer(inherited["key"])))
    for _ in range(2):
        assert ok(await api.http.delete(f"/v1/keys/{inherited['id']}")) == {"ok": True}
    refused(await api.http.get("/v1/usage", headers=bearer(inherited["key"])), 401)
    listed = ok(await api.http.get("/v1/keys"))
    fields = ["id", "scopes", "created_at", "revoked_at", "expires_at", "issued_by"]
    assert [list(key) for key in listed] == [fields] * 3
    assert [bool(key["revoked_at"]) for key in listed] == [False, False, True]


@on_both_databases
async def test_a_key_expires_with_its_issuer_and_the_list_names_the_issuer(api):
    first = await api.new_key(expiresAt="2999-01-01T00:00:00Z")
    second = ok(await api.http.post("/v1/keys", headers=bearer(first["key"])))
    ok(await api.http.post("/v1/keys", headers=bearer(second["key"])))
    ok(await api.http.post("/v1/keys"))
    listed = ok(await api.http.get("/v1/keys"))
    assert [(key["issued_by"], key["expires_at"]) for key in listed] == [
        ("start-up", None),
        ("operator", "2999-01-01T00:00:00Z"),
        (f"key:{first['id']}", "2999-01-01T00:00:00Z"),
        (f"key:{second['id']}", "2999-01-01T00:00:00Z"),
        (f"key:{listed[0]['id']}", None),
    ]


async def test_an_expiring_key_ends_its_call(start_api):
    api = await start_api(limits={"access_check_seconds": 0.05})
    soon = datetime.fromtimestamp(time.time() + 2, UTC).isoformat()
    headers = bearer((await api.new_key(name="Trial", expiresAt=soon))["key"])
    session = await sessions.redeem(api.services, (await api.ticket(headers=headers))["token"], api.origin)
    async with api.services.calls.hold(session.id) as ended:
        await until(ended.done)
        assert ended.result() == "revoked"
    refused(await api.http.get("/v1/project", headers=headers), 401)
    details = ok(await api.admin.get("/v1/admin/projects/default/keys"))[-1]
    assert details["name"] == "Trial" and details["last_used_at"] and details["expires_at"]
