"""The processes that make a benchmark's load."""

import asyncio
import contextlib
import importlib
import multiprocessing
import os
import resource
import signal
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar

from antiphon.errors import Unavailable

Result = TypeVar("Result")

NAME = "generator"


def usual_count(callers: int) -> int:
    """One for each hundred callers, on up to a quarter of the cores."""
    return max(1, min(-(-callers // 100), (os.cpu_count() or 1) // 4))


class Generators:
    def __init__(self, pools: Sequence[ProcessPoolExecutor]) -> None:
        self._pools, self.count = pools, len(pools)

    async def share(self, work: Callable[[Sequence[Any]], Result], items: Sequence[Any]) -> list[Result]:
        """Deal `items` out, and run `work` on each process's share."""
        loop, count = asyncio.get_running_loop(), self.count
        shares = [(pool, items[index::count]) for index, pool in enumerate(self._pools[: len(items)])]
        try:
            return await asyncio.gather(*(loop.run_in_executor(pool, work, share) for pool, share in shares))
        except BrokenExecutor:
            raise Unavailable("A generator process died. Was the machine out of memory?") from None


@contextlib.asynccontextmanager
async def start(count: int, *modules: str) -> AsyncIterator[Generators]:
    """Start `count` processes. Each imports `modules` first, so that its work begins at once."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS states a limit that it will not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    pools = [ProcessPoolExecutor(1, context, _enter, (modules,)) for _ in range(count)]
    started = [asyncio.wrap_future(pool.submit(int)) for pool in pools]
    processes = set(multiprocessing.active_children()) - others
    try:
        for process in processes:
            process.name = NAME
        await asyncio.gather(*started)
        yield Generators(pools)
    finally:
        for process in processes:
            process.kill()
        for pool in pools:
            pool.shutdown()


def _enter(modules: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    for module in modules:
        importlib.import_module(module)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
