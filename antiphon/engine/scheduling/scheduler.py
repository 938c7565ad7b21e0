"""Steps each stream's work through shared batches. It runs nothing: lanes ask it what is next."""

import logging
import math
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec import Struct

from antiphon import call_context
from antiphon.engine import metrics
from antiphon.engine.ipc.messages import BatchRecord, StageTotals
from antiphon.engine.scheduling import policy
from antiphon.engine.scheduling.costs import StageCosts
from antiphon.engine.scheduling.fair_queue import FairQueue
from antiphon.engine.scheduling.policy import BACKGROUND, DROPPABLE, REQUIRED, Job, Urgency
from antiphon.engine.scheduling.stages import Stage, Step
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.errors import AntiphonError, Unavailable, place_of

log = logging.getLogger(__name__)

LOAD_SECONDS = 10.0  # time constant of the load average
RECORDS = 4096  # the latest batches that are kept for inspection


class Task(Struct, eq=False):
    """A model's generator, and when its result is wanted. `ended` is called once, whatever happens."""

    work: Generator[Any, Any, Any]
    urgency: Urgency
    deadline: float
    ended: Callable[["Task"], None]
    output: Callable[[Any], None] | None = None  # gets whatever it yields that is not a step
    gap_after: float = math.inf  # seconds past the deadline at which its listener would hear a gap
    share: tuple[object, float] | None = None  # if standalone: its stream's key and its seconds of speech
    call_id: str = ""  # for the log
    result: Any = None
    error: AntiphonError | None = None
    cancelled: bool = False  # or dropped
    begun: bool = False
    step: Step | None = None
    queued_at: float = 0.0
    waited: float = 0.0  # seconds that its steps have spent in the queue
    job: Job | None = None  # while that step waits for a batch


@dataclass
class Batch:
    stage: Stage[Any, Any]
    tasks: list[Task]
    steps: list[Step]
    slack: float | None = None  # BatchRecord describes this field and the next two
    waited: float = 0.0
    missed: int = 0

    @cached_property
    def size(self) -> int:
        return sum([step.size for step in self.steps])


@dataclass
class _Queue:
    """One lane's waiting work."""

    ready: dict[Job, Task] = field(default_factory=dict)
    retries: deque[Batch] = field(default_factory=deque)
    background_served_at: float = -math.inf
    last_model: str = ""
    yields_until: float = 0.0  # if that model has fallen behind, other models go first until this time
    load: float = 0.0
    load_at: float = 0.0

    def load_now(self, now: float) -> float:
        return self.load * math.exp((self.load_at - now) / LOAD_SECONDS)


