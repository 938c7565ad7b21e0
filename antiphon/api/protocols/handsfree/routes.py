"""The routes of demos and shares: managing them, their look, and their sockets."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, FastAPI, Response, WebSocket

from antiphon.api.protocols.handsfree.lobby import Lobby
from antiphon.api.protocols.handsfree.visit import Visit
from antiphon.api.rest.inputs import Worker, body, key
from antiphon.control import public_links as doors
from antiphon.control.access import Caller
from antiphon.control.public_calls import Admission
from antiphon.control.public_links import Demo, Door, DoorPage, Kind, Look, Share
from antiphon.control.services import repeat
from antiphon.control.shapes import Ok

Reader = Annotated[Caller, key("agents:read")]
Writer = Annotated[Caller, key("agents:write")]


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    services = app.state.services
    app.state.lobby, app.state.admission = Lobby(services), Admission(services)
    checking = asyncio.create_task(repeat(app.state.admission.check, services.limits.access_check_seconds))
    try:
        yield
    finally:
        checking.cancel()


router = APIRouter(tags=["Hands-free"], lifespan=_lifespan)


def _add_routes(kind: Kind, shape: type[Share]) -> None:
    managed, public = f"/v1/{kind}s", f"{doors.PREFIXES[kind]}/{{slug}}"

    @router.get(managed, name=f"list_{kind}s")
    async def page(services: Worker, caller: Reader, after: str = "") -> DoorPage:
        """By slug. Pass `nextCursor` as `after` for the next page."""
        return await doors.page(services, caller, kind, after)

    @router.get(f"{managed}/{{slug}}", name=f"get_{kind}")
    async def get(services: Worker, caller: Reader, slug: str) -> Door:
        """Its settings, links and script tag."""
        return await doors.find(services, kind, slug, caller.project.id)

    @router.put(f"{managed}/{{slug}}", name=f"save_{kind}")
    async def save(
        services: Worker, caller: Writer, slug: str, settings: Annotated[Share, body(shape)]
    ) -> Door:
        """Open a saved agent to anonymous visitors, or replace the settings of this slug."""
        return await doors.save(services, caller, kind, slug, settings)

    @router.delete(f"{managed}/{{slug}}", name=f"delete_{kind}")
    async def remove(services: Worker, caller: Writer, slug: str) -> Ok:
        """Free the slug and end its calls."""
        await doors.remove(services, caller, kind, slug)
        return Ok()

    @router.get(f"{public}/look", name=f"get_{kind}_look")
    async def look(services: Worker, slug: str, response: Response) -> Look:
        """How the page script should look. It takes no key."""
        response.headers["Access-Control-Allow-Origin"] = "*"
        return (await doors.find(services, kind, slug)).look

    @router.websocket(f"{public}/voice")
    async def voice(socket: WebSocket, slug: str) -> None:
        await Visit(socket, kind, slug).serve()


_add_routes("demo", Demo)
_add_routes("share", Share)
