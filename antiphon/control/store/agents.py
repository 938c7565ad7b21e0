"""Saved agents. A version never changes."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, insert, select

from antiphon.control.errors import NotFound
from antiphon.control.store import audit
from antiphon.control.store.database import lock
from antiphon.control.store.tables import agents, drafts, sessions


def publish(
    db: Connection, actor: str, project_id: str, agent_id: str, config: dict[str, Any]
) -> tuple[int, int]:
    """The version that holds `config`, which is new unless an earlier one is identical, and the latest."""
    lock(db, f"agents {project_id}")
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()
    newest = select(func.max(agents.c.version)).where(
        agents.c.project_id == project_id, agents.c.id == agent_id
    )
    latest = db.scalar(newest) or 0
    version = db.scalar(newest.where(agents.c.digest == digest))
    if version is None:
        version = latest + 1
        row = {"project_id": project_id, "id": agent_id, "version": version, "created_at": time.time()}
        db.execute(insert(agents), row | {"digest": digest, "config": config})
        audit.record(db, project_id, actor, "agent.publish", agent=agent_id, version=version)
        return version, version
    audit.record(db, project_id, actor, "agent.unchanged", agent=agent_id, version=version, latest=latest)
    return version, latest


def restore(db: Connection, actor: str, project_id: str, agent_id: str, version: int) -> int:
    """Copy a version as the new latest, unless the latest is identical. Returns the latest."""
    lock(db, f"agents {project_id}")
    old, latest = get(db, project_id, agent_id, version), get(db, project_id, agent_id)
    if old.digest == latest.digest:
        audit.record(
            db, project_id, actor, "agent.unchanged", agent=agent_id, version=version, latest=latest.version
        )
        return latest.version
    new = latest.version + 1
    db.execute(insert(agents), old._asdict() | {"version": new, "created_at": time.time()})
    audit.record(db, project_id, actor, "agent.restore", agent=agent_id, version=new, source=version)
    return new


def get(db: Connection, project_id: str, agent_id: str, version: int | None = None) -> Row[Any]:
    query = select(agents).where(agents.c.project_id == project_id, agents.c.id == agent_id)
    if version is not None:
        query = query.where(agents.c.version == version)
    if row := db.execute(query.order_by(agents.c.version.desc()).limit(1)).first():
        return row
    raise NotFound("There is no such agent." if version is None else "There is no such agent or version.")


def page(db: Connection, project_id: str, after: str, size: int) -> Sequence[Row[Any]]:
    """The latest version of each agent whose id follows `after`."""
    mine = agents.c.project_id == project_id
    latest = select(agents.c.id, func.max(agents.c.version).label("version")).where(mine, agents.c.id > after)
    ids = latest.group_by(agents.c.id).order_by(agents.c.id).limit(size).subquery()
    same = mine & (agents.c.id == ids.c.id) & (agents.c.version == ids.c.version)
    return db.execute(select(ids, agents.c.created_at).join_from(ids, agents, same).order_by(ids.c.id)).all()


def stored_configs(db: Connection) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each config that a call can still use, with what it belongs to. A session may ask for any version."""
    for row in db.execute(select(agents)):
        yield f"agent {row.id} of project {row.project_id}", row.config
    for row in db.execute(select(drafts)):
        yield f"draft {row.id} of project {row.project_id}", row.config
    unused = sessions.c.config.is_not(None) & (sessions.c.held_until > time.time())
    for row in db.execute(select(sessions.c.project_id, sessions.c.config).where(unused)):
        yield f"unused tickets of project {row.project_id}", row.config
