"""A project's demos and shares."""

from typing import Annotated

from fastapi import APIRouter

from antiphon.api.console.viewers import Member
from antiphon.api.rest.inputs import Worker, body
from antiphon.control import public_links as doors
from antiphon.control.public_links import Demo, Door, DoorPage, Kind, Share
from antiphon.control.shapes import Ok

router = APIRouter(prefix="/projects/{project}/doors")


@router.get("/{kind}")
async def page(services: Worker, caller: Member, kind: Kind, after: str = "") -> DoorPage:
    return await doors.page(services, caller, kind, after)


@router.put("/demo/{slug}")
async def save_demo(services: Worker, caller: Member, slug: str, demo: Annotated[Demo, body(Demo)]) -> Door:
    return await doors.save(services, caller, "demo", slug, demo)


@router.put("/share/{slug}")
async def save_share(
    services: Worker, caller: Member, slug: str, share: Annotated[Share, body(Share)]
) -> Door:
    return await doors.save(services, caller, "share", slug, share)


@router.delete("/{kind}/{slug}")
async def remove(services: Worker, caller: Member, kind: Kind, slug: str) -> Ok:
    await doors.remove(services, caller, kind, slug)
    return Ok()
