"""For super admins: members and invitations, access requests, sign-in links and the audit log."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import StringConstraints

from antiphon.api.console.viewers import SuperAdmin
from antiphon.api.rest.inputs import Id, body
from antiphon.control.admin_shapes import AuditEntry, Link
from antiphon.control.shapes import LARGEST_INTEGER, Line, Ok, Shape
from antiphon.control.store import members, sign_ins

Email = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, max_length=254, pattern=r"^\s*[!-~]+@[!-~]+\s*$"),
]


class Access(Shape):
    super_admin: bool = False
    projects: list[Line]

    @property
    def role(self) -> members.Role:
        return members.Role(self.super_admin, self.projects)


class Invitation(Access):
    email: Email


class NewLink(Shape):
    project: Line


router = APIRouter()


@router.get("/people")
async def people(admin: SuperAdmin) -> dict[str, Any]:
    return {
        "members": await admin.store.read(members.every),
        "requests": await admin.store.read(members.requests),
        "links": await admin.store.read(sign_ins.links),
    }


@router.post("/members")
async def invite(admin: SuperAdmin, invitation: Annotated[Invitation, body(Invitation)]) -> Ok:
    seconds = admin.settings.limits.invitation_seconds
    await admin.store.write(members.invite, admin.actor, invitation.email, invitation.role, seconds)
    return Ok()


@router.put("/members/{id}")
async def change(admin: SuperAdmin, id: Id, access: Annotated[Access, body(Access)]) -> Ok:
    await admin.store.write(members.change, admin.actor, id, access.role)
    return Ok()


@router.delete("/members/{id}")
async def remove(admin: SuperAdmin, id: Id) -> Ok:
    await admin.store.write(members.remove, admin.actor, id)
    return Ok()


@router.delete("/access-requests/{id}")
async def decline(admin: SuperAdmin, id: Id) -> Ok:
    await admin.store.write(members.decline, admin.actor, id)
    return Ok()


@router.post("/links")
async def create_link(admin: SuperAdmin, link: Annotated[NewLink, body(NewLink)]) -> Link:
    return await admin.new_link(await admin.project_id(link.project))


@router.delete("/links/{id}")
async def revoke_link(admin: SuperAdmin, id: Id) -> Ok:
    await admin.store.write(sign_ins.remove, admin.actor, id)
    return Ok()


@router.get("/audit")
async def audit_log(admin: SuperAdmin, before: int = LARGEST_INTEGER) -> list[AuditEntry]:
    return await admin.audit_log(None, max(0, min(before, LARGEST_INTEGER)))
