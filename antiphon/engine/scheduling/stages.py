"""How a model hands work to the scheduler.

A model writes one caller's work as a generator that yields a `Step` and is resumed with that step's
result. The scheduler runs the steps of many callers as one batch:

    def speak(self, phonemes, voice, speed):
        plan = yield Step(self.plan, (phonemes, voice, speed), size=len(phonemes))
        yield (yield Step(self.vocode, plan, size=plan.frames))

Generators run on the engine's event loop, so they only track state; stages do the computing. A
cancelled generator is closed once its step in flight has ended, so `with` and `finally` free state.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar

from msgspec import Struct

Input = TypeVar("Input")
Output = TypeVar("Output")
Result = TypeVar("Result")

MAIN_LANE = "main"

Collect: TypeAlias = Callable[[], Sequence[Output]]


@dataclass(frozen=True, eq=False)
class Stage(Generic[Input, Output]):
    """One batched model function.

    `launch` starts a batch and returns a function that waits for it and gives one output per input.
    One that `overlaps` is called on the event loop, and must not wait for the device. The next batch is
    launched while a thread collects this one, so it may not reuse host buffers that this one still needs.
    Inference mode is per thread, so each of the two turns it on for itself.

    A batch that raises is run again in halves to find the job at fault. A stage must therefore leave
    its callers' state as it was when it raises, or write it so that a repeat does no harm.
    """

    name: str
    launch: Callable[[Sequence[Input]], Collect[Output]]
    max_rows: int
    max_size: int  # of a batch, summed over its steps; a larger step runs alone
    lane: str = MAIN_LANE  # stages of one lane take turns; lanes run side by side
    overlaps: bool = False  # true where `launch` returns before the work is done

    @cached_property
    def model(self) -> str:
        """A model's stages are named "model.part"."""
        return self.name.partition(".")[0]


class Step(Struct):
    """One caller's input to a stage. Cost is measured against `size`, in a unit the stage chooses."""

    stage: Stage[Any, Any]
    input: Any
    size: int
    # The stage and expected size of what must follow before the listener gets anything.
    then: tuple[Stage[Any, Any], int] | None = None
    callers: int = 1  # more where the engine has already joined many callers' work into this step


Work: TypeAlias = Generator[Step, Any, Result]


def blocking(
    run: Callable[[Sequence[Input]], Sequence[Output]],
) -> Callable[[Sequence[Input]], Collect[Output]]:
    """Make a stage's `launch` from a function that returns only when its batch is done."""

    def launch(inputs: Sequence[Input]) -> Collect[Output]:
        outputs = run(inputs)
        return lambda: outputs

    return launch
