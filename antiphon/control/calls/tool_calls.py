"""Application tools: a proof goes out through the browser, and a receipt comes back."""

import hmac
import time
from typing import Annotated, Any

from pydantic import Field

from antiphon.control.calls.sessions import Subject
from antiphon.control.services import Services
from antiphon.control.shapes import Bound, Reply, Shape
from antiphon.control.store import tool_calls
from antiphon.control.tenancy.access import Caller
from antiphon.control.tenancy.vault import PROOF, digest, new_token
from antiphon.errors import InvalidInput


class Proof(Shape):
    subject: Subject
    proof: Annotated[str, Field(min_length=1), Bound("proof_chars")]


class ToolResult(Shape):
    subject: Subject
    result: Annotated[dict[str, Any], Bound("tool_result_chars")]


class Command(Reply):
    call_id: str
    name: str
    args: dict[str, Any]


class VerifiedCall(Reply):
    command: Command
    session_id: str = Field(serialization_alias="sessionId")


class Receipt(Reply):
    receipt: str


async def open_call(
    services: Services, session_id: str, call_id: str, name: str, args: dict[str, Any]
) -> str:
    """Record a call under a fresh UUID, and return its proof."""
    expires_at = time.time() + services.limits.tool_call_seconds
    await services.store.write_unsynced(tool_calls.add, session_id, call_id, name, args, expires_at)
    return services.vault.seal(PROOF, f"{call_id} {expires_at}")


async def verify(services: Services, caller: Caller, request: Proof) -> VerifiedCall:
    claim = services.vault.open(PROOF, request.proof)
    if claim is None:
        raise InvalidInput("proof: not one that this server issued.")
    call_id, _, expires_at = claim.partition(" ")
    if float(expires_at) <= time.time():
        raise InvalidInput("proof: expired.")
    call = await services.store.read(tool_calls.get_owned, caller.project.id, call_id, request.subject)
    return VerifiedCall(
        command=Command(call_id=call.id, name=call.name, args=call.args), session_id=call.session_id
    )


async def submit(services: Services, caller: Caller, call_id: str, request: ToolResult) -> Receipt:
    receipt = await services.store.write(
        tool_calls.submit, caller.project.id, call_id, request.subject, request.result, new_token("receipt")
    )
    return Receipt(receipt=receipt)


async def collect(services: Services, session_id: str, receipt: str) -> tuple[str, dict[str, Any]] | None:
    """The call id and result that `receipt` stands for, if it is this session's and still valid."""
    for call in await services.store.read(tool_calls.answered, session_id):
        if hmac.compare_digest(digest(call.receipt), digest(receipt)):
            return call.id, call.result
    return None


async def cancel(services: Services, call_id: str) -> None:
    await services.store.write(tool_calls.remove, call_id)
