"""Bounds the standalone speech that one worker runs and keeps waiting."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator

from antiphon.control.limits import Limits
from antiphon.errors import Overloaded


class SpeechQueue:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._running = asyncio.Semaphore(limits.speech_running)
        self.waiting = Counter[str]()  # by project
        self._admitted = 0
        self.idle = asyncio.Event()
        self.idle.set()

    @contextlib.asynccontextmanager
    async def turn(self, project_id: str) -> AsyncIterator[None]:
        if (
            self.waiting[project_id] >= self._limits.speech_waiting_per_project
            or self.waiting.total() >= self._limits.speech_waiting
        ):
            raise Overloaded("The speech queue is full. Try again shortly.")
        with self.busy():
            await self._wait(project_id)
            try:
                yield
            finally:
                self._running.release()

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        """Keep a drain waiting, without taking a place."""
        self._admitted += 1
        self.idle.clear()
        try:
            yield
        finally:
            self._admitted -= 1
            if not self._admitted:
                self.idle.set()

    async def _wait(self, project_id: str) -> None:
        self.waiting[project_id] += 1
        try:
            await self._running.acquire()
        finally:
            self.waiting[project_id] -= 1
