"""Sockets before their call: which origins may open one, and how many may wait on this worker."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cachetools import TTLCache

from antiphon.control import public_links as doors
from antiphon.control.errors import NotFound
from antiphon.control.services import Services
from antiphon.errors import Unavailable

REMEMBERED_DOORS = 10_000


@dataclass(frozen=True, eq=False)
class _Seat:
    address: str
    door: str
    evict: Callable[[], None]


class Lobby:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._limits = services.limits
        self._origins = TTLCache[tuple[str, str], list[str]](
            REMEMBERED_DOORS, self._limits.origin_memory_seconds
        )
        self._seats: list[_Seat] = []  # oldest first

    async def allows(self, kind: doors.Kind, slug: str, origin: str | None) -> bool:
        try:
            async with asyncio.timeout(self._limits.origin_lookup_seconds):
                self._origins[kind, slug] = (await doors.find(self._services, kind, slug)).allowed_origins
        except NotFound:
            self._origins.pop((kind, slug), None)
        except (TimeoutError, Unavailable):
            pass  # a recent list stands in, and with none the socket is refused
        allowed = self._origins.get((kind, slug))
        if not allowed:
            return allowed is not None
        return doors.normal_origin(origin or "") in (*allowed, self._services.settings.origin)

    @contextlib.contextmanager
    def seat(self, address: str, door: str, evict: Callable[[], None]) -> Iterator[None]:
        """Never refused: where a group is full, its oldest makes room."""
        self._make_room(
            [seat for seat in self._seats if seat.address == address], self._limits.warm_per_address
        )
        self._make_room([seat for seat in self._seats if seat.door == door], self._limits.warm_per_slug)
        self._make_room(self._seats, self._limits.warm_sockets)
        self._seats.append(seat := _Seat(address, door, evict))
        try:
            yield
        finally:
            if seat in self._seats:
                self._seats.remove(seat)

    def _make_room(self, group: list[_Seat], cap: int) -> None:
        if len(group) >= cap:
            oldest = group[0]
            self._seats.remove(oldest)
            oldest.evict()
