"""The events that wait for a client to take them."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from msgspec.json import encode

from antiphon.conversation import events

_ENVELOPE_BYTES = 64  # about what a protocol puts around an event's fields


class EventQueue:
    """It is bounded by the size of its events as JSON."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0  # including the event that is being written
        self._events: deque[tuple[events.Event, int]] = deque()
        self._closed = False
        self._filled, self._written = asyncio.Event(), asyncio.Event()

    def put(self, event: events.Event) -> bool:
        """False if it overflows the queue, which then drops all that it holds and closes."""
        if self._closed:
            return True
        fields = len(event.data) * 4 // 3 if isinstance(event, events.Audio) else len(encode(event))
        size = fields + _ENVELOPE_BYTES
        self._bytes += size
        self._events.append((event, size))
        self._filled.set()
        if self._bytes > self._max_bytes:
            self._events.clear()
            self.close()
        return not self._closed

    def close(self) -> None:
        self._closed = True
        self._filled.set()

    async def deliver(self, write: Callable[[events.Event], Awaitable[None]]) -> None:
        """Write each event in order, until the queue is closed and empty."""
        while self._events or not self._closed:
            await self._filled.wait()
            self._filled.clear()
            while self._events:
                event, size = self._events.popleft()
                await write(event)
                self._bytes -= size
                self._written.set()

    async def drain(self, more_to_come: Callable[[], bool]) -> None:
        while self._bytes or more_to_come():
            self._written.clear()
            await self._written.wait()
