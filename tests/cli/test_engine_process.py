"""An engine that finds two GPUs by itself. They are made up, so it runs on the CPU."""

import contextlib
import os
import sys
from unittest import mock

import pytest

from antiphon.cli import devices, engine_process
from antiphon.cli.children import Child
from antiphon.cli.engine_process import EnginePlan
from antiphon.cli.settings import EngineSettings
from antiphon.engine.ipc import link
from antiphon.errors import Overloaded
from tests.support import until


async def run_beside_another(parent, plan):
    def claim(wanted, index):
        import torch  # noqa: F401 (as counting GPUs does)

        return devices.Device("cpu", 2)

    async def load(engine, host, plan):
        engine.admission.turn_cost = 100  # so that only --min-sessions lets a call in
        parent.report([os.environ["OMP_NUM_THREADS"], sys.modules["torch"].get_num_threads()])

    os.environ.pop("OMP_NUM_THREADS", None)
    with mock.patch.object(devices, "claim", claim), mock.patch.object(os, "cpu_count", lambda: 6):
        await engine_process.run(parent, plan, load)


async def test_it_takes_half_of_the_cores_and_half_of_the_assured_calls(tmp_path_factory):
    socket = str(tmp_path_factory.mktemp("engine") / "socket")
    child = Child("engine", run_beside_another, EnginePlan(EngineSettings(min_sessions=8), {}, socket, 16))
    try:
        assert await child.report(list) == ["3", 3]
        await child.ready()
        async with link.connect([socket]) as client, contextlib.AsyncExitStack() as calls:
            await until(lambda: client.ready)
            for _ in range(4):
                await calls.enter_async_context(client.place())
            with pytest.raises(Overloaded):
                await calls.enter_async_context(client.place())
    finally:
        await child.kill()
