import asyncio
import contextlib
import socket

import pytest
import uvloop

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


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("other", [lambda: asyncio.sleep(0), fail], ids=["returns", "raises"])
def test_a_reader_is_stopped_though_data_arrives_in_every_pass_of_the_loop(nested, other):
    reads = 0

    async def read(connection):
        nonlocal reads
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(connection, arrived.set)
        try:
            while reads < 1_000:
                await arrived.wait()
                arrived.clear()
                reads += 1
        finally:
            loop.remove_reader(connection)

    async def later():
        for _ in range(10):
            await asyncio.sleep(0)
        await other()

    ours, theirs = socket.socketpair()
    with ours, theirs, contextlib.suppress(KeyError):
        theirs.send(b"never taken, so always readable")
        uvloop.run(first_of(all_of(read(ours)) if nested else read(ours), later()))
    assert 0 < reads < 100


@pytest.mark.parametrize("run", [first_of, all_of])
async def test_work_that_something_else_cancelled_does_not_pass_for_finished(run):
    log, abandoned = [], asyncio.Future()
    abandoned.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run(forever(log), abandoned)
    assert log == ["cancelled"]
