"""Admission by measured load, on a virtual clock."""

import random

import pytest

from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.admission import Admission
from tests.engine.scheduling.test_scheduling import gpu

CAPACITY = 640  # callers that the simulated GPU can keep on time


def offer(simulation, callers, over_seconds, talk=True):
    """Calls arrive at random, and those admitted hear a reply every 12 s. Returns the replies."""
    chance, replies, admission = random.Random(0), [], simulation.engine.admission

    def take_turn():
        replies.append(simulation.reply([chance.uniform(1, 2), chance.uniform(2, 3), chance.uniform(2, 4)]))
        simulation.clock.after(12, take_turn)

    def call():
        before = len(admission.started_at)
        simulation.connection.handle(m.Admit(simulation.listen().id))
        if len(admission.started_at) > before and talk:
            simulation.clock.after(chance.uniform(0, 12), take_turn)

    for _ in range(callers):
        simulation.clock.after(chance.uniform(0, over_seconds), call)
    simulation.run(over_seconds + 25)
    return replies


@pytest.fixture
def simulation():
    simulation = gpu()
    # As at start-up, the estimate is of a turn that shares no batch.
    simulation.engine.admission = Admission(max_load=0.8, min_calls=8, turn_cost=0.028)
    return simulation


@pytest.mark.parametrize(("over_seconds", "at_least"), [(0.1, 0.5), (40, 0.65)])
def test_three_times_capacity_is_cut_to_what_stays_on_time(simulation, over_seconds, at_least):
    replies = offer(simulation, 3 * CAPACITY, over_seconds)
    assert at_least * CAPACITY < simulation.engine.status().calls < CAPACITY
    assert all(each.dry_seconds == 0 for each in replies)
    assert max(each.wait for each in replies if each.first_audio_at) < 0.15


def test_a_gpu_that_is_busy_with_small_batches_still_admits(simulation):
    offer(simulation, CAPACITY * 2 // 3, 30)
    status = simulation.engine.status()
    assert (status.calls, status.has_room) == (CAPACITY * 2 // 3, True)


def test_quiet_calls_leave_room_for_more(simulation):
    offer(simulation, 3 * CAPACITY, 30, talk=False)
    assert simulation.engine.status().calls == 3 * CAPACITY


def test_a_place_comes_back_when_its_call_ends(simulation):
    simulation.engine.admission = Admission(max_load=0.01, min_calls=1, turn_cost=1)
    first, second, third = (simulation.listen() for _ in range(3))
    for request in (m.Admit(first.id), m.Admit(second.id), m.Cancel(first.id), m.Admit(third.id)):
        simulation.connection.handle(request)
    assert (first.error, second.error, third.error) == (None, m.BUSY, None)
