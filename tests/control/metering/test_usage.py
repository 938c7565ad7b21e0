import threading
import time

from antiphon.control.limits import DAY_SECONDS
from antiphon.control.store import usage
from tests.api.support import ok, on_both_databases
from tests.support import until


@on_both_databases
async def test_workers_add_up_by_project_and_day(start_api):
    here, there = await start_api(), await start_api()
    other = await here.new_project()
    yesterday = usage.day_of(time.time() - DAY_SECONDS)
    await here.services.store.write(usage.add, {("default", yesterday): dict.fromkeys(usage.AMOUNTS, 7)})
    here.services.usage.add("default", turns=1, input_seconds=1.5, llm_requests=2)
    there.services.usage.add("default", turns=1, input_seconds=0.25, failures=1)
    await there.drain()

    days = ok(await here.http.get("/v1/usage"))
    assert days[-1]["day"] == yesterday and days[-1]["handsfree_seconds"] == 7
    totals = {name: sum(day.get(name, 0) for day in days[:-1]) for name in usage.AMOUNTS}
    assert totals == dict.fromkeys(usage.AMOUNTS, 0) | {
        "turns": 2,
        "input_seconds": 1.75,
        "llm_requests": 2,
        "failures": 1,
    }
    assert ok(await here.admin.get("/v1/admin/projects/default/usage")) == days
    assert ok(await here.http.get("/v1/usage", headers=other)) == []


@on_both_databases
async def test_a_save_that_the_database_finishes_too_late_is_not_counted_twice(start_api, monkeypatch):
    meter = (await start_api(limits={"store_timeout_seconds": 1})).services.usage
    add, resumed, saves = usage.add, threading.Event(), []

    def stall(db, totals):
        add(db, totals)
        saves.append(totals)
        resumed.wait()

    monkeypatch.setattr(usage, "add", stall)
    meter.add("default", turns=1)
    await meter.flush()
    resumed.set()
    await until(lambda: len(saves) > 1)
    assert sum(day.turns for day in await meter.daily("default")) == 1
