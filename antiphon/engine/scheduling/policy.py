"""Which batch runs next: a pure function of the ready jobs, their stages' costs and the time.

The batch cap (`cap`) is the longest that one batch may hold the device, in seconds.
"""

import enum
import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from antiphon.engine.scheduling.costs import StageCosts
from antiphon.engine.scheduling.stages import Stage

GRACE = 0.1  # of the batch cap: the delay that a late job accepts so that others can join its batch
BACKLOG = 2  # a model has fallen behind when its work is late by this many batch caps
MAX_MISFITS = 64  # jobs too large for a batch that are passed over; trying a whole backlog would deepen it


class Urgency(enum.Enum):
    REQUIRED = enum.auto()  # a listener is waiting, so it runs even when late
    DROPPABLE = enum.auto()  # worthless once its deadline has passed
    BACKGROUND = enum.auto()  # takes the time that is left, in order of deadline


# For the loops over jobs, where looking a member up would be half the work.
REQUIRED, DROPPABLE, BACKGROUND = Urgency


class Job(Struct, eq=False, gc=False):
    """One step of one stream."""

    stage: Stage[Any, Any]
    size: int
    urgency: Urgency
    deadline: float
    start_by: float  # the deadline, less the cost of this step and of what must follow it
    gap_at: float = math.inf  # begun after this, it leaves a gap in audio that is already playing


class Choice(NamedTuple):
    batch: list[Job]
    dropped: list[Job]


def other_models_jobs(jobs: Collection[Job], last: str, now: float, cap: float) -> list[Job]:
    """Other models' jobs, if some are due and the `last` model served has fallen behind. Else none.

    Lateness alone would rank a backlog ahead of everything, and so pass it on to other models' callers.
    """
    due = [job for job in jobs if job.start_by < now + cap and job.urgency is REQUIRED]
    behind = any(job.start_by < now - BACKLOG * cap and job.stage.model == last for job in due)
    if behind and any(job.stage.model != last for job in due):
        return [job for job in jobs if job.stage.model != last]
    return []


def choose(
    jobs: Iterable[Job],
    costs: StageCosts,
    now: float,
    cap: float,
    max_rows: int,
    background_is_due: bool = False,
) -> Choice:
    """The batch to start at `now`, lasting at most `cap` seconds unless it is a single job.

    `background_is_due` says that background work has waited its limit, and goes first this once.
    """
    timed, background, dropped = [], [], []
    for job in sorted(jobs, key=attrgetter("start_by")):
        if job.urgency is BACKGROUND:
            background.append(job)
        elif job.urgency is DROPPABLE and job.deadline < now:
            dropped.append(job)
        else:
            timed.append(job)
    if not timed and not background:
        return Choice([], dropped)

    if background and (background_is_due or not timed):
        return Choice(_fill(background[0], (*background, *timed), costs, now, cap, cap, max_rows), dropped)

    required = [job for job in timed if job.urgency is REQUIRED]
    # Admitted callers keep their audio: those who would hear a gap after one more batch go first.
    at_risk = sorted((job for job in required if job.gap_at < now + cap), key=attrgetter("gap_at"))
    head = (at_risk or timed)[0]  # the batch's first job, which chooses its stage
    if required and not at_risk and required[0].start_by < now + costs[head.stage].of(head.size):
        head = required[0]  # a droppable job may not make a required one late
    alone = costs[head.stage].of(head.size)

    def within(slack: float) -> float:
        """How long the batch may last if it can end `slack` seconds later than its first job alone."""
        return min(alone + max(slack, GRACE * cap), cap)

    other_stage_deadline = next((job.start_by for job in required if job.stage is not head.stage), math.inf)
    # Only required jobs limit the batch: keeping it small for the oldest partial would delay all the others.
    limiting = (*at_risk[:1], *required)
    same_stage_deadline = next((job.start_by for job in limiting if job.stage is head.stage), math.inf)
    room = within(min(same_stage_deadline, other_stage_deadline - alone) - now)
    # Late jobs may fill the whole batch, unless a shorter one saves the first listener from a gap.
    late_room = within(head.gap_at - now) if head.gap_at >= now else cap
    others = (job for job in timed if job.gap_at >= now + cap)  # read only until the batch is full
    batch = _fill(head, itertools.chain(at_risk, others, background), costs, now, room, late_room, max_rows)
    return Choice(batch, dropped)


def first_come(jobs: Sequence[Job], costs: StageCosts, now: float, cap: float, max_rows: int) -> Choice:
    """What `choose` is measured against: the same batches, in order of arrival, with nothing dropped."""
    return Choice(_fill(jobs[0], jobs, costs, now, cap, cap, max_rows) if jobs else [], [])


def _fill(
    head: Job,
    jobs: Iterable[Job],
    costs: StageCosts,
    now: float,
    room: float,
    late_room: float,
    max_rows: int,
) -> list[Job]:
    """Add jobs while the batch lasts at most `room` seconds, or `late_room` for one that is late."""
    stage, cost, batch, size = head.stage, costs[head.stage], [head], head.size
    max_rows = min(max_rows, stage.max_rows)
    misfits = 0
    for job in jobs:
        if len(batch) == max_rows or size >= stage.max_size or misfits == MAX_MISFITS:
            break
        if job.stage is not stage or job is head:
            continue
        late = job.urgency is REQUIRED and job.start_by <= now
        if size + job.size <= stage.max_size and cost.of(size + job.size) <= (late_room if late else room):
            batch.append(job)
            size += job.size
        else:
            misfits += 1
    return batch
