"""How full the one core is on which an engine's event loop does all its work for streams."""

import math

from antiphon.engine import metrics
from antiphon.engine.clock import Clock

# Fewer live streams cannot fill a core. A slow loop then has another cause, such as standalone work or
# the models' threads, for which no call should be refused.
MIN_STREAMS = 100
SHED_DELAY = 0.004  # seconds; a loop whose timers are this late on average has fallen behind
_PROBE_SECONDS = 0.01
_AVERAGE_SECONDS = 0.25  # time constant


class LoopLoad:
    def __init__(self, clock: Clock) -> None:
        self.shed_partials = 0
        self._clock = clock
        self._live_streams: set[object] = set()
        self._busy = 0.0  # the share of the time that the loop ran, on average
        self._delay = 0.0  # seconds by which its timers were late, likewise
        self._probing = False
        self._interval = _PROBE_SECONDS  # between the last two probes, as it was counted

    @property
    def load(self) -> float:
        """From 0 to 1. The delay shows a loop that is behind because other processes take its core."""
        return min(max(self._busy, self._delay / SHED_DELAY), 1.0)

    def watch(self, stream: object) -> None:
        """Call when a live stream opens."""
        self._live_streams.add(stream)
        if not self._probing:
            self._schedule()

    def forget(self, stream: object) -> None:
        self._live_streams.discard(stream)

    def sheds_partial(self) -> bool:
        """Whether to leave out a partial that is due. If so, it is counted."""
        if self._delay <= SHED_DELAY:
            return False
        self.shed_partials += 1
        metrics.SHED_PARTIALS.inc()
        return True

    def _schedule(self) -> None:
        self._probing = len(self._live_streams) >= MIN_STREAMS
        if self._probing:
            since, cpu_before = self._clock.now(), self._clock.cpu_time()
            self._clock.after(_PROBE_SECONDS, lambda: self._probe(since, cpu_before))
        else:
            self._busy = self._delay = 0.0

    def _probe(self, since: float, cpu_before: float) -> None:
        seconds = max(self._clock.now() - since, _PROBE_SECONDS)  # a timer can be a little early
        # One long pause is not overload, so an interval counts as at most twice the one before.
        self._interval = min(seconds, 2 * self._interval)
        weight = -math.expm1(-self._interval / _AVERAGE_SECONDS)
        self._busy += weight * ((self._clock.cpu_time() - cpu_before) / seconds - self._busy)
        self._delay += weight * (self._interval - _PROBE_SECONDS - self._delay)
        self._schedule()
