"""Sockets before their call: which origins may open one, and how many may wait on this worker."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from cachetools import TTLCache

from antiphon.control.calls import public_links
from antiphon.control.errors import NotFound
from antiphon.control.services import Services
from antiphon.errors import Unavailable

REMEMBERED_LINKS = 10_000


@dataclass(frozen=True, eq=False)
class _WarmSocket:
    address: str
    link: str
    evicted: asyncio.Event


class WarmSockets:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._limits = services.limits
        self._origins = TTLCache[tuple[str, str], list[str]](
            REMEMBERED_LINKS, self._limits.origin_memory_seconds
        )
        self._sockets: list[_WarmSocket] = []  # oldest first

    async def allows(self, kind: public_links.Kind, slug: str, origin: str | None) -> bool:
        try:
            async with asyncio.timeout(self._limits.origin_lookup_seconds):
                self._origins[kind, slug] = (
                    await public_links.find(self._services, kind, slug)
                ).allowed_origins
        except NotFound:
            self._origins.pop((kind, slug), None)
        except (TimeoutError, Unavailable):
            pass  # a recent list stands in, and with none the socket is refused
        allowed = self._origins.get((kind, slug))
        if not allowed:
            return allowed is not None
        return public_links.normal_origin(origin or "") in (*allowed, self._services.settings.origin)

    @contextlib.contextmanager
    def add(self, address: str, link: str) -> Iterator[asyncio.Event]:
        """The event is set if the socket is evicted. None is refused: a full group's oldest makes room."""
        limits = self._limits
        self._make_room([each for each in self._sockets if each.address == address], limits.warm_per_address)
        self._make_room([each for each in self._sockets if each.link == link], limits.warm_per_slug)
        self._make_room(self._sockets, limits.warm_sockets)
        self._sockets.append(socket := _WarmSocket(address, link, asyncio.Event()))
        try:
            yield socket.evicted
        finally:
            if socket in self._sockets:
                self._sockets.remove(socket)

    def _make_room(self, group: list[_WarmSocket], cap: int) -> None:
        if len(group) >= cap:
            oldest = group[0]
            self._sockets.remove(oldest)
            oldest.evicted.set()
