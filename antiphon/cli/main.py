"""The `antiphon` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import argparse
import importlib
import importlib.metadata
import inspect
import os
import sys
from pathlib import Path
from typing import TypeAlias

import uvloop

from antiphon.cli import console, settings
from antiphon.cli.settings import MODEL_FLAGS
from antiphon.errors import AntiphonError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

BENCHMARKS = {
    "tts": "Measure synthesis throughput and time to first audio, beside a peer.",
    "stt": "Measure live transcription lag and accuracy, beside a peer.",
}
# These start servers or read reports, and are in cli/bench.py.
SERVED_BENCHMARKS = {
    "conversation": "Measure what callers wait for on real sockets, and how many a server holds.",
    "speech": "Measure synthesis from text over HTTP.",
    "interfaces": "Measure each kind of request, with one word and with the largest input.",
    "suite": "Measure every headline figure.",
    "report": "Show a saved report, or make a page of it.",
    "compare": "Compare two saved reports.",
}


def main() -> None:
    console.set_up_process()
    args = _parser(sys.argv[1:]).parse_args()
    if sys.argv[1] in ("serve", "bench"):
        # Huge pages for torch make Kokoro 8% faster on a CPU, but can add a second to a short command.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    module, _, function = args.run.partition(":")
    try:
        chosen = settings.read(args)
        console.set_up_process(chosen.log_format == "json")
        outcome = getattr(importlib.import_module(f"antiphon.cli.{module}"), function)(chosen, args)
        if inspect.iscoroutine(outcome):
            uvloop.run(outcome)
    except (AntiphonError, OSError) as error:
        console.fail(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _parser(argv: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="antiphon",
        description="A self-hosted voice-agent server.",
        epilog="Every setting is also ANTIPHON_<NAME> in the environment and a key in the --config file.",
    )
    parser.add_argument("--version", action="version", version=importlib.metadata.version("antiphon"))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    settings.add_flags(_command(commands, "serve", "serve:serve", "Run the server."))

    limits = _command(
        commands, "limits", "settings:show_limits", "List the protocols' limits and their values."
    )
    settings.add_flags(limits, ("limits",))

    say = _command(commands, "say", "offline:say", "Speak a text into an audio file.")
    say.add_argument("text", metavar="TEXT", help="What to say, or - to read it from standard input.")
    say.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="Such as out.wav or out.mp3."
    )
    say.add_argument("--voice", help="One of those in `antiphon models list`. It selects its model.")
    say.add_argument("--language", default="", help="Such as es or en-GB. Alone, it selects a voice.")
    say.add_argument(
        "--pronounce",
        action="append",
        default=[],
        metavar="WORD=HOW",
        help="A respelling or /IPA/. Repeatable.",
    )
    say.add_argument("--word-times", type=Path, metavar="FILE", help="Write when each word is said, as JSON.")
    say.add_argument("--speed", type=float, help="From 0.75 to 1.5.")
    settings.add_flags(say, ("tts", *MODEL_FLAGS))

    transcribe = _command(
        commands, "transcribe", "offline:transcribe", "Print one line of text per audio file."
    )
    transcribe.add_argument("files", type=Path, nargs="+", metavar="FILE")
    transcribe.add_argument("--language", default="", help="Such as en. Default: the one that is spoken.")
    transcribe.add_argument("--json", action="store_true", help="Print each file's name, text and languages.")
    transcribe.add_argument("--keyterm", action="append", default=[], help="A name that may be said.")
    settings.add_flags(transcribe, ("stt", *MODEL_FLAGS))

    models = _group(commands, "models", "List, download and check models.")
    listing = _command(models, "list", "offline:list_models", "List every model.")
    settings.add_flags(listing, ("stt", "tts", "models_dir", "cache_dir"))
    for command in (
        _command(models, "pull", "offline:pull_models", "Download models."),
        _command(models, "check", "offline:check_models", "Load models and run the start-up check."),
    ):
        command.add_argument(
            "names", nargs="*", metavar="MODEL", help="Default: those that `serve` would load."
        )
        settings.add_flags(command, ("stt", "tts", *MODEL_FLAGS))

    admin = commands.add_parser("admin", help="Manage projects, keys and secrets.")
    if argv[:1] == ["admin"]:
        importlib.import_module("antiphon.cli.admin").add_commands(admin)

    benchmarks = _group(commands, "bench", "Measure speed.")
    for name, summary in BENCHMARKS.items():
        command = _command(benchmarks, name, "offline:bench", summary)
        command.set_defaults(benchmark=name)
        settings.add_flags(command, MODEL_FLAGS)
        if argv[:2] == ["bench", name]:
            importlib.import_module(f"antiphon.bench.{name}.command").add_arguments(command)
    for name, summary in SERVED_BENCHMARKS.items():
        command = _command(benchmarks, name, f"bench:{name}", summary)
        if argv[:2] == ["bench", name]:
            importlib.import_module("antiphon.cli.bench").add_arguments(name, command)
    return parser


def _command(commands: Commands, name: str, run: str, summary: str) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=summary, description=summary)
    command.set_defaults(run=run)
    return command


def _group(commands: Commands, name: str, summary: str) -> Commands:
    group = commands.add_parser(name, help=summary, description=summary)
    return group.add_subparsers(metavar="COMMAND", required=True)
