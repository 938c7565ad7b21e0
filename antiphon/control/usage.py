"""Metering that never makes a call wait, and the daily totals."""

import asyncio
import time
from collections import defaultdict
from datetime import date

from pydantic import Field

from antiphon.control.shapes import Reply
from antiphon.control.store import usage
from antiphon.control.store.database import Store
from antiphon.errors import Unavailable


class DailyUsage(Reply):
    day: date
    turns: int
    input_seconds: float
    output_seconds: float
    llm_requests: int
    tool_calls: int
    failures: int
    handsfree_seconds: float = Field(exclude_if=lambda seconds: not seconds, description="Absent when 0")


class Meter:
    def __init__(self, store: Store, days_kept: int) -> None:
        self._store = store
        self._days_kept = days_kept
        self._saving = asyncio.Lock()
        self._unsaved: defaultdict[tuple[str, str], dict[str, float]] = defaultdict(
            lambda: dict.fromkeys(usage.AMOUNTS, 0)
        )

    def add(self, project_id: str, **amounts: float) -> None:
        """`amounts` are named as in DailyUsage."""
        self._add((project_id, usage.day_of(time.time())), amounts)

    async def daily(self, project_id: str) -> list[DailyUsage]:
        """Newest first. What other workers have metered shows after their next flush."""
        await self.flush()
        rows = await self._store.read(usage.recent, project_id, self._days_kept)
        return [DailyUsage.model_validate(row) for row in rows]

    async def flush(self) -> None:
        await asyncio.shield(self._save())  # a cancelled caller must not lose the totals in flight

    async def _save(self) -> None:
        async with self._saving:
            totals = dict(self._unsaved)
            self._unsaved.clear()
            try:
                if totals:
                    await self._store.write(usage.add, totals)
            except Unavailable:
                for key, amounts in totals.items():
                    self._add(key, amounts)

    def _add(self, key: tuple[str, str], amounts: dict[str, float]) -> None:
        for name, amount in amounts.items():
            self._unsaved[key][name] += amount
