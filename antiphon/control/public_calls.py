"""Whether a visitor's call may begin and go on, and the minutes that it uses."""

import asyncio
import contextlib
import logging
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Row

from antiphon.api.protocols.handsfree import frames
from antiphon.api.protocols.handsfree.frames import Ending
from antiphon.control import agents, sessions
from antiphon.control.public_links import Door
from antiphon.control.services import Services
from antiphon.control.store import doors, projects
from antiphon.control.vault import digest
from antiphon.errors import AntiphonError, Unavailable

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Call:
    door: Door
    vetoed: asyncio.Future[Ending]
    metered_at: float = field(default_factory=time.monotonic)


class Admission:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._calls: set[_Call] = set()

    async def admit(self, door: Door, address: str, origin: str) -> sessions.Session | Ending:
        """Follow a session with `services.calls.hold` and `metered`. Raises Overloaded past a cap."""
        services = self._services
        services.require_ready()
        if veto := _veto(door, await self._standings({door.slug})):
            return veto
        project = await services.store.read(projects.get, door.project_id)
        call_id = str(uuid.uuid4())
        try:
            config = await agents.load(services, project, door.agent, door.version)
            session = sessions.build(services, project, call_id, sessions.ANONYMOUS_PREFIX + call_id, config)
        except AntiphonError as error:
            log.warning("The agent of %s cannot start: %s", door.name, error)  # not for a visitor to read
            raise Unavailable("This agent is not available right now.") from None
        row = {
            "id": call_id,
            "project_id": project.id,
            "subject": session.subject,
            "origin": origin[: services.limits.url_chars],
            "door": door.name,
            "visitor": digest(address),
        }
        quota = sessions.quota_of(services, project)
        await services.store.write_unsynced(doors.admit, row, quota, project.live_calls, services.limits)
        return session

    @contextlib.contextmanager
    def metered(self, door: Door) -> Iterator[asyncio.Future[Ending]]:
        """Bill the time inside. The future is set when the call may not go on."""
        self._calls.add(call := _Call(door, asyncio.get_running_loop().create_future()))
        try:
            yield call.vetoed
        finally:
            self._calls.remove(call)
            self._meter(call)

    async def check(self) -> None:
        """Bill every call up to now, and recheck them all in one query."""
        if not (calls := list(self._calls)):
            return
        for call in calls:
            self._meter(call)
        standings = await self._standings({call.door.slug for call in calls})
        for call in calls:
            if not call.vetoed.done() and (veto := _veto(call.door, standings)):
                call.vetoed.set_result(veto)

    async def _standings(self, slugs: set[str]) -> dict[tuple[str, str, str], Row[Any]]:
        await self._services.usage.flush()
        rows = await self._services.store.read(doors.standings, slugs)
        return {(row.kind, row.slug, row.project_id): row for row in rows}

    def _meter(self, call: _Call) -> None:
        since, call.metered_at = call.metered_at, time.monotonic()
        self._services.usage.add(call.door.project_id, handsfree_seconds=call.metered_at - since)


def _veto(door: Door, standings: dict[tuple[str, str, str], Row[Any]]) -> Ending | None:
    standing = standings.get((door.kind, door.slug, door.project_id))
    if standing is None:
        return frames.session_end("ended")
    if standing.disabled:
        return frames.INACTIVE
    if standing.paused:
        return frames.PAUSED
    return frames.OUT_OF_MINUTES if standing.out_of_minutes else None
