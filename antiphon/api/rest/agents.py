from typing import Annotated, Any

from fastapi import APIRouter

from antiphon.api.rest.inputs import Body, Worker, key
from antiphon.control.configs import agents
from antiphon.control.configs.agent_config import AgentConfig
from antiphon.control.configs.agents import AgentPage, Published, Restore, SavedAgent, ValidAgent
from antiphon.control.configs.capabilities import Capabilities, capabilities
from antiphon.control.tenancy.access import Caller

router = APIRouter(prefix="/v1", tags=["Agents"])

Reader = Annotated[Caller, key("agents:read")]
Writer = Annotated[Caller, key("agents:write")]


@router.get("/capabilities")
async def get_capabilities(services: Worker, caller: Reader) -> Capabilities:
    """The loaded models and their voices."""
    return capabilities(services)


@router.get("/agent-schema")
async def get_agent_schema(services: Worker, caller: Reader) -> dict[str, Any]:
    """The JSON Schema of an agent config."""
    return agents.config_schema(services)


@router.get("/agents")
async def list_agents(services: Worker, caller: Reader, after: str = "") -> AgentPage:
    """The latest version of each agent, by id. Pass `nextCursor` as `after` for the next page."""
    return await agents.page(services, caller, after)


@router.post("/agents/validate")
async def validate_agent(services: Worker, caller: Reader, config: Body[AgentConfig]) -> ValidAgent:
    """Check a config and fill in its defaults, without saving it."""
    return await agents.validate(services, caller, config)


@router.get("/agents/{id}")
async def get_agent(services: Worker, caller: Reader, id: str) -> SavedAgent:
    """The latest version."""
    return await agents.latest(services, caller, id)


@router.put("/agents/{id}")
async def publish_agent(services: Worker, caller: Writer, id: str, config: Body[AgentConfig]) -> Published:
    """Save a new version. An identical earlier version is returned instead, and is not promoted."""
    return await agents.publish(services, caller, id, config)


@router.post("/agents/{id}/restore")
async def restore_agent(services: Worker, caller: Writer, id: str, request: Body[Restore]) -> Published:
    """Roll back: save a copy of an earlier version as the latest, unless the latest is identical."""
    return await agents.restore(services, caller, id, request.version)
