"""A fast and a slow voice model on one GPU, on a virtual clock."""

import dataclasses
import random

import pytest

from antiphon.engine.ipc import messages as m
from antiphon.engine.scheduling.stages import Step
from tests.engine.virtual import PHONEMES_PER_SECOND, Simulation, Tones

CAP = 0.02


class Stepper(Tones):
    """Makes its audio a third of a second at a time, as Pocket does."""

    def speak(self, phonemes, voice, speed):
        for start in range(0, len(phonemes), 3):
            part = phonemes[start : start + 3]
            yield (yield Step(self.vocode, part, len(part)))


class Shared(Simulation):
    """The fast model runs at 2,000 times real time. The slow one, at 200, fills the GPU with 340 callers."""

    def __init__(self, slow):
        super().__init__(speed=2000, fixed=0.001, cap=CAP)
        for name, model, speed in (("fast", Tones(), 2000), ("slow", slow, 200)):
            model.plan = dataclasses.replace(model.plan, name=f"{name}.plan")
            model.vocode = dataclasses.replace(model.vocode, name=f"{name}.vocode")
            self._per_unit |= {model.plan: 0, model.vocode: 1 / PHONEMES_PER_SECOND / speed}
            self.engine.models.tts[name] = model
            self.ask(name, [1, 3, 2], live=False)
        self.run(5)

    def ask(self, model, seconds, live=True):
        listener = self.listen()
        self.connection.handle(m.Speak(listener.id, model, "", 1.0, live))
        for length in seconds:
            self.connection.handle(m.Say(listener.id, "a" * round(length * PHONEMES_PER_SECOND), 0.0))
        self.connection.handle(m.Finish(listener.id))
        return listener

    def converse(self, model, callers):
        """Each caller hears a reply of 5 to 9 s some time in the next 12 s."""
        chance, replies = random.Random(model), []
        for _ in range(callers):
            pieces = [chance.uniform(1, 2), chance.uniform(2, 3), chance.uniform(2, 4)]
            self.clock.after(chance.uniform(0, 12), lambda p=pieces: replies.append(self.ask(model, p)))
        return replies


@pytest.fixture(params=[Tones, Stepper])
def gpu(request):
    return Shared(request.param())


def assert_on_time(replies, wait):
    assert replies
    assert all(each.ended_at and not each.error and each.dry_seconds == 0 for each in replies)
    assert max(each.wait for each in replies) < wait


def test_both_models_callers_are_on_time_below_capacity(gpu):
    fast, slow = gpu.converse("fast", 300), gpu.converse("slow", 200)
    gpu.run(30)
    assert_on_time(fast, 3 * CAP)
    assert_on_time(slow, 3 * CAP)


def test_a_flood_of_standalone_speech_on_the_slow_model_delays_nobody(gpu):
    fast = gpu.converse("fast", 300)
    narrations = [gpu.ask("slow", [3] * 40, live=False) for _ in range(16)]
    gpu.run(30)
    assert_on_time(fast, 4 * CAP)
    assert all(each.seconds == pytest.approx(120) for each in narrations)


@pytest.mark.parametrize("callers", [400, 700])
def test_an_overloaded_slow_model_keeps_its_backlog_to_itself(gpu, callers):
    fast, slow = gpu.converse("fast", 300), gpu.converse("slow", callers)
    gpu.run(60)
    assert_on_time(fast, 10 * CAP)
    assert max(each.wait for each in slow) > 2
    assert all(each.ended_at and not each.error for each in slow)
