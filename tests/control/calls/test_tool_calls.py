import time
import uuid

from antiphon.control.calls import sessions, tool_calls
from tests.api.support import ok, on_both_databases, refused

ARGS = {"orderId": "A\x00é"}


class PendingCall:
    @classmethod
    async def open(cls, api):
        self = cls()
        self.api, self.id = api, str(uuid.uuid4())
        self.session = (
            await sessions.redeem(api.services, (await api.ticket(subject="ada"))["token"], api.origin)
        ).id
        self.proof = await tool_calls.open_call(api.services, self.session, self.id, "lookup", ARGS)
        return self

    async def verify(self, headers=None, **fields):
        body = {"subject": "ada", "proof": self.proof} | fields
        return await self.api.http.post("/v1/tool-calls/verify", json=body, headers=headers)

    async def submit(self, result, headers=None, subject="ada"):
        body = {"subject": subject, "result": result}
        return await self.api.http.post(f"/v1/tool-calls/{self.id}/result", json=body, headers=headers)


@on_both_databases
async def test_a_call_is_verified_and_answered_once_by_its_owner(api):
    call, unrelated, other = await PendingCall.open(api), await PendingCall.open(api), await api.new_project()
    command = {"call_id": call.id, "name": "lookup", "args": ARGS}
    assert ok(await call.verify()) == {"command": command, "sessionId": call.session}
    refused(await call.verify(subject="bob"), 403)
    refused(await call.verify(other), 404)
    for forged in (call.proof[:40] + call.proof[41:], "é", "x" * 120_001, call.id):
        assert "proof" in refused(await call.verify(proof=forged), 400)

    refused(await call.submit({"ok": False}, subject="bob"), 403)
    refused(await call.submit({"ok": False}, other), 404)
    for bad in (None, [], "text", {"a": "x" * 59_993}):
        assert "result" in refused(await call.submit(bad), 400)
    ok(await unrelated.submit({"a": "x" * 59_992}))

    receipt = ok(await call.submit({"ok": True, "count": 1}))["receipt"]
    assert ok(await call.submit({"count": 1, "ok": True})) == {"receipt": receipt}
    refused(await call.submit({"ok": True, "count": True}), 409)
    assert await tool_calls.collect(api.services, call.session, receipt) == (
        call.id,
        {"ok": True, "count": 1},
    )
    assert await tool_calls.collect(api.services, unrelated.session, receipt) is None

    await tool_calls.cancel(api.services, call.id)
    ok(await api.http.delete(f"/v1/sessions/{unrelated.session}"))
    for gone in (call, unrelated):
        refused(await gone.verify(), 404)
        refused(await gone.submit({}), 404)


async def test_a_receipt_does_not_extend_its_call(start_api, monkeypatch):
    api, clock = await start_api(limits={"tool_call_seconds": 3600}), time.time
    call = await PendingCall.open(api)
    monkeypatch.setattr(time, "time", lambda: clock() + 1800)
    receipt = ok(await call.submit({}))["receipt"]
    monkeypatch.setattr(time, "time", lambda: clock() + 3600)
    refused(await call.submit({}), 404)
    assert "expired" in refused(await call.verify(), 400)
    assert await tool_calls.collect(api.services, call.session, receipt) is None
