"""How long a stage's batches take, learned from those it has run."""

import weakref
from typing import Any

from antiphon.engine.scheduling.stages import Stage

MEMORY = 0.95  # weight that earlier batches keep at each new one
_MIN_SPREAD = 0.1  # sizes must vary by this share of their mean before a slope is fitted


class Cost:
    """A line, seconds = fixed + per_unit * size, fitted to recent batches."""

    def __init__(self, fixed: float = 0.0, per_unit: float = 0.0) -> None:
        self.fixed, self.per_unit = fixed, per_unit
        self._weight = self._size = self._seconds = self._variance = self._covariance = 0.0

    def of(self, size: int) -> float:
        return self.fixed + self.per_unit * size

    def in_full_batches(self, size: int, cap: float) -> float:
        """What `size` would cost as its share of batches that last `cap` seconds."""
        return self.per_unit * size * cap / (cap - self.fixed) if self.fixed < cap / 2 else self.of(size)

    def observe(self, size: int, seconds: float) -> None:
        self._weight = MEMORY * self._weight + 1
        share = 1 / self._weight
        size_step, seconds_step = size - self._size, seconds - self._seconds
        self._size += share * size_step
        self._seconds += share * seconds_step
        self._variance = (1 - share) * (self._variance + share * size_step**2)
        self._covariance = (1 - share) * (self._covariance + share * size_step * seconds_step)

        proportional = self._seconds / max(self._size, 1)
        if self._variance > (_MIN_SPREAD * self._size) ** 2:
            self.per_unit = min(max(self._covariance / self._variance, 0.0), proportional)
        else:
            # Batches of one size say nothing of the slope: keep it, or at first assume no fixed cost.
            self.per_unit = min(self.per_unit, proportional) if self._weight > 1 else proportional
        self.fixed = self._seconds - self.per_unit * self._size


class StageCosts:
    """The cost of each stage. No stage is held, since each would keep its model in memory."""

    def __init__(self) -> None:
        self._by_id: dict[int, Cost] = {}  # a weak dictionary is too slow to ask for every job

    def __getitem__(self, stage: Stage[Any, Any]) -> Cost:
        if not (cost := self._by_id.get(id(stage))):
            cost = self._by_id[id(stage)] = Cost()
            weakref.finalize(stage, self._by_id.pop, id(stage))
        return cost
