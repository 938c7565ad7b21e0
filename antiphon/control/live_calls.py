"""The calls on this worker: keeping their capacity, and learning when they must stop."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable
from typing import Literal, TypeAlias

from antiphon.control import metrics
from antiphon.control.limits import Limits
from antiphon.control.store import sessions
from antiphon.control.store.database import Store
from antiphon.engine.ipc.client import EngineClient
from antiphon.errors import Overloaded, Unavailable

EndReason: TypeAlias = Literal["ended", "revoked", "unavailable", "shutdown"]


class LiveCalls:
    def __init__(self, store: Store, engine: EngineClient, limits: Limits) -> None:
        self._engine = engine
        self._store = store
        self._limits = limits
        self._ended: dict[str, asyncio.Future[EndReason]] = {}
        self._checked_at = time.monotonic()
        self.idle = asyncio.Event()
        self.idle.set()

    def __len__(self) -> int:
        return len(self._ended)

    @contextlib.asynccontextmanager
    async def hold(self, session_id: str) -> AsyncIterator[asyncio.Future[EndReason]]:
        """Keep the session alive, and end it on leaving. The future is set when the call must stop.

        Raises Overloaded when the engines have no room for it.
        """
        if not self._ended:
            self._checked_at = time.monotonic()
        ended = self._ended[session_id] = asyncio.get_running_loop().create_future()
        self.idle.clear()
        try:
            async with contextlib.AsyncExitStack() as held:
                try:
                    await held.enter_async_context(self._engine.place())
                except Overloaded:
                    metrics.REFUSALS.labels("load").inc()
                    raise
                held.enter_context(metrics.SESSIONS.track_inprogress())
                yield ended
        finally:
            await asyncio.shield(self._release(session_id))

    def stop(self, session_ids: Iterable[str], reason: EndReason) -> None:
        for ended in map(self._ended.get, session_ids):
            if ended and not ended.done():
                ended.set_result(reason)

    def stop_all(self, reason: EndReason) -> None:
        self.stop(self._ended, reason)

    async def check(self) -> None:
        """Renew every lease and recheck every call's access, in one transaction."""
        if not self._ended:
            return
        try:
            refused = await self._store.write_unsynced(
                sessions.renew, list(self._ended), self._limits.lease_seconds
            )
        except Unavailable:
            if time.monotonic() - self._checked_at > self._limits.store_grace_seconds:
                self.stop_all("unavailable")
            return
        self._checked_at = time.monotonic()
        for session_id, reason in refused.items():
            self.stop([session_id], reason)

    async def _release(self, session_id: str) -> None:
        try:
            with contextlib.suppress(Unavailable):  # then its lease runs out
                await self._store.write(sessions.end, session_id)
        finally:
            del self._ended[session_id]
            if not self._ended:
                self.idle.set()
