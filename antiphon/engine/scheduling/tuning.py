"""The engine's time scales. All follow from how long one batch may hold the device."""

from dataclasses import dataclass

from antiphon.engine.scheduling.stages import MAIN_LANE

BATCH_SECONDS = {"cpu": 1.5, "cuda": 0.02}


@dataclass(frozen=True)
class Tuning:
    batch_seconds: float = BATCH_SECONDS["cpu"]
    max_batch_rows: int = 4096
    max_streams: int = 16_384
    first_come: bool = False  # a baseline for benchmarks, in which deadlines count for nothing

    def cap(self, lane: str) -> float:
        """The longest that a batch may run. A lane other than the main one delays no other model."""
        return self.batch_seconds if lane == MAIN_LANE else max(self.batch_seconds, 0.25)

    @property
    def lead_seconds(self) -> float:
        """A piece is begun once the listener has less than this to play."""
        return 4 + 4 * self.batch_seconds

    @property
    def background_wait_seconds(self) -> float:
        """Background work waits no longer than this between batches, so it gets a tenth of the time."""
        return 9 * self.batch_seconds
