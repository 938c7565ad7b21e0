"""What a served benchmark runs on: a server, the scripted LLM behind it, and generator processes."""

import argparse
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import aiohttp

from antiphon.bench import generators
from antiphon.bench.generators import Generators
from antiphon.bench.reports import report
from antiphon.bench.reports.report import Report, positive
from antiphon.bench.scripted_llm import ScriptedLlm
from antiphon.bench.target import Launcher, OwnServer, Target, WeightsKind
from antiphon.errors import Unavailable

# Generators import these before the timing begins.
_WORK = ("antiphon.bench.conversation.callers", "antiphon.bench.speech")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--url", help="A running server, with its key in ANTIPHON_API_KEY. Default: start a private one.")
    add("--seeded", action="store_true", help="Use random weights of the real shapes, and no download.")
    report.add_stand_in_flag(parser)
    add("--generators", type=positive, metavar="N", help="Processes of clients. Default: 1 to each 100.")


@dataclass(frozen=True)
class Testbed:
    target: Target
    own: OwnServer | None  # unless the user named a server
    settings: dict[str, Any]
    generators: Generators
    http: aiohttp.ClientSession
    progress: Callable[[str], None]

    @property
    def seeded(self) -> bool:
        return self.settings["weights"] != WeightsKind.REAL

    def report(self, benchmark: str, **settings: Any) -> Report:
        """A report with this server's settings, for a benchmark to add its tables to."""
        settings = self.settings | settings | {"generators": self.generators.count}
        made = Report(benchmark, report.environment(self.own.device if self.own else "cpu"), settings)
        if self.own and self.own.stand_in:
            made.settings["gpu"] = str(self.own.stand_in)
            made.notes.append(self.own.stand_in.note)
        elif self.own:
            made.tables["start"] = [{"system": "Antiphon", "ready_seconds": self.own.start_seconds}]
        else:
            made.notes.append("The hardware and versions are those of the clients, not of the server.")
        return made


@contextlib.asynccontextmanager
async def assemble(
    server: Target | Launcher,
    clients: int,
    progress: Callable[[str], None],
    *,
    seeded: bool,
    processes: int | None = None,
    llm: ScriptedLlm | None = None,
    llm_port: int = 0,
) -> AsyncIterator[Testbed]:
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        pool = await enter(generators.start(processes or generators.usual_count(clients), *_WORK))
        http = await enter(aiohttp.ClientSession())
        llm_url = (await enter((llm or ScriptedLlm()).serve(llm_port))).base_url
        if isinstance(server, Target):
            yield Testbed(server, None, await _describe(http, server), pool, http, progress)
        else:
            own = await enter(server.start(llm_url, clients, seeded))
            yield Testbed(own.target, own, own.settings, pool, http, progress)


async def _describe(http: aiohttp.ClientSession, target: Target) -> dict[str, Any]:
    loaded = await target.json(http, "GET", "/v1/capabilities")
    try:
        models = {kind: "{provider}/{model}".format_map(loaded[kind][0]) for kind in ("stt", "tts")}
    except (LookupError, TypeError):
        raise Unavailable(f"{target.url} lists no models. Is it an Antiphon server?") from None
    return {
        "url": target.url,
        **models,
        "weights": WeightsKind.REAL,
        "raised_limits": "as its operator set them",
    }
