"""Admits calls to an engine for as long as its measured load says that they will be served on time."""

import math
from dataclasses import dataclass, field

from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.scheduler import LOAD_SECONDS
from antiphon.engine.streams.base import Stream, StreamContext
from antiphon.errors import Overloaded

TURN_SECONDS = 12.0  # of a typical exchange: 4 speaking, 7 listening, 1 pausing
_PRIOR_CALLS = 4  # in the cost of a call, the start-up estimate weighs as much as this many real calls


@dataclass
class Admission:
    max_load: float = math.inf
    min_calls: int = 0  # admitted whatever the load
    turn_cost: float = 0.0  # seconds of the device for one exchange, as estimated at start-up
    started_at: dict["AdmittedCall", float] = field(default_factory=dict)

    def has_room(self, load: float, now: float) -> bool:
        """Load lags behind the calls that cause it, so a burst is judged by what each call will cost."""
        calls = len(self.started_at)
        if calls < self.min_calls:
            return True
        # The share of each call that the load average has seen by now.
        seen = -sum(math.expm1((started - now) / LOAD_SECONDS) for started in self.started_at.values())
        per_call = (_PRIOR_CALLS * self.turn_cost / TURN_SECONDS + load) / (_PRIOR_CALLS + seen)
        return max(load, per_call * (calls + 1)) <= self.max_load


class AdmittedCall(Stream):
    """Holds one call's place until it is cancelled."""

    def __init__(self, context: StreamContext, request: m.Admit, admission: Admission) -> None:
        super().__init__(context)
        if not request.ongoing and not admission.has_room(self.scheduler.load, self.clock.now()):
            raise Overloaded(m.BUSY)
        self._admission = admission
        admission.started_at[self] = self.clock.now()
        self.send(m.Admitted(self.id))

    def release(self) -> None:
        del self._admission.started_at[self]
