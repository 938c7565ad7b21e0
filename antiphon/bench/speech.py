"""`antiphon bench speech`: sentences through POST /v1/speech, from clients that never pause."""

import argparse
import asyncio
import functools
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp
import uvloop

from antiphon.audio import SPEAK_RATE
from antiphon.bench import corpus
from antiphon.bench.reports.report import MISSED, Report, between, positive, wait_percentiles
from antiphon.bench.target import Target
from antiphon.bench.testbed import Testbed
from antiphon.errors import AntiphonError

_TIMEOUT = aiohttp.ClientTimeout(120)
_RETRY_SECONDS = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--clients", type=positive, nargs="+", default=[1, 8], metavar="N", help="Default: 1 8.")
    add("--seconds", type=between(1, 3000), default=10, help="For which requests begin. Default: 10.")


@dataclass(frozen=True)
class _Request:
    began_at: float
    ended_at: float
    audio_seconds: float
    error: str | None


async def measure(args: argparse.Namespace, testbed: Testbed) -> Report:
    made, rows, errors = testbed.report("speech", seconds=args.seconds), [], set()
    for seed, clients in enumerate(args.clients):
        testbed.progress(f"Speech over HTTP: {clients} at once")
        work = functools.partial(_generate, testbed.target, args.seconds, seed, testbed.generators.count)
        requests = [each for share in await testbed.generators.share(work, range(clients)) for each in share]
        rows.append(_row(clients, requests))
        errors |= {request.error for request in requests if request.error}
    made.tables["throughput"] = rows
    made.notes += sorted(errors)[:5]
    return made


def _row(clients: int, requests: Sequence[_Request]) -> dict[str, Any]:
    seconds = max(each.ended_at for each in requests) - min(each.began_at for each in requests)
    return {
        "system": "Antiphon",
        "clients": clients,
        "requests": len(requests),
        "failed": sum(bool(each.error) for each in requests),
        "x_real_time": sum(each.audio_seconds for each in requests) / seconds,
        **wait_percentiles([MISSED if each.error else each.ended_at - each.began_at for each in requests]),
    }


def _generate(
    target: Target, seconds: float, seed: int, processes: int, clients: Sequence[int]
) -> list[_Request]:
    texts, requests = itertools.islice(corpus.sentences(seed), clients[0], None, processes), []
    until = time.monotonic() + seconds

    async def client(http: aiohttp.ClientSession) -> None:
        while True:
            began_at, pcm, failure = time.monotonic(), b"", None
            try:
                pcm = await target.speak(http, next(texts))
            except AntiphonError as error:
                failure = str(error)
            requests.append(_Request(began_at, time.monotonic(), len(pcm) / 2 / SPEAK_RATE, failure))
            if failure:
                await asyncio.sleep(_RETRY_SECONDS)
            if time.monotonic() >= until:
                return

    async def run() -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=_TIMEOUT) as http:
            await asyncio.gather(*(client(http) for _ in clients))

    uvloop.run(run())
    return requests
