"""What listeners get from the scheduler, on a virtual clock."""

import random

import pytest

from antiphon.engine.ipc import messages as m
from antiphon.engine.streams.tts import MAX_WAITING_PIECES
from tests.engine.virtual import Simulation


def gpu(**options):
    return warm(Simulation(speed=500, fixed=0.002, cap=0.02, **options))


def cpu():
    return warm(Simulation(speed=6, fixed=0.02, cap=1.5))


def warm(simulation):
    simulation.reply([1, 3, 2], live=False)
    simulation.run(30)
    simulation.batches.clear()
    return simulation


def converse(simulation, callers, seconds, seed):
    """Each caller hears a reply of 5 to 9 s every 12 s. Returns all their replies."""
    chance, replies = random.Random(seed), []
    for _ in range(callers):
        for turn in range(seconds // 12):
            pieces = [chance.uniform(1, 2), chance.uniform(2, 3), chance.uniform(2, 4)]
            simulation.clock.after(
                12 * turn + chance.uniform(0, 12),
                lambda pieces=pieces: replies.append(simulation.reply(pieces)),
            )
    return replies


def test_first_audio_overtakes_the_later_sentences_of_buffered_callers():
    simulation = gpu()
    buffered = [simulation.reply([3, 8, 8]) for _ in range(40)]
    while any(each.first_audio_at is None for each in buffered):
        simulation.run(0.005)
    newcomer = simulation.reply([1.5])
    simulation.run(0.06)
    assert newcomer.wait < 0.05
    assert sum(len(each.pieces) == 1 for each in buffered) > 30, "their second sentences were waiting"
    simulation.run(30)
    assert all(each.pieces == [0, 1, 2] and each.dry_seconds == 0 for each in buffered)


@pytest.mark.parametrize(("machine", "callers", "longest_wait"), [(gpu, 500, 0.15), (cpu, 4, 2.5)])
@pytest.mark.parametrize("seed", range(2))
def test_nobody_runs_dry_below_capacity(machine, callers, longest_wait, seed):
    simulation = machine()
    replies = converse(simulation, callers, 36, seed)
    simulation.run(60)
    assert len(replies) == 3 * callers
    assert all(each.ended_at and each.dry_seconds == 0 for each in replies)
    assert max(each.wait for each in replies) < longest_wait


def test_a_flood_of_standalone_speech_costs_callers_no_audio():
    simulation = gpu()
    replies = converse(simulation, 300, 24, seed=0)
    narrations = [simulation.reply([6] * 25, live=False) for _ in range(24)]
    simulation.run(60)
    assert all(each.dry_seconds == 0 and each.wait < 0.1 for each in replies)
    assert all(each.pieces == list(range(25)) for each in narrations)


def test_standalone_speech_does_not_starve_under_overload():
    simulation = gpu()
    replies = converse(simulation, 1500, 12, seed=0)
    simulation.run(4)
    narration = simulation.reply([4, 4, 4], live=False)
    simulation.run(3)
    assert sum(each.first_audio_at is None for each in replies) > 100, "the engine was overloaded"
    assert narration.ended_at


def test_a_short_request_overtakes_the_tail_of_a_long_one():
    simulation = cpu()
    long, short = simulation.reply([6] * 25, live=False), simulation.reply([1], live=False)
    simulation.run(100)
    assert short.ended_at - short.asked_at < (long.ended_at - long.asked_at) / 5


def test_callers_share_batches_that_keep_to_the_cap():
    simulation = gpu()
    for _ in range(64):
        simulation.reply([1, 2])
    simulation.run(10)
    assert max(rows for stage, rows, _ in simulation.batches if stage == "tones.vocode") >= 8
    assert max(seconds for *_, seconds in simulation.batches) < 0.02 * 1.25


def test_a_lone_job_waits_for_no_batch_to_fill():
    simulation = gpu()
    listener = simulation.reply([1])
    simulation.run(1)
    assert listener.wait == pytest.approx(sum(seconds for *_, seconds in simulation.batches))


def test_a_long_reply_is_made_only_a_bounded_lead_ahead():
    simulation = gpu()
    listener = simulation.reply([3] * 40)
    simulation.run(130)
    assert listener.seconds == pytest.approx(120)
    assert listener.dry_seconds == 0
    assert listener.most_buffered < simulation.scheduler.tuning.lead_seconds + 3.1


def test_one_bad_job_fails_alone_and_is_not_logged(caplog):
    simulation = gpu()
    listeners = [simulation.reply([0.5], extra="!" * (index == 5)) for index in range(12)]
    simulation.run(5)
    bad = listeners.pop(5)
    assert "ValueError" in bad.error
    assert all(each.error is None and each.seconds == 0.5 for each in listeners)
    assert "ValueError" in caplog.text
    assert "private words" not in bad.error + caplog.text.replace('ValueError("private words")', "")


def test_a_cancelled_slot_is_freed_only_after_its_job_in_flight():
    simulation = gpu(slots=3)
    flying = simulation.reply([5])
    simulation.run(0.001)
    queued = simulation.reply([5])
    for listener in (flying, queued):
        simulation.connection.handle(m.Cancel(listener.id))
    assert simulation.model.slots.free == 2
    simulation.run(1)
    assert simulation.model.slots.free == 3
    assert flying.first_audio_at is queued.first_audio_at is None


@pytest.mark.parametrize("seed", range(5))
def test_random_joins_and_cancels_leak_nothing_and_spare_the_rest(seed):
    simulation, chance, kept = gpu(), random.Random(seed), []
    for _ in range(200):
        seconds = [chance.randint(1, 6) for _ in range(chance.randint(0, 4))]
        listener = simulation.reply(seconds, live=chance.random() < 0.7)
        if chance.random() < 0.4:
            cancel = m.Cancel(listener.id)
            simulation.clock.after(
                chance.expovariate(50), lambda cancel=cancel: simulation.connection.handle(cancel)
            )
        else:
            kept.append((listener, sum(seconds)))
        simulation.run(chance.expovariate(50))
    simulation.run(60)
    assert all(listener.ended_at and listener.seconds == seconds for listener, seconds in kept)
    assert simulation.engine.stream_count == 0
    assert simulation.model.slots.free == simulation.model.slots.capacity


def test_running_out_of_slots_refuses_the_newcomer():
    simulation = gpu(slots=3)
    listeners = [simulation.reply([1]) for _ in range(4)]
    simulation.run(5)
    assert [each.error for each in listeners[:3]] == [None] * 3
    assert "tone slots" in listeners[3].error


def test_the_queue_of_pieces_is_bounded():
    simulation = gpu()
    assert "waiting to be spoken" in simulation.reply([1] * (MAX_WAITING_PIECES + 2)).error
