"""Coalescing of one direction of a link."""

import asyncio
from collections.abc import AsyncIterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Outbox(Generic[Item]):
    """Yields whatever is waiting as one list, at once when idle: batches grow only while sending lags."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._filled = asyncio.Event()

    def put(self, item: Item) -> None:
        self._items.append(item)
        self._filled.set()

    async def __aiter__(self) -> AsyncIterator[list[Item]]:
        while True:
            await self._filled.wait()
            self._filled.clear()
            items, self._items = self._items, []
            yield items
