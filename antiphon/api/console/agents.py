"""The agent builder's routes: drafts, publishing, history and restore."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path
from pydantic import Field

from antiphon.api.console.viewers import Member
from antiphon.api.rest.inputs import Worker, body
from antiphon.control import agents
from antiphon.control.access import allowed_models, allowed_origins
from antiphon.control.agent_config import AgentConfig
from antiphon.control.capabilities import capabilities
from antiphon.control.shapes import LARGEST_INTEGER, Line, Ok, Shape, parse
from antiphon.control.store import agents as versions
from antiphon.control.store import drafts

Version = Annotated[int, Field(ge=1, le=LARGEST_INTEGER)]
VersionInPath = Annotated[int, Path(ge=1, le=LARGEST_INTEGER)]


class Change(Shape):
    """Carries what the editor last saw, so that nobody's work is overwritten unseen."""

    version: Version | None
    revision: Line | None

    @property
    def seen(self) -> drafts.Seen:
        return drafts.Seen(self.version, self.revision)


class Edit(Change):
    config: dict[str, Any]  # parsed apart, so that errors name its fields as the API does


async def _agent(services: Worker, caller: Member, id: str) -> drafts.Agent:
    parse(agents.AgentName, {"id": id}, services.limits)
    return drafts.Agent(caller.project.id, id)


Agent = Annotated[drafts.Agent, Depends(_agent)]

router = APIRouter(prefix="/projects/{project}")


@router.get("/choices")
async def choices(services: Worker, caller: Member) -> dict[str, Any]:
    """What an agent of this project can be made of."""
    loaded = capabilities(services)
    return {
        "stt": loaded.stt,
        "tts": loaded.tts,
        "llms": allowed_models(services, caller.project),
        "embedded": services.loaded("llm"),
        "origins": allowed_origins(services, caller.project),
        "webhookOrigins": caller.project.webhook_origins,
        "limits": services.limits,
    }


@router.get("/agents")
async def overview(services: Worker, caller: Member) -> list[dict[str, Any]]:
    return await services.store.read(drafts.overview, caller.project.id)


@router.get("/agents/{id}")
async def standing(services: Worker, agent: Agent) -> dict[str, Any]:
    """Its history, latest config and draft. An agent that does not exist yet has none of them."""
    history = await services.store.read(drafts.history, agent)
    latest = await services.store.read(versions.get, *agent, history[0]["version"]) if history else None
    draft = await services.store.read(drafts.find, agent)
    return {
        "history": history,
        "latest": latest and latest._asdict(),
        "draft": draft and draft._asdict(),
    }


@router.get("/agents/{id}/versions/{version}")
async def one_version(services: Worker, agent: Agent, version: VersionInPath) -> agents.SavedAgent:
    return agents.SavedAgent.model_validate(await services.store.read(versions.get, *agent, version))


@router.put("/agents/{id}/draft")
async def save_draft(
    services: Worker, caller: Member, agent: Agent, edit: Annotated[Edit, body(Edit)]
) -> dict[str, str]:
    """Only its shape is checked, so it can name a model or an origin that is still to be approved."""
    config = parse(AgentConfig, edit.config, services.limits).model_dump(
        exclude_unset=True, exclude_none=True
    )
    return {"revision": await services.store.write(drafts.save, caller.actor, agent, edit.seen, config)}


@router.delete("/agents/{id}/draft")
async def discard_draft(
    services: Worker, caller: Member, agent: Agent, change: Annotated[Change, body(Change)]
) -> Ok:
    await services.store.write(drafts.discard, caller.actor, agent, change.revision)
    return Ok()


@router.post("/agents/{id}/versions")
async def publish(
    services: Worker, caller: Member, agent: Agent, edit: Annotated[Edit, body(Edit)]
) -> agents.AgentVersion:
    config = parse(AgentConfig, edit.config, services.limits)
    await agents.check(services, caller.project, config)
    version = await services.store.write(drafts.publish, caller.actor, agent, edit.seen, config.to_json())
    return agents.AgentVersion(id=agent.id, version=version)


@router.post("/agents/{id}/versions/{version}/restore")
async def restore(
    services: Worker,
    caller: Member,
    agent: Agent,
    version: VersionInPath,
    change: Annotated[Change, body(Change)],
) -> agents.AgentVersion:
    await agents.load(services, caller.project, agent.id, version)  # it must still be able to run
    restored = await services.store.write(drafts.restore, caller.actor, agent, change.seen, version)
    return agents.AgentVersion(id=agent.id, version=restored)
