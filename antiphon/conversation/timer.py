"""A timer whose deadline can move."""

import asyncio
import math
from collections.abc import Callable
from typing import TypeAlias

# Seconds, at the pace of the event loop's own time. That is not used, as uvloop rounds it to milliseconds.
Clock: TypeAlias = Callable[[], float]


class Timer:
    """Calls `expire` when the clock reaches `deadline()`.

    The deadline is read again whenever it seems to have come, so putting it off costs nothing.
    """

    def __init__(self, clock: Clock, deadline: Callable[[], float], expire: Callable[[], None]) -> None:
        self._clock, self._deadline, self._expire = clock, deadline, expire
        self._handle: asyncio.TimerHandle | None = None

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def start(self) -> None:
        """Call it again if the deadline may have come nearer. An infinite one stops the timer."""
        self.cancel()
        if (left := self._deadline() - self._clock()) < math.inf:
            self._handle = asyncio.get_running_loop().call_later(max(left, 0), self._check)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()

    def _check(self) -> None:
        if self._clock() >= self._deadline():
            self._expire()
        else:
            self.start()
