"""The benchmarks that need a server, and the commands that read saved reports."""

import argparse
import asyncio
import functools
import importlib
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path
from types import ModuleType

from antiphon.bench import suite as suite_bench
from antiphon.bench import testbed
from antiphon.bench.conversation import command, trace, workload
from antiphon.bench.reports import compare as comparing
from antiphon.bench.reports.report import Report, add_json_flag
from antiphon.bench.target import Target, stand_in_models
from antiphon.cli import console, devices, settings
from antiphon.cli.bench_server import SETTINGS, PrivateServer
from antiphon.cli.settings import MODEL_FLAGS, Settings
from antiphon.control.origins import origin_of, parse_url
from antiphon.errors import InvalidInput, Unavailable


def add_arguments(name: str, parser: argparse.ArgumentParser) -> None:
    match name:
        case "conversation" | "speech" | "interfaces":
            _benchmark(name).add_arguments(parser)
            testbed.add_arguments(parser)
            settings.add_flags(parser, SETTINGS)
        case "suite":
            suite_bench.add_arguments(parser)
            settings.add_flags(parser, MODEL_FLAGS)
        case "report":
            parser.add_argument("saved", type=Path, metavar="FILE", help="What a benchmark's --json printed.")
        case "compare":
            parser.add_argument("before", type=Path, help="What a benchmark's --json printed.")
            parser.add_argument("after", type=Path, help="The same, of another run.")
    add_json_flag(parser)
    parser.add_argument("--html", type=Path, metavar="FILE", help="Also write a page with plots.")


async def conversation(chosen: Settings, args: argparse.Namespace) -> None:
    command.check(args)
    _prepare_run(args)
    recorded, llm = workload.read_speech(args.audio or ()), command.scripted_llm(args)
    options = {"seeded": args.seeded, "processes": args.generators, "llm": llm, "llm_port": args.llm_port}
    async with testbed.assemble(
        _server(chosen, args), command.most_callers(args), console.progress, **options
    ) as bed:
        made, runs = await command.measure(args, bed, recorded)
    _deliver(made, args)
    if args.trace:
        args.trace.write_bytes(trace.encode(runs))


async def speech(chosen: Settings, args: argparse.Namespace) -> None:
    measure = _benchmark("speech").measure
    if args.peer:
        if args.url or args.seeded or args.stand_in:
            raise InvalidInput(
                "--peer needs real weights on this machine, so not --url, --seeded or a stand-in."
            )
        host = chosen.model_host(devices.claim(chosen.device).kind, console.progress)
        measure = functools.partial(_benchmark("tts.served").measure, host=host)
    await _time_requests(measure, _server(chosen, args), args)


async def interfaces(chosen: Settings, args: argparse.Namespace) -> None:
    await _time_requests(_benchmark("interfaces").measure, _server(chosen, args, grpc=True), args)


async def _time_requests(
    measure: Callable[[argparse.Namespace, testbed.Testbed], Awaitable[Report]],
    server: Target | PrivateServer,
    args: argparse.Namespace,
) -> None:
    _prepare_run(args)
    options = {"seeded": args.seeded, "processes": args.generators}
    async with testbed.assemble(server, max(args.clients), console.progress, **options) as bed:
        made = await measure(args, bed)
    _deliver(made, args)


async def suite(chosen: Settings, args: argparse.Namespace) -> None:
    _prepare_run(args)
    host = chosen.model_host(devices.claim(chosen.device).kind, console.progress)
    # The headline figures are of the default models and settings, whatever the environment says.
    plain = Settings.model_validate(chosen.model_dump(include=set(MODEL_FLAGS)) | {"device": host.device})
    made, failed = await suite_bench.measure(args, host, PrivateServer(plain))
    _deliver(made, args)
    if failed:
        raise Unavailable(f"These parts failed: {', '.join(failed)}.")


def report(_: Settings, args: argparse.Namespace) -> None:
    _check_outputs(args)
    _deliver(_read(args.saved), args)


def compare(_: Settings, args: argparse.Namespace) -> None:
    _check_outputs(args)
    _deliver(comparing.compare(_read(args.before), _read(args.after)), args)


def _benchmark(name: str) -> ModuleType:
    """Imported when it is asked for, since `interfaces` compiles the gRPC API."""
    return command if name == "conversation" else importlib.import_module(f"antiphon.bench.{name}")


def _server(chosen: Settings, args: argparse.Namespace, grpc: bool = False) -> Target | PrivateServer:
    if args.stand_in:
        stand_in_models(args.stt or (), args.tts or ())
    if not args.url:
        return PrivateServer(chosen, args.stand_in, grpc)
    for name in ("seeded", "stand_in", "limit", *SETTINGS):
        if getattr(args, name, None):
            raise InvalidInput(f"--{name.replace('_', '-')} sets up a private server; leave out --url.")
    if not chosen.api_key:
        raise InvalidInput("--url needs that server's key in ANTIPHON_API_KEY.")
    try:
        url, origin = parse_url(args.url), origin_of(getattr(args, "origin", None) or args.url)
    except ValueError as error:
        raise InvalidInput(f"--url and --origin {error}.") from None
    return Target(str(url).rstrip("/"), origin, chosen.api_key.get_secret_value())


def _prepare_run(args: argparse.Namespace) -> None:
    _check_outputs(args)
    # As Ctrl-C does, this stops the children and removes the private server's folder.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signal.raise_signal, signal.SIGINT)


def _check_outputs(args: argparse.Namespace) -> None:
    """Before the run, so that a mistake does not cost its results."""
    for path in (args.html, getattr(args, "trace", None), getattr(args, "save", None)):
        if path and (path.is_dir() or not path.parent.is_dir()):
            raise InvalidInput(f"Cannot write {path}: name a file in a folder that exists.")
    if args.html:
        importlib.import_module("antiphon.bench.reports.page")


def _read(path: Path) -> Report:
    return Report.decode(path.read_bytes(), str(path))


def _deliver(made: Report, args: argparse.Namespace) -> None:
    made.show(args.json)
    if args.html:
        args.html.write_text(importlib.import_module("antiphon.bench.reports.page").render(made), "utf-8")
