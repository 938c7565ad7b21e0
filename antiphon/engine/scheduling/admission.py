"""Admits calls to an engine while the measured loads of its device and its core leave room for them."""

import math
from dataclasses import dataclass, field

import numpy as np

from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.scheduler import LOAD_SECONDS
from antiphon.engine.streams.base import Stream, StreamContext
from antiphon.errors import Overloaded

TURN_SECONDS = 12.0  # of a typical exchange: 4 speaking, 7 listening, 1 pausing
_PRIOR_CALLS = 4  # in the cost of a call, the start-up estimate weighs as much as this many real calls
# A new call is taken to add this much to the event loop's load, until its real cost shows in this time.
_NEW_CALL_LOOP_LOAD, _SETTLE_SECONDS = 0.0005, 2.0


@dataclass
class Admission:
    max_load: float = math.inf
    min_calls: int = 0  # admitted whatever the load
    turn_cost: float = 0.0  # seconds of the device for one exchange, as estimated at start-up
    started_at: dict["AdmittedCall", float] = field(default_factory=dict)

    def has_room(self, load: float, loop_load: float, now: float) -> bool:
        """Both loads lag behind the calls that cause them, so a burst is judged by what it will cost."""
        calls = len(self.started_at)
        if calls < self.min_calls or self.max_load == math.inf:
            return True
        if max(load, loop_load) > self.max_load:
            return False
        ages = now - np.fromiter(self.started_at.values(), float, calls)
        # The share of each call that the device's load average has seen by now.
        seen = -np.expm1(-ages / LOAD_SECONDS).sum()
        per_call = (_PRIOR_CALLS * self.turn_cost / TURN_SECONDS + load) / (_PRIOR_CALLS + seen)
        unseen_by_loop = np.exp(-ages / _SETTLE_SECONDS).sum()
        expected = max(per_call * (calls + 1), loop_load + _NEW_CALL_LOOP_LOAD * unseen_by_loop)
        return bool(expected <= self.max_load)


class AdmittedCall(Stream):
    """Holds one call's place until it is cancelled."""

    def __init__(self, context: StreamContext, request: m.Admit, admission: Admission) -> None:
        super().__init__(context)
        loads = self.scheduler.load, context.loop.load
        if not request.ongoing and not admission.has_room(*loads, self.clock.now()):
            raise Overloaded(m.BUSY)
        self._admission = admission
        admission.started_at[self] = self.clock.now()
        self.send(m.Admitted(self.id))

    def release(self) -> None:
        del self._admission.started_at[self]