class Scheduler:
    def __init__(self, tuning: Tuning, now: Callable[[], float]) -> None:
        self.tuning = tuning
        self.costs = StageCosts()
        self.totals: defaultdict[str, StageTotals] = defaultdict(StageTotals)
        self.records: deque[BatchRecord] = deque(maxlen=RECORDS)
        self.wake: Callable[[str], None] = lambda lane: None  # told of each lane that gains work
        self._now = now
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)
        self._standalone = FairQueue()

    @property
    def load(self) -> float:
        now = self._now()
        return max((queue.load_now(now) for queue in self._queues.values()), default=0.0)

    def start(self, task: Task) -> None:
        if task.share:
            task.deadline = self._standalone.add(*task.share)
        self._advance(task, None)

    def hurry(self, task: Task) -> None:
        """Make the task due now."""
        task.urgency, task.deadline = REQUIRED, min(task.deadline, self._now())
        if self._withdraw(task):
            self._enqueue(task)

    def cancel(self, task: Task) -> None:
        """End the task now, or when its step in flight is over."""
        task.cancelled = True
        if self._withdraw(task):
            self._end(task)

    def next_batch(self, lane: str, start: float) -> Batch | None:
        """The lane's next batch, which is expected to begin at `start`."""
        queue, tuning = self._queues[lane], self.tuning
        if queue.retries:
            return queue.retries.popleft()
        if not any(job.urgency is BACKGROUND for job in queue.ready):
            queue.background_served_at = start
        background_is_due = start - queue.background_served_at > tuning.background_wait_seconds
        cap, yielding = tuning.cap(lane), start < queue.yields_until
        others = policy.other_models_jobs(queue.ready, queue.last_model, start, cap) if yielding else []
        rows = tuning.max_batch_rows
        if tuning.first_come:
            jobs, dropped = policy.first_come(list(queue.ready), self.costs, start, cap, rows)
        else:
            jobs, dropped = policy.choose(
                others or queue.ready, self.costs, start, cap, rows, background_is_due
            )
        batch = self._take(queue, jobs, start) if jobs else None
        if batch and not others:
            queue.last_model = batch.stage.model
            queue.yields_until = start + self.costs[batch.stage].of(batch.size) + cap
        for job in dropped:
            if task := queue.ready.get(job):  # dropping an earlier job may have cancelled it
                self.totals[job.stage.name].dropped += 1
                metrics.DROPPED.labels(job.stage.name).inc()
                self.cancel(task)
        return batch

    def complete(self, batch: Batch, outputs: Sequence[Any], seconds: float) -> None:
        self._account(batch, seconds)
        for task, output in zip(batch.tasks, outputs, strict=True):
            self._advance(task, output)

    def fail(self, batch: Batch, error: Exception) -> None:
        """Halve the batch until the job at fault is alone, so that only its caller hears of it."""
        if len(batch.tasks) == 1:
            self._end(batch.tasks[0], error)
            return
        _drop_frames(error)
        half = len(batch.tasks) // 2
        for part in (slice(half, None), slice(half)):
            retry = Batch(batch.stage, batch.tasks[part], batch.steps[part])
            self._queues[batch.stage.lane].retries.appendleft(retry)

    def _take(self, queue: _Queue, jobs: list[Job], start: float) -> Batch:
        head = jobs[0]
        batch = Batch(head.stage, [], [], None if head.urgency is BACKGROUND else head.start_by - start)
        # A job that is due at once always starts late. It counts as missed only after two batches' wait.
        overdue = start - 2 * self.tuning.cap(head.stage.lane)
        for job in jobs:
            task = queue.ready.pop(job)
            assert task.step
            task.job, task.begun = None, True
            task.waited += start - task.queued_at
            batch.tasks.append(task)
            batch.steps.append(task.step)
            if job.urgency is BACKGROUND:
                queue.background_served_at = start
            elif job.gap_at < start or job.deadline < overdue:
                batch.missed += 1
        batch.waited = start - min(task.queued_at for task in batch.tasks)
        return batch

    def _advance(self, task: Task, reply: Any) -> None:
        try:
            while not task.cancelled:
                item = task.work.send(reply)
                if isinstance(item, Step):
                    task.step, task.queued_at = item, self._now()
                    self._enqueue(task)
                    return
                assert task.output
                task.output(item)
                reply = None
        except StopIteration as end:
            task.result = end.value
        except Exception as error:
            self._end(task, error)
            return
        self._end(task)

    def _enqueue(self, task: Task) -> None:
        step, urgency, deadline = task.step, task.urgency, task.deadline
        assert step
        if urgency is DROPPABLE and task.begun:
            # Its state is half updated, so it runs to the end, but behind whatever was due before.
            urgency, deadline = REQUIRED, max(deadline, self._now())
        needs = self.costs[step.stage].of(step.size)
        if step.then:
            needs += self.costs[step.then[0]].of(step.then[1])
        start_by = deadline if task.share else deadline - needs  # a share's deadline is only a rank
        task.job = Job(step.stage, step.size, urgency, deadline, start_by, start_by + task.gap_after)
        self._queues[step.stage.lane].ready[task.job] = task
        self.wake(step.stage.lane)

    def _withdraw(self, task: Task) -> bool:
        job, task.job = task.job, None
        if job:
            del self._queues[job.stage.lane].ready[job]
        return job is not None

    def _end(self, task: Task, error: Exception | None = None) -> None:
        task.work.close()
        task.step = None
        if error:
            task.error = explain(error, task.call_id)
            _drop_frames(error)
        if task.share and (error or task.cancelled):
            self._standalone.withdraw(*task.share)
        elif task.share:
            self._standalone.serve(task.share[1])
        task.ended(task)

    def _account(self, batch: Batch, seconds: float) -> None:
        stage, size, now = batch.stage, batch.size, self._now()
        rows = sum([step.callers for step in batch.steps])
        self.costs[stage].observe(size, seconds)
        totals = self.totals[stage.name]
        totals.batches += 1
        totals.jobs += rows
        totals.largest_batch = max(totals.largest_batch, rows)
        totals.seconds += seconds
        record = BatchRecord(
            stage.name,
            stage.lane,
            now - seconds,
            seconds,
            rows,
            size,
            batch.slack,
            batch.waited,
            batch.missed,
        )
        self.records.append(record)
        metrics.record(record)

        # A device can be always busy with small batches and still have room for many more callers.
        # So a batch counts as the time that its work would take in full batches.
        used = min(self.costs[stage].in_full_batches(size, self.tuning.cap(stage.lane)), seconds)
        required = sum(task.urgency is REQUIRED for task in batch.tasks) / len(batch.tasks)
        queue = self._queues[stage.lane]
        queue.load = min(queue.load_now(now) - required * math.expm1(-used / LOAD_SECONDS), 1.0)
        queue.load_at = now


def _drop_frames(error: Exception) -> None:
    """A traceback keeps its frames' audio and tensors in a cycle, and the engine seldom collects those."""
    error.__traceback__ = error.__context__ = error.__cause__ = None


def explain(error: Exception, call_id: str) -> AntiphonError:
    """What a caller is told of a model's failure."""
    if isinstance(error, AntiphonError):
        return error
    name = type(error).__name__
    with call_context.using(call_context.CALL_ID, call_id):
        log.error("A model raised %s\n%s", name, place_of(error))
    return Unavailable(f"The model failed on this input ({name}).")
