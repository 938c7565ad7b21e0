"""Demos and shares, and the hands-free calls that come in through them. The schema calls one a door."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select

from antiphon.control.errors import Conflict, NotFound
from antiphon.control.limits import Limits
from antiphon.control.store import audit, sessions, tables
from antiphon.control.store.database import lock
from antiphon.control.store.tables import doors, projects, usage
from antiphon.control.store.usage import day_of
from antiphon.conversation.endings import EndReason
from antiphon.errors import Overloaded


class LinkKey(NamedTuple):
    kind: str
    slug: str
    project_id: str  # a deleted link's slug can be taken by another project


_BY_NAME = select(doors).where(doors.c.kind == bindparam("kind"), doors.c.slug == bindparam("slug"))
_calls = tables.sessions.c
_ON_LINK = _calls.door == bindparam("door")
_LIVE = select(
    func.count(),
    func.count().filter(_ON_LINK),
    func.count().filter(_ON_LINK, _calls.visitor == bindparam("visitor")),
).where(
    _calls.held_until > bindparam("now"), _calls.project_id == bindparam("project"), _calls.door.is_not(None)
)
_TODAY = (usage.c.project_id == projects.c.id) & (usage.c.day == bindparam("day"))
_PROJECT_STATES = (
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


def refused(db: Connection, links: Collection[LinkKey]) -> dict[LinkKey, EndReason]:
    """Those that can take no calls now, and why."""
    reasons = dict.fromkeys(links, EndReason.ENDED)  # for one that has been deleted
    for row in db.execute(
        _PROJECT_STATES, {"slugs": [link.slug for link in links], "day": day_of(time.time())}
    ):
        if (link := LinkKey(row.kind, row.slug, row.project_id)) not in reasons:
            continue
        if row.disabled:
            reasons[link] = EndReason.REVOKED
        elif row.paused:
            reasons[link] = EndReason.PAUSED
        elif row.out_of_minutes:
            reasons[link] = EndReason.OUT_OF_MINUTES
        else:
            del reasons[link]
    return reasons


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
