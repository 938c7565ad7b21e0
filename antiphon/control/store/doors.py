"""Demos and shares, and the hands-free calls that come in through them."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select

from antiphon.control.errors import Conflict, NotFound
from antiphon.control.limits import Limits
from antiphon.control.store import audit, sessions, tables
from antiphon.control.store.database import lock
from antiphon.control.store.tables import doors, projects, usage
from antiphon.control.store.usage import day_of
from antiphon.errors import Overloaded

_BY_NAME = select(doors).where(doors.c.kind == bindparam("kind"), doors.c.slug == bindparam("slug"))
_calls = tables.sessions.c
_AT_DOOR = _calls.door == bindparam("door")
_LIVE = select(
    func.count(),
    func.count().filter(_AT_DOOR),
    func.count().filter(_AT_DOOR, _calls.visitor == bindparam("visitor")),
).where(
    _calls.held_until > bindparam("now"), _calls.project_id == bindparam("project"), _calls.door.is_not(None)
)
_TODAY = (usage.c.project_id == projects.c.id) & (usage.c.day == bindparam("day"))
_STANDING = (
    select(
        *doors.c["kind", "slug", "project_id"],
        *projects.c["disabled", "paused"],
        (func.coalesce(usage.c.handsfree_seconds, 0) / 60 >= projects.c.daily_minutes).label(
            "out_of_minutes"
        ),
    )
    .select_from(doors.join(projects).outerjoin(usage, _TODAY))
    .where(doors.c.slug.in_(bindparam("slugs", expanding=True)))
)


def save(db: Connection, actor: str, project_id: str, kind: str, slug: str, settings: dict[str, Any]) -> None:
    lock(db, "doors")
    if db.scalar(select(doors.c.slug).where(doors.c.slug == slug, doors.c.project_id != project_id)):
        raise Conflict("slug: it belongs to another project.")
    db.execute(delete(doors).where(doors.c.kind == kind, doors.c.slug == slug))
    db.execute(insert(doors), {"slug": slug, "kind": kind, "project_id": project_id, "settings": settings})
    audit.record(db, project_id, actor, f"{kind}.save", slug=slug, agent=settings["agent"])


def get(db: Connection, kind: str, slug: str, project_id: str | None = None) -> Row[Any]:
    row = db.execute(_BY_NAME, {"kind": kind, "slug": slug}).first()
    if row is None or project_id not in (None, row.project_id):
        raise NotFound(f"There is no such {kind}.")
    return row


def page(db: Connection, project_id: str, kind: str, after: str, size: int | None) -> Sequence[Row[Any]]:
    mine = select(doors).where(doors.c.project_id == project_id, doors.c.kind == kind, doors.c.slug > after)
    return db.execute(mine.order_by(doors.c.slug).limit(size)).all()


def remove(db: Connection, actor: str, project_id: str, kind: str, slug: str) -> None:
    lock(db, "doors")
    get(db, kind, slug, project_id)
    db.execute(delete(doors).where(doors.c.kind == kind, doors.c.slug == slug))
    audit.record(db, project_id, actor, f"{kind}.delete", slug=slug)


def standings(db: Connection, slugs: Collection[str]) -> Sequence[Any]:
    """Each door with one of these slugs, and whether its project is disabled, paused or out_of_minutes."""
    return db.execute(_STANDING, {"slugs": list(slugs), "day": day_of(time.time())}).all()


def admit(
    db: Connection, call: dict[str, Any], quota: sessions.Quota, live_calls: int, limits: Limits
) -> None:
    """Store the call as a started session if there is room, else raise Overloaded."""
    lock(db, "capacity")
    now = time.time()
    values = {"now": now, "project": call["project_id"], "door": call["door"], "visitor": call["visitor"]}
    caps = (live_calls, limits.live_per_slug, limits.live_per_address)
    if any(count >= cap for count, cap in zip(db.execute(_LIVE, values).one(), caps, strict=True)):
        raise Overloaded("There are too many calls at once.")
    sessions.create(db, call | {"started_at": now}, quota, limits.lease_seconds)
