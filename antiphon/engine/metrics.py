"""The engine's Prometheus series. They are recorded once a batch, never once a job."""

import functools

from prometheus_client import Counter, Histogram

from antiphon.engine.ipc.messages import BatchRecord

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10)

_QUEUE_DELAY = Histogram(
    "antiphon_stage_queue_delay_seconds", "The longest wait of any job in a batch", ["stage"], buckets=SECONDS
)
_BATCH_SIZE = Histogram(
    "antiphon_stage_batch_size", "Jobs in a batch", ["stage"], buckets=[2**power for power in range(12)]
)
_RUN_TIME = Histogram("antiphon_stage_run_seconds", "How long a batch ran", ["stage"], buckets=SECONDS)
_MISSED = Counter("antiphon_stage_missed_deadlines", "Jobs that began too late", ["stage"])
DROPPED = Counter(
    "antiphon_stage_dropped_jobs", "Partials and other droppable jobs that were shed", ["stage"]
)
SHED_PARTIALS = DROPPED.labels("event loop")  # they never became jobs of a stage
UNDERRUNS = Counter("antiphon_underruns", "Gaps in a reply's audio, by what it waited for", ["cause"])


def start_at_zero(counter: Counter, *labels: str) -> None:
    """Prometheus sees no increase in a series that first appears at 1."""
    for label in labels:
        counter.labels(label)


start_at_zero(UNDERRUNS, "synthesis", "text")


def record(batch: BatchRecord) -> None:
    queue_delay, size, run_time, missed = _series_of(batch.stage)
    queue_delay.observe(batch.waited)
    size.observe(batch.rows)
    run_time.observe(batch.seconds)
    if batch.missed:
        missed.inc(batch.missed)


@functools.cache
def _series_of(stage: str) -> tuple[Histogram, Histogram, Histogram, Counter]:
    start_at_zero(DROPPED, stage)
    return (
        _QUEUE_DELAY.labels(stage),
        _BATCH_SIZE.labels(stage),
        _RUN_TIME.labels(stage),
        _MISSED.labels(stage),
    )
