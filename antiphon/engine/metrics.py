"""The engine's Prometheus series. They are recorded once a batch, never once a job."""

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
UNDERRUNS = Counter("antiphon_underruns", "Gaps in a reply's audio, by what it waited for", ["cause"])


def start_at_zero(counter: Counter, *labels: str) -> None:
    """Prometheus sees no increase in a series that first appears at 1."""
    for label in labels:
        counter.labels(label)


start_at_zero(UNDERRUNS, "synthesis", "text")


def record(batch: BatchRecord) -> None:
    _QUEUE_DELAY.labels(batch.stage).observe(batch.waited)
    _BATCH_SIZE.labels(batch.stage).observe(batch.rows)
    _RUN_TIME.labels(batch.stage).observe(batch.seconds)
    _MISSED.labels(batch.stage).inc(batch.missed)
    start_at_zero(DROPPED, batch.stage)
