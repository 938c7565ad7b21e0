"""Indices into a model's preallocated state."""

from collections.abc import Iterator
from contextlib import contextmanager

from antiphon.errors import Overloaded


class Slots:
    """Hands out 0 to capacity - 1. Its taker resets a slot; it comes as its last holder left it."""

    def __init__(self, capacity: int, what: str) -> None:
        self.capacity = capacity
        self._what = what
        self._free = list(reversed(range(capacity)))

    @property
    def free(self) -> int:
        return len(self._free)

    def take(self) -> int:
        if not self._free:
            raise Overloaded(f"All {self.capacity} {self._what} are in use. Try again shortly.")
        return self._free.pop()

    def give_back(self, slot: int) -> None:
        self._free.append(slot)

    @contextmanager
    def lease(self) -> Iterator[int]:
        slot = self.take()
        try:
            yield slot
        finally:
            self.give_back(slot)
