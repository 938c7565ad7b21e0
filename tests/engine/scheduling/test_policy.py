import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.engine.scheduling.costs import Cost
from antiphon.engine.scheduling.policy import Job, Urgency, choose, first_come
from antiphon.engine.scheduling.stages import Stage, blocking

LISTEN, SPEAK = (Stage(name, blocking(list), max_rows=6, max_size=40) for name in ("listen", "speak"))
COSTS = {LISTEN: Cost(1, 0.5), SPEAK: Cost(2, 1)}
CAP = 30


def job(stage, deadline, size=1, urgency=Urgency.REQUIRED):
    return Job(stage, size, urgency, deadline, deadline - COSTS[stage].of(size))


def batch_of(*jobs, **options):
    return choose(jobs, COSTS, 0, CAP, 100, **options).batch


jobs = st.lists(
    st.builds(
        job, st.sampled_from(list(COSTS)), st.floats(-20, 60), st.integers(1, 50), st.sampled_from(Urgency)
    )
)


@given(jobs, st.booleans())
def test_a_batch_keeps_every_bound_and_the_device_never_idles(ready, background_is_due):
    batch, dropped = choose(ready, COSTS, 0, CAP, 4, background_is_due)
    assert set(dropped) == {each for each in ready if each.urgency is Urgency.DROPPABLE and each.deadline < 0}
    assert bool(batch) == (len(dropped) < len(ready))
    assert len(set(batch) - set(dropped)) == len(batch) <= 4
    if len(batch) > 1:
        (stage,), size = {each.stage for each in batch}, sum(each.size for each in batch)
        assert size <= stage.max_size
        assert COSTS[stage].of(size) <= CAP


def test_least_slack_goes_before_earliest_deadline():
    quick, slow = job(LISTEN, 10), job(SPEAK, 12, size=8)
    assert batch_of(quick, slow) == [slow]


def test_filling_stops_where_the_head_would_be_late():
    head, rest = job(SPEAK, 12, size=4), [job(SPEAK, 50 + index, size=3) for index in range(4)]
    assert batch_of(*rest, head) == [head, *rest[:2]]


def test_filling_stops_where_another_stage_would_be_late():
    head, filler, other_stage = job(SPEAK, 25, size=15), job(SPEAK, 90, size=5), job(LISTEN, 20)
    assert batch_of(head, filler) == [head, filler]
    assert batch_of(head, filler, other_stage) == [head]


def test_jobs_that_are_all_due_now_share_a_batch():
    due = [job(SPEAK, 0, size=5) for _ in range(4)]
    assert batch_of(*due, job(SPEAK, 90, size=5)) == due


def test_a_partial_never_makes_a_firm_job_late():
    partial = job(LISTEN, 1, size=20, urgency=Urgency.DROPPABLE)
    assert batch_of(partial, required := job(SPEAK, 8)) == [required]
    assert batch_of(partial, job(SPEAK, 30)) == [partial]


def test_a_backlog_of_partials_gets_full_batches_unless_a_final_is_near():
    partials = [job(LISTEN, 1 + index, size=8, urgency=Urgency.DROPPABLE) for index in range(5)]
    assert batch_of(*partials) == partials
    assert batch_of(*partials, final := job(LISTEN, 8)) == [*partials[:2], final]


def test_spare_work_goes_last_until_it_is_due():
    background, required = job(SPEAK, -100, urgency=Urgency.BACKGROUND), job(LISTEN, 50)
    assert batch_of(background, required) == [required]
    assert batch_of(background, required, background_is_due=True) == [background]


@given(st.floats(0, 1), st.floats(0.001, 1))
def test_costs_are_learned_and_follow_a_change(fixed, per_unit):
    cost = Cost()
    for scale in (1, 3):
        for size in (10, 200, 40, 90) * 60:
            cost.observe(size, scale * (fixed + per_unit * size))
        assert cost.of(150) == pytest.approx(scale * (fixed + per_unit * 150), rel=0.01)


def test_one_measurement_assumes_no_gain_from_batching():
    cost = Cost()
    cost.observe(10, 1.0)
    assert cost.of(30) == pytest.approx(3.0)


def test_first_come_order_heeds_no_deadline_and_drops_nothing():
    idle, urgent, stale = job(SPEAK, 500), job(LISTEN, 0), job(SPEAK, -5, urgency=Urgency.DROPPABLE)
    assert first_come([idle, urgent, stale], COSTS, 0, CAP, 100) == ([idle, stale], [])
    assert first_come([], COSTS, 0, CAP, 100) == ([], [])
