"""Running coroutines side by side.

An anyio task group cancels differently from asyncio: every `await` in a cancelled task raises again. Clean-up
that must wait for something belongs outside these functions, as does a step that must not be cancelled.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import anyio

Result = TypeVar("Result")


def first_error(error: BaseException) -> BaseException:
    """The first error inside an exception group. Any other error is returned as it is."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def first_of(*works: Awaitable[Result]) -> Result:
    """The result of the first to return. The others are cancelled, as they are when one raises."""
    return (await _run(works, wanted=1))[0]


async def all_of(*works: Awaitable[object]) -> None:
    """Run them until all return. If one raises, the others are cancelled and its error is raised."""
    await _run(works, wanted=len(works))


async def _run(works: tuple[Awaitable[Result], ...], wanted: int) -> list[Result]:
    results: list[Result] = []
    started: list[asyncio.Task[Any] | None] = []
    enough = asyncio.Event()

    async def collect(work: Awaitable[Result]) -> None:
        started.append(asyncio.current_task())
        results.append(await work)
        if len(results) == wanted:
            enough.set()

    try:
        async with anyio.create_task_group() as group:
            for work in works:
                group.start_soon(collect, work)
            try:
                await enough.wait()
            finally:
                # anyio spares a task whose input has just arrived. On uvloop that can be so in every pass
                # of the loop, and a client that kept sending would never be stopped.
                for task in filter(None, started):
                    task.cancel()
    except ExceptionGroup as errors:
        raise first_error(errors) from None
    if len(results) < wanted:  # something else cancelled one of them
        raise asyncio.CancelledError
    return results


class BackgroundTasks:
    """Tasks that are started and cancelled from code that cannot wait. A task's error goes to `on_error`.

    They are asyncio's, because anyio lets a cancelled task go on if what it awaited had just arrived.
    """

    def __init__(self, on_error: Callable[[BaseException], None]) -> None:
        self._on_error = on_error
        self._running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._finished)

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.remove(task)
        if not task.cancelled() and (error := task.exception()):
            self._on_error(first_error(error))
