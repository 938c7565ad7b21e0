import asyncio

import pytest

from antiphon.tasks import BackgroundTasks, all_of, first_of


async def forever(log):
    try:
        await asyncio.Event().wait()
    finally:
        log.append("cancelled")


async def fail():
    raise KeyError


async def test_the_first_result_is_given_once_the_others_have_stopped():
    log = []
    assert await first_of(forever(log), asyncio.sleep(0, "first")) == "first"
    assert log == ["cancelled"]


@pytest.mark.parametrize("run", [first_of, all_of])
async def test_an_error_is_raised_by_itself_and_stops_the_others(run):
    log = []
    with pytest.raises(KeyError):
        await run(forever(log), run(fail()))
    assert log == ["cancelled"]


async def test_a_cancelled_background_task_does_not_act_on_what_had_just_arrived():
    log, arrived = [], asyncio.Event()

    async def act():
        await arrived.wait()
        log.append("acted")

    tasks = BackgroundTasks(log.append)
    tasks.start(act())
    await asyncio.sleep(0)
    arrived.set()
    tasks.cancel()
    await asyncio.sleep(0)
    assert not log
