"""The engine's only source of time, so that tests can run it on a virtual one."""

import asyncio
import time
from collections.abc import Callable


class Clock:
    # Not the loop's time, which uvloop rounds to a millisecond.
    now = staticmethod(time.monotonic)
    cpu_time = staticmethod(time.thread_time)  # that the calling thread has used

    def after(self, seconds: float, callback: Callable[[], None]) -> None:
        asyncio.get_running_loop().call_later(seconds, callback)
