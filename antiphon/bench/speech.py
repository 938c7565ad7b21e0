"""`antiphon bench speech`: sentences through POST /v1/speech, from clients that never pause."""

import argparse
import functools
import itertools
from collections.abc import AsyncIterator, Sequence
from typing import Any

import aiohttp
import uvloop

from antiphon.audio import SPEAK_RATE
from antiphon.bench import corpus
from antiphon.bench.clients import Outcome, repeat
from antiphon.bench.reports.report import Report, between, positive, wait_percentiles
from antiphon.bench.target import Target
from antiphon.bench.testbed import Testbed

_TIMEOUT = aiohttp.ClientTimeout(120)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--clients", type=positive, nargs="+", default=[1, 8], metavar="N", help="Default: 1 8.")
    add("--seconds", type=between(1, 3000), default=10, help="For which requests begin. Default: 10.")
    add("--peer", action="store_true", help="Take turns with the voice model's usual runtime, and compare.")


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


def _row(clients: int, requests: Sequence[Outcome]) -> dict[str, Any]:
    seconds = max(each.ended_at for each in requests) - min(each.began_at for each in requests)
    return {
        "system": "Antiphon",
        "clients": clients,
        "requests": len(requests),
        "failed": sum(bool(each.error) for each in requests),
        "x_real_time": sum(each.size for each in requests) / 2 / SPEAK_RATE / seconds,
        **wait_percentiles([each.whole for each in requests]),
    }


def _generate(
    target: Target, seconds: float, seed: int, processes: int, clients: Sequence[int]
) -> list[Outcome]:
    texts = itertools.islice(corpus.sentences(seed), clients[0], None, processes)

    async def speak(http: aiohttp.ClientSession, text: str) -> AsyncIterator[bytes]:
        yield await target.speak(http, text)

    async def run() -> list[Outcome]:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=_TIMEOUT) as http:
            return await repeat(functools.partial(speak, http), texts, len(clients), seconds)

    return uvloop.run(run())
