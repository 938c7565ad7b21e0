"""How full the one core is on which an engine's event loop does all its work for streams."""

import math
from collections.abc import Callable

from antiphon.engine import metrics
from antiphon.engine.clock import Clock

MIN_STREAMS = 100  # fewer cannot fill a core, so a slow loop then has some other cause
SHED_DELAY = 0.004  # seconds; a loop whose timers are this late on average has fallen behind
_PROBE_SECONDS = 0.01
_AVERAGE_SECONDS = 0.25  # time constant


class LoopLoad:
    def __init__(self, clock: Clock, stream_count: Callable[[], int]) -> None:
        self.shed_partials = 0
        self._clock, self._stream_count = clock, stream_count
        self._busy = 0.0  # the share of the time that the loop ran, on average
        self._delay = 0.0  # seconds by which its timers were late, likewise
        self._probing = False

    @property
    def load(self) -> float:
        """From 0 to 1. The delay shows a loop that is behind because other processes take its core."""
        return min(max(self._busy, self._delay / SHED_DELAY), 1.0)

    def watch(self) -> None:
        """Call when a stream opens."""
        if not self._probing:
            self._schedule()

    def sheds_partial(self) -> bool:
        """Whether to leave out a partial that is due. If so, it is counted."""
        if self._delay <= SHED_DELAY:
            return False
        self.shed_partials += 1
        metrics.SHED_PARTIALS.inc()
        return True

    def _schedule(self) -> None:
        self._probing = self._stream_count() >= MIN_STREAMS
        if self._probing:
            since, cpu_before = self._clock.now(), self._clock.cpu_time()
            self._clock.after(_PROBE_SECONDS, lambda: self._probe(since, cpu_before))
        else:
            self._busy = self._delay = 0.0

    def _probe(self, since: float, cpu_before: float) -> None:
        seconds = max(self._clock.now() - since, _PROBE_SECONDS)  # a timer can be a little early
        weight = -math.expm1(-seconds / _AVERAGE_SECONDS)
        self._busy += weight * ((self._clock.cpu_time() - cpu_before) / seconds - self._busy)
        self._delay += weight * (seconds - _PROBE_SECONDS - self._delay)
        self._schedule()
