"""`antiphon bench suite`: every headline figure from one command. A part that fails costs only itself."""

import argparse
import asyncio
import contextlib
import sys
import time
from collections.abc import AsyncIterator, Sequence
from types import ModuleType

from antiphon.bench import rig, speech
from antiphon.bench.conversation import command as conversation
from antiphon.bench.reports import headlines, report
from antiphon.bench.reports.report import Report, between
from antiphon.bench.target import Launcher
from antiphon.errors import AntiphonError, Unavailable
from antiphon.models import loading
from antiphon.models.catalog import Kind, ModelSpec
from antiphon.models.host import Host

# The flags of each part, in the order in which they run. The first two also warm the server's caches.
PARTS = {
    "cuda": {
        "tts": "--batch 1 32 64",
        "stt": "--streams 1 1200 2400 --clips 4",
        "speech": "--clients 1 256 --seconds 6",
        "one_caller": "--callers 1 --seconds 26 --barge-in 1 --timeout 5",
        "many_callers": "--callers 1000 --seconds 18 --timeout 3 --baselines first-come no-batching",
        "usual_stack": "--callers 16 --seconds 12 --timeout 5 --baselines usual-stack",
    },
    "cpu": {
        "tts": "--batch 1 --count 4 --replies 3",
        "stt": "--streams 1 --clips 3",
        "speech": "--clients 2 --seconds 6",
        "one_caller": "--callers 1 --seconds 20 --barge-in 1",
        "many_callers": "--callers 2 --seconds 12 --baselines first-come no-batching",
        "usual_stack": "--callers 2 --seconds 12 --baselines usual-stack",
    },
}
_IN_PROCESS: tuple[Kind, ...] = ("tts", "stt")
_CLOSING_SECONDS = 10  # kept back for stopping the server and writing the report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seeded", action="store_true", help="Use random weights. The default if no real ones can be had.")
    add("--only", nargs="+", choices=list(PARTS["cpu"]), help="Run just these parts.")
    add("--minutes", type=between(0.2, 600), default=8, help="Parts are cut off by then. Default: 8.")


async def measure(args: argparse.Namespace, host: Host, launcher: Launcher) -> tuple[Report, list[str]]:
    """Also gives the names of the parts that failed."""
    seeded = args.seeded or not await _download(host)
    parts = {
        name: flags.split() for name, flags in PARTS[host.device].items() if name in (args.only or [name])
    }
    suite = _Suite(host, 60 * args.minutes - _CLOSING_SECONDS)
    for kind in (kind for kind in _IN_PROCESS if kind in parts):
        async with suite.part(kind):
            suite.reports[kind] = await _run_alone(kind, [*parts[kind], *["--seeded"] * seeded], host)
    if served := {name: flags for name, flags in parts.items() if name not in _IN_PROCESS}:
        await _run_served(suite, served, launcher, seeded)

    made = Report("suite", report.environment(host.device), {"weights": "seeded" if seeded else "real"})
    made.tables["headlines"] = headlines.table(suite.reports, host.device)
    made.notes = [f"The {name} part failed: {reason}" for name, reason in suite.failures.items()]
    for name, part in suite.reports.items():
        made.environment |= part.environment
        made.settings[f"{name}_part"] = " ".join(parts[name])
        own = {"model", "raised_limits"} if name in _IN_PROCESS else set()
        made.settings |= {f"{name}_{key}": value for key, value in part.settings.items() if key in own}
        made.tables |= {f"{name}:_{title}": rows for title, rows in part.tables.items() if title != "start"}
        made.notes += [f"{name}: {note}" for note in part.notes]
        made.samples |= part.samples
    made.settings |= suite.server | {"minutes_taken": (time.monotonic() - suite.began_at) / 60}
    return made, list(suite.failures)


class _Suite:
    def __init__(self, host: Host, seconds: float) -> None:
        self.began_at = time.monotonic()
        self.reports: dict[str, Report] = {}
        self.failures: dict[str, str] = {}
        self.server: dict[str, object] = {}  # its settings
        self.progress, self._seconds = host.report, seconds

    @contextlib.asynccontextmanager
    async def part(self, name: str) -> AsyncIterator[None]:
        """No part gets over half of the time, so one that hangs leaves some for the others."""
        self.progress(f"Part: {name}")
        limit = max(min(self.began_at + self._seconds - time.monotonic(), self._seconds / 2), 0)
        try:
            async with asyncio.timeout(limit):
                yield
        except TimeoutError:
            self.failures[name] = f"it was cut off after {limit:.0f} s. Raise --minutes."
        except Exception as error:
            self.failures[name] = str(error) if isinstance(error, AntiphonError) else repr(error)
        if name in self.failures:
            self.progress(f"The {name} part failed: {self.failures[name]}")


async def _download(host: Host) -> bool:
    """Whether real models can be had."""

    async def get(spec: ModelSpec) -> None:
        host.files(spec)

    try:
        for kind in _IN_PROCESS:
            await loading.obtain(kind, [], host, get)
    except Unavailable as error:
        host.report(f"{error} Using seeded weights.")
        return False
    return True


async def _run_alone(name: str, flags: Sequence[str], host: Host) -> Report:
    """In a process of its own, which takes its GPU memory and any CUDA fault with it."""
    flags = [*flags, "--json", f"--device={host.device}", f"--cache-dir={host.cache_dir}"]
    flags += [f"--models-dir={host.models_dir}"] if host.models_dir else []
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "antiphon", "bench", name, *flags, stdout=asyncio.subprocess.PIPE
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise Unavailable(f"it exited with status {process.returncode}, and said why above.")
    return Report.decode(output, f"bench {name}")


async def _run_served(suite: _Suite, parts: dict[str, list[str]], launcher: Launcher, seeded: bool) -> None:
    """On one server, since a start can take as long as a part."""
    flags = {name: _parse(speech if name == "speech" else conversation, each) for name, each in parts.items()}
    most = max(max(each.clients if name == "speech" else each.callers) for name, each in flags.items())
    llm = conversation.scripted_llm(_parse(conversation, []))
    async with contextlib.AsyncExitStack() as stack:
        async with suite.part("start"):
            assembly = rig.assemble(launcher, most, suite.progress, seeded=seeded, llm=llm)
            shared = await stack.enter_async_context(assembly)
        if "start" in suite.failures:
            suite.failures |= dict.fromkeys(parts, "the server did not start.")
            return
        suite.server = shared.settings
        for name, args in flags.items():
            async with suite.part(name):
                if name == "speech":
                    suite.reports[name] = await speech.measure(args, shared)
                else:
                    suite.reports[name], _ = await conversation.measure(args, shared)


def _parse(benchmark: ModuleType, flags: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    benchmark.add_arguments(parser)
    return parser.parse_args(flags)
