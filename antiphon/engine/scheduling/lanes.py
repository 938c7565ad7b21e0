"""Runs the scheduler's batches on threads, launching the next while the device is on the last.

A lane is one queue of batches that take turns. Lanes run side by side.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from antiphon.engine.scheduling.scheduler import Batch, Scheduler
from antiphon.engine.scheduling.stages import Collect

_TIMER_SECONDS = 0.001  # the resolution of the event loop's timers


class Lane:
    """Its methods run on the event loop, except `_collect`, and `_launch` for a stage that blocks."""

    def __init__(self, name: str, scheduler: Scheduler, on_fault: Callable[[Exception], None]) -> None:
        self._name, self._scheduler, self._on_fault = name, scheduler, on_fault
        self._loop = asyncio.get_running_loop()
        self._launcher = ThreadPoolExecutor(1, f"{name}-launch")
        self._collector = ThreadPoolExecutor(1, f"{name}-collect")
        self._in_flight: deque[Batch] = deque()
        self._free_at = 0.0  # when the batches in flight are expected to end
        self._progress_at = 0.0
        self._collected_at = 0.0
        self._launch_seconds = 0.0
        self._pending: asyncio.Handle | None = None
        self._closed = False

    @property
    def stalled_seconds(self) -> float:
        """How long the oldest batch in flight has been running."""
        return time.monotonic() - self._progress_at if self._in_flight else 0.0

    def wake(self) -> None:
        # Deferred, so that all the jobs from one message or one batch are seen together.
        self._pending = self._pending or self._loop.call_soon(self._dispatch)

    def close(self) -> None:
        self._closed = True
        self._launcher.shutdown(cancel_futures=True)
        self._collector.shutdown(cancel_futures=True)

    def _dispatch(self) -> None:
        self._pending = None
        if self._closed:
            return
        start = now = time.monotonic()
        if not self._in_flight:
            self._progress_at = now
        elif len(self._in_flight) > 1 or not self._in_flight[0].stage.overlaps:
            return
        elif (early := self._free_at - self._launch_seconds - now) > _TIMER_SECONDS:
            # A launch cannot be taken back, so choose as late as still keeps the device busy.
            self._pending = self._loop.call_later(early, self._dispatch)
            return
        else:
            start = max(now, self._free_at)

        if batch := self._scheduler.next_batch(self._name, start):
            self._in_flight.append(batch)
            self._free_at = start + self._scheduler.costs[batch.stage].of(batch.size)
            if batch.stage.overlaps:
                # Here: on a thread, each of its many copies would lose the GIL to a busy event loop.
                self._launch(batch)
            else:
                self._launcher.submit(self._launch, batch)
            self.wake()

    def _launch(self, batch: Batch) -> None:
        began = time.monotonic()
        launched: Collect[Any] | Exception
        try:
            launched = batch.stage.launch([step.input for step in batch.steps])
        except Exception as error:
            launched = error
        if batch.stage.overlaps:
            self._launch_seconds += 0.1 * (time.monotonic() - began - self._launch_seconds)
        self._collector.submit(self._collect, batch, launched, began)

    def _collect(self, batch: Batch, launched: Collect[Any] | Exception, began: float) -> None:
        outcome: Sequence[Any] | Exception
        try:
            outcome = launched if isinstance(launched, Exception) else launched()
        except Exception as error:
            outcome = error
        now = time.monotonic()
        seconds, self._collected_at = now - max(began, self._collected_at), now
        self._loop.call_soon_threadsafe(self._finish, batch, outcome, seconds)

    def _finish(self, batch: Batch, outcome: Sequence[Any] | Exception, seconds: float) -> None:
        self._in_flight.popleft()
        self._progress_at = time.monotonic()
        if self._in_flight:
            following = self._in_flight[0]
            self._free_at = self._progress_at + self._scheduler.costs[following.stage].of(following.size)
        if self._pending:
            self._pending.cancel()
            self._pending = None
        self.wake()
        if isinstance(outcome, Exception):
            self._on_fault(outcome)
            self._scheduler.fail(batch, outcome)
        else:
            self._scheduler.complete(batch, outcome, seconds)


class Lanes:
    """Starts a lane when a stage first names it."""

    def __init__(self, scheduler: Scheduler, on_fault: Callable[[Exception], None] = lambda _: None) -> None:
        self._scheduler, self._on_fault = scheduler, on_fault
        self._lanes: dict[str, Lane] = {}
        scheduler.wake = self._wake

    @property
    def stalled_seconds(self) -> float:
        return max((lane.stalled_seconds for lane in self._lanes.values()), default=0.0)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()

    def _wake(self, name: str) -> None:
        if name not in self._lanes:
            self._lanes[name] = Lane(name, self._scheduler, self._on_fault)
        self._lanes[name].wake()
