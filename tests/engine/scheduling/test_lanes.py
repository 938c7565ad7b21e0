import asyncio
import threading

from antiphon.engine import local
from antiphon.engine.interfaces import Models
from antiphon.engine.scheduling.policy import Urgency
from antiphon.engine.scheduling.scheduler import Task
from antiphon.engine.scheduling.stages import Stage, Step, blocking
from antiphon.engine.scheduling.tuning import Tuning


async def run_steps(*steps):
    def work(step):
        return (yield step)

    with local.running(Models(), Tuning()) as (engine, _):
        futures = [asyncio.get_running_loop().create_future() for _ in steps]
        for step, future in zip(steps, futures, strict=True):
            engine.scheduler.start(Task(work(step), Urgency.REQUIRED, 0, future.set_result))
        return await asyncio.gather(*futures)


async def test_the_next_batch_is_launched_while_the_last_runs_and_no_further():
    launches, events = [threading.Event() for _ in range(5)], []

    def launch(inputs):
        (index,) = inputs
        events.append(("launch", index))
        launches[index].set()

        def collect():
            overlapped = index == 3 or launches[index + 1].wait(30)
            events.append(("collect", index))
            return [overlapped]

        return collect

    stage = Stage("device", launch, max_rows=1, max_size=1, overlaps=True)
    tasks = await run_steps(*(Step(stage, index, 1) for index in range(4)))
    assert [task.result for task in tasks] == [True] * 4
    assert all(events.index(("collect", i)) < events.index(("launch", i + 2)) for i in range(2))


async def test_lanes_run_side_by_side():
    both_running = threading.Barrier(2, timeout=30)
    stages = [Stage(lane, blocking(lambda _: [both_running.wait()]), 1, 1, lane) for lane in ("one", "two")]
    assert {task.result for task in await run_steps(*(Step(stage, None, 1) for stage in stages))} == {0, 1}


async def test_a_job_that_raises_in_a_batch_fails_alone():
    stage = Stage("divide", blocking(lambda numbers: [12 // number for number in numbers]), 8, 8)
    tasks = await run_steps(*(Step(stage, number, 1) for number in (1, 2, 0, 3, 4)))
    assert [task.result for task in tasks] == [12, 6, None, 4, 3]
    assert [bool(task.error) for task in tasks] == [False, False, True, False, False]
