"""An engine whose core fills before its device does, on a virtual clock that its work moves."""

import heapq
import itertools
import random

import numpy as np

from antiphon.engine.core import Connection, Engine
from antiphon.engine.interfaces import WINDOW_BYTES, Models
from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.admission import Admission
from antiphon.engine.scheduling.stages import Stage, Step, blocking
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.engine.transcripts import DEFAULT_OPTIONS, Word
from tests.engine.virtual import VirtualClock

# Seconds of the core for a request, a step of the recogniser and a batch, and of the device for a batch.
REQUEST, STEP, BATCH, DEVICE = 30e-6, 100e-6, 200e-6, 0.002
FEED, FEED_SECONDS, FEEDS = bytes(9 * WINDOW_BYTES), 0.288, 8  # the last is the number in an utterance
CAPACITY = round(FEED_SECONDS / (REQUEST + STEP))  # callers who would fill the core


class BusyClock(VirtualClock):
    """A timer fires late if work has moved the time past it."""

    worked = 0.0

    def cpu_time(self):
        return self.worked

    def work(self, seconds):
        self.time += seconds
        self.worked += seconds

    def run(self, until):
        while self._timers and self._timers[0][0] <= until:
            due, _, callback = heapq.heappop(self._timers)
            self.time = max(self.time, due)
            callback()


class FreeModels:
    """A detector that hears speech in everything, and a recogniser whose text changes with each call."""

    device, incremental, max_seconds = "cpu", True, 15
    initial_state, max_windows = b"", 4096

    def __init__(self, clock):
        self._clock = clock
        self._stages = {lane: Stage(lane, blocking(list), 4096, 4096, lane) for lane in ("vad", "main")}

    def score(self, parts, states):
        yield Step(self._stages["vad"], None, len(parts))
        return [[1.0] * (len(part) // WINDOW_BYTES) for part in parts], states

    def open(self, options):
        return self

    def close(self):
        pass

    def transcribe(self, samples, final):
        yield Step(self._stages["main"], None, 1)
        self._clock.work(STEP)
        return [Word(str(len(samples)), 0, 0, None)]


class Host:
    """Callers who ask for a place, and if given one say one utterance after another."""

    def __init__(self, max_load):
        self.clock, self._ids, self._handlers, self._busy = BusyClock(), itertools.count(1), {}, set()
        model = FreeModels(self.clock)
        self.engine = Engine(Models(stt={"model": model}, vad=model), Tuning(0.02), self.clock)
        self.engine.admission = Admission(max_load)
        self.engine.scheduler.wake = self._wake
        self._connection = Connection(self.engine, lambda e: self._handlers.get(e.stream, id)(e))
        self.finals, self.refusals = [], []  # waits, in seconds

    def offer(self, callers, over_seconds, seconds):
        chance = random.Random(0)
        for _ in range(callers):
            self._at(chance.uniform(0, over_seconds), self._call)
        self.clock.run(seconds)
        return self

    def _at(self, moment, act, *arguments):
        """Callers keep their own time, however far behind the engine is."""
        self.clock.after(moment - self.clock.time, lambda: act(moment, *arguments))

    def _send(self, request):
        self.clock.work(REQUEST)
        self._connection.handle(request)

    def _call(self, now):
        def answered(event):
            if isinstance(event, m.Admitted):
                self._at(now, self._listen)
            else:
                self.refusals.append(self.clock.time - now)

        self._handlers[stream := next(self._ids)] = answered
        self._send(m.Admit(stream))

    def _listen(self, now):
        stream, stop_at = next(self._ids), now + FEEDS * FEED_SECONDS

        def heard(event):
            assert not isinstance(event, m.Failed)
            if isinstance(event, m.Done):
                self.finals.append(self.clock.time - stop_at)
                self._at(self.clock.time, self._listen)

        self._handlers[stream] = heard
        self._send(m.Listen(stream, "model", True, True, DEFAULT_OPTIONS))
        self._at(now + FEED_SECONDS, self._feed, stream, FEEDS - 1)

    def _feed(self, now, stream, left):
        self._send(m.Feed(stream, FEED if left else FEED[:WINDOW_BYTES]))
        if left:
            self._at(now + FEED_SECONDS, self._feed, stream, left - 1)
        else:
            self._send(m.Finish(stream))

    def _wake(self, lane):
        if lane not in self._busy:
            self._busy.add(lane)
            self.clock.after(0, lambda: self._dispatch(lane))

    def _dispatch(self, lane):
        if batch := self.engine.scheduler.next_batch(lane, self.clock.time):
            self.clock.work(BATCH)
            self.clock.after(DEVICE, lambda: self._finish(lane, batch))
        else:
            self._busy.remove(lane)

    def _finish(self, lane, batch):
        self.engine.scheduler.complete(batch, [None] * len(batch.tasks), DEVICE)
        self._dispatch(lane)


def test_at_three_times_capacity_admitted_callers_keep_their_latency_and_the_rest_are_refused_at_once():
    host = Host(max_load=0.8).offer(3 * CAPACITY, over_seconds=5, seconds=7.5)
    admitted = host.engine.status().calls
    assert 0.5 * CAPACITY < admitted < CAPACITY
    assert len(host.refusals) == 3 * CAPACITY - admitted
    assert np.percentile(host.finals, 95) < 0.05 and max(host.refusals) < 0.05


def test_below_capacity_nobody_is_refused_and_no_partial_is_shed():
    host = Host(max_load=0.8).offer(CAPACITY // 3, over_seconds=3, seconds=5)
    assert (host.refusals, host.engine.loop.shed_partials) == ([], 0)
    assert 0 < host.engine.status().load < 0.8


def test_callers_who_are_too_many_lose_partials_and_keep_their_finals():
    host = Host(max_load=float("inf")).offer(CAPACITY * 6 // 5, over_seconds=3, seconds=6)
    assert host.engine.loop.shed_partials > 0
    assert len(host.finals) > CAPACITY and np.percentile(host.finals, 95) < 0.15


def test_one_long_pause_of_the_loop_refuses_nobody():
    host = Host(max_load=0.8).offer(CAPACITY // 10, over_seconds=1, seconds=2)
    host.clock.work(0.1)
    for _ in range(30):
        host.clock.run(host.clock.time + 0.01)
        assert host.engine.status().has_room
    assert host.engine.loop.shed_partials == 0


def test_a_core_that_is_busy_with_recordings_has_room_for_calls():
    host = Host(max_load=0.8)
    [connection] = host.engine.connections
    for stream in range(1, 300):
        connection.handle(m.Listen(stream, "model", True, False, DEFAULT_OPTIONS))
    for _ in range(100):
        host.clock.work(0.02)
        host.clock.run(host.clock.time)
    assert host.engine.status().has_room
