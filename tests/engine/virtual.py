"""The real engine on a virtual clock, with a device whose costs are known."""

import heapq
import itertools
from dataclasses import dataclass, field

import numpy as np

from antiphon.audio import SPEAK_RATE
from antiphon.engine.core import Connection, Engine
from antiphon.engine.interfaces import Models
from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.stages import Stage, Step, blocking
from antiphon.engine.scheduling.tuning import Tuning
from antiphon.models.common.slots import Slots

PHONEMES_PER_SECOND = 10
_TONE = np.full(60 * SPEAK_RATE, 1000, np.int16)


class VirtualClock:
    def __init__(self):
        self.time, self._timers, self._order = 0.0, [], itertools.count()

    def now(self):
        return self.time

    def cpu_time(self):
        return 0.0

    def after(self, seconds, callback):
        heapq.heappush(self._timers, (self.time + seconds, next(self._order), callback))

    def run(self, until):
        while self._timers and self._timers[0][0] <= until:
            self.time, _, callback = heapq.heappop(self._timers)
            callback()
        self.time = until


class Tones:
    """Plans, then vocodes a steady tone. A piece holding "!" raises."""

    device = "cpu"

    def __init__(self, slots=10_000):
        self.slots = Slots(slots, "tone slots")
        self.plan = Stage("tones.plan", blocking(list), max_rows=256, max_size=10**6)
        self.vocode = Stage("tones.vocode", blocking(self._vocode), max_rows=256, max_size=10**6)

    def speak(self, phonemes, voice, speed):
        with self.slots.lease():
            yield Step(self.plan, phonemes, len(phonemes), then=(self.vocode, len(phonemes)))
            yield (yield Step(self.vocode, phonemes, len(phonemes)))

    @staticmethod
    def _vocode(pieces):
        if any("!" in piece for piece in pieces):
            raise ValueError("private words")
        return [_TONE[: len(piece) * SPEAK_RATE // PHONEMES_PER_SECOND] for piece in pieces]


@dataclass
class Listener:
    """Plays what it is sent, and notes when it had nothing to play."""

    id: int
    asked_at: float
    first_audio_at: float | None = None
    dry_at: float = 0.0
    dry_seconds: float = 0.0
    most_buffered: float = 0.0
    seconds: float = 0.0
    ended_at: float | None = None
    error: str | None = None
    pieces: list[int] = field(default_factory=list)

    @property
    def wait(self):
        return self.first_audio_at - self.asked_at

    def receive(self, event, now):
        if isinstance(event, m.Audio):
            if self.first_audio_at is None:
                self.first_audio_at = self.dry_at = now
            self.dry_seconds += max(now - self.dry_at, 0)
            self.seconds += (seconds := len(event.pcm) / 2 / SPEAK_RATE)
            self.dry_at = max(self.dry_at, now) + seconds
            self.most_buffered = max(self.most_buffered, self.dry_at - now)
            self.pieces.append(event.piece)
        else:
            self.ended_at, self.error = now, getattr(event, "message", None)


class Simulation:
    """Vocoding runs at `speed` times real time, and each batch costs `fixed` seconds besides."""

    def __init__(self, speed, fixed, cap, slots=10_000):
        self.clock, self.model = VirtualClock(), Tones(slots)
        self.engine = Engine(Models(tts={"tones": self.model}), Tuning(cap), self.clock)
        self.scheduler = self.engine.scheduler
        self.scheduler.wake = lambda lane: self.clock.after(0, self._dispatch)
        self.listeners, self.batches = {}, []
        self.connection = Connection(self.engine, self._receive)
        self._busy, self._fixed = False, fixed
        per_phoneme = 1 / PHONEMES_PER_SECOND / speed
        self._per_unit = {self.model.plan: per_phoneme / 10, self.model.vocode: per_phoneme}

    def listen(self):
        listener = Listener(len(self.listeners) + 1, self.clock.time)
        self.listeners[listener.id] = listener
        return listener

    def reply(self, seconds, live=True, extra=""):
        """Ask for one piece per entry of `seconds`."""
        listener = self.listen()
        self.connection.handle(m.Speak(listener.id, "tones", "", 1.0, live))
        for length in seconds:
            self.connection.handle(m.Say(listener.id, "a" * round(length * PHONEMES_PER_SECOND) + extra, 0.0))
        self.connection.handle(m.Finish(listener.id))
        return listener

    def run(self, seconds):
        self.clock.run(self.clock.time + seconds)

    def _receive(self, event):
        if event.stream:
            self.listeners[event.stream].receive(event, self.clock.time)

    def _dispatch(self):
        if not self._busy and (batch := self.scheduler.next_batch("main", self.clock.time)):
            self._busy, seconds = True, self._fixed + self._per_unit[batch.stage] * batch.size
            self.batches.append((batch.stage.name, len(batch.tasks), seconds))
            self.clock.after(seconds, lambda: self._finish(batch, seconds))

    def _finish(self, batch, seconds):
        self._busy = False
        try:
            outputs = batch.stage.launch([step.input for step in batch.steps])()
        except ValueError as error:
            self.scheduler.fail(batch, error)
        else:
            self.scheduler.complete(batch, outputs, seconds)
        self._dispatch()
