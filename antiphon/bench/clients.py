"""Clients that each make one request after another, and the times of their answers."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from antiphon.bench.reports.report import MISSED
from antiphon.errors import AntiphonError

Input = TypeVar("Input")

_RETRY_SECONDS = 1


@dataclass
class Outcome:
    """Times are in seconds. Both waits are MISSED for a request that failed."""

    began_at: float
    ended_at: float = 0.0
    first: float = MISSED  # the wait for the first part of the answer
    whole: float = MISSED  # and for its last
    size: int = 0  # bytes, of an answer whose parts are bytes
    error: str | None = None


async def repeat(
    ask: Callable[[Input], AsyncIterator[object]], inputs: Iterator[Input], clients: int, seconds: float
) -> list[Outcome]:
    """Each client begins requests for `seconds`, and makes at least one. They share `inputs`."""
    outcomes, until = [], time.monotonic() + seconds

    async def client() -> None:
        for each in inputs:
            outcomes.append(outcome := await _time(ask, each))
            if outcome.error:
                await asyncio.sleep(min(_RETRY_SECONDS, until - time.monotonic()))
            if time.monotonic() >= until:
                return

    await asyncio.gather(*(client() for _ in range(clients)))
    return outcomes


async def _time(ask: Callable[[Input], AsyncIterator[object]], given: Input) -> Outcome:
    outcome = Outcome(time.monotonic())
    try:
        async for part in ask(given):
            outcome.whole = time.monotonic() - outcome.began_at
            outcome.first = min(outcome.first, outcome.whole)
            outcome.size += len(part) if isinstance(part, bytes) else 0
    except AntiphonError as error:
        outcome = Outcome(outcome.began_at, error=str(error))
    outcome.ended_at = time.monotonic()
    return outcome
