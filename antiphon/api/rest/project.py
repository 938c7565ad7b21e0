from typing import Annotated

from fastapi import APIRouter

from antiphon.api.rest.inputs import Body, Id, Worker, body, key
from antiphon.control.metering.usage import DailyUsage
from antiphon.control.shapes import Ok
from antiphon.control.tenancy.access import Caller, CurrentProject, current_project
from antiphon.control.tenancy.admin_shapes import Credential, IssuedKey, KeyScopes, KeySummary
from antiphon.control.tenancy.administration import Administration

router = APIRouter(prefix="/v1", tags=["Project"])

KeyManager = Annotated[Caller, key("keys:write")]


@router.get("/project")
async def get_project(services: Worker, caller: Annotated[Caller, key()]) -> CurrentProject:
    """The calling key's scopes, and what its project allows."""
    return current_project(services, caller)


@router.get("/usage")
async def get_usage(services: Worker, caller: Annotated[Caller, key("usage:read")]) -> list[DailyUsage]:
    """Totals for each UTC day that had any, newest first."""
    return await services.usage.daily(caller.project.id)


@router.get("/keys", response_model=list[KeySummary])
async def list_keys(services: Worker, caller: KeyManager) -> object:
    return await Administration.by(caller.actor, services).list_keys(caller.project.id)


@router.post("/keys")
async def issue_key(
    services: Worker, caller: KeyManager, request: Annotated[KeyScopes, body(KeyScopes, required=False)]
) -> IssuedKey:
    """Issue a key with some or all of the calling key's scopes. It expires when that key does."""
    return await Administration.by(caller.actor, services).delegate_key(caller, request)


@router.delete("/keys/{id}")
async def revoke_key(services: Worker, caller: KeyManager, id: Id) -> Ok:
    """Revoke a key, and end the sessions that it created."""
    await Administration.by(caller.actor, services).revoke_key(caller.project.id, id)
    return Ok()


@router.put("/credentials/openrouter")
async def set_credential(services: Worker, caller: KeyManager, credential: Body[Credential]) -> Ok:
    """Set the project's own LLM credential, which is used in place of the operator's."""
    await Administration.by(caller.actor, services).set_credential(caller.project.id, credential)
    return Ok()
