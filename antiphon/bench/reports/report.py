"""A benchmark's results, with the hardware, versions and settings that they came from."""

import argparse
import dataclasses
import importlib.metadata
import json
import math
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import msgspec
import numpy as np
import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from antiphon.errors import InvalidInput
from antiphon.models.common import processor

MISSED = math.inf  # a wait that never ended, which ranks behind every other

# By run: the second in which each turn began, and its wait in ms, or None if it was missed.
Samples: TypeAlias = dict[str, list[tuple[float, float | None]]]


@dataclass
class Report:
    benchmark: str
    environment: dict[str, Any]
    settings: dict[str, Any]  # including real or seeded weights, and every limit raised for the run
    # Each table's rows have the same keys, which name their units. None is a figure not measured.
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    samples: Samples = field(default_factory=dict)

    @classmethod
    def decode(cls, saved: bytes, source: str) -> "Report":
        try:
            report = msgspec.convert(json.loads(saved), cls)
        except ValueError as error:
            raise InvalidInput(f"{source} is not what a benchmark's --json prints: {error}") from None
        report.tables = {title: rows for title, rows in report.tables.items() if rows}
        return report

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2)

    def text_columns(self, title: str) -> set[str]:
        cells = (item for row in self.tables[title] for item in row.items())
        return {name for name, value in cells if isinstance(value, str) and value != "missed"}

    def show(self, as_json: bool) -> None:
        if as_json:
            print(self.to_json())
            return
        console = Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 200)
        for facts in (self.environment, self.settings):
            console.print(", ".join(f"{label(name)}: {cell(value)}" for name, value in facts.items()))
        for title, rows in self.tables.items():
            table = Table(title=f"\n{label(title).capitalize()}", title_justify="left", box=box.SIMPLE_HEAD)
            texts = self.text_columns(title)
            for name in rows[0]:
                table.add_column(label(name), justify="left" if name in texts else "right", overflow="fold")
            for row in rows:
                table.add_row(*map(cell, row.values()))
            console.print(table)
        for note in self.notes:
            console.print(note)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print the report as JSON.")


@dataclass(frozen=True)
class StandIn:
    """What takes the GPU's place."""

    flat_ms: float | None = None  # for each launch; by default, an estimate from what the launch holds

    def __str__(self) -> str:
        return "estimated H100" if self.flat_ms is None else f"flat {self.flat_ms:g} ms"

    @property
    def note(self) -> str:
        if self.flat_ms is None:
            return (
                "These figures are estimates. No speech model ran: each launch on the GPU was a wait for "
                "as long as its kernels, FLOPs and bytes suggest on an H100. No GPU has confirmed them."
            )
        return (
            f"No speech model ran: each launch on the GPU was a wait of {self.flat_ms:g} ms. "
            "These figures show what the host adds and can feed, and say nothing of a GPU."
        )


def add_stand_in_flag(parser: argparse.ArgumentParser) -> None:
    def flat(text: str) -> StandIn:
        return StandIn(between(0, 1000)(text))

    add = partial(parser.add_mutually_exclusive_group().add_argument, dest="stand_in")
    add("--stand-in", action="store_const", const=StandIn(), help="Run no GPU, and wait as an H100 might.")
    add("--stand-in-ms", type=flat, metavar="MS", help="The same, with this wait for every launch.")


def positive(text: str) -> int:
    """An argparse type."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def between(least: float, most: float) -> Callable[[str], float]:
    """An argparse type."""

    def number(text: str) -> float:
        if not least <= float(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least:g} to {most:g}, not {text}")
        return float(text)

    return number


def environment(device: str, packages: Sequence[str] = ()) -> dict[str, Any]:
    """The hardware, and the versions of Antiphon, torch and those of `packages` that are installed."""
    facts = {"device": device, **processor.describe(), "cores": psutil.cpu_count(logical=False)}
    if device == "cuda":
        import torch

        facts |= {"gpu": torch.cuda.get_device_name(), "cuda": torch.version.cuda}
    facts["python"] = platform.python_version()
    for package in ("antiphon", "torch", *(["triton"] if device == "cuda" else []), *packages):
        for installed in importlib.metadata.distributions(name=package):
            facts.setdefault(package, installed.version)
    return facts


def milliseconds(seconds: Sequence[float], percent: float) -> float | None:
    """A percentile of times."""
    return 1000 * float(np.percentile(seconds, percent)) if len(seconds) else None


def wait_percentiles(seconds: Sequence[float]) -> dict[str, float | str | None]:
    """By nearest rank, so that each is a wait that someone had, or "missed"."""
    ranked, figures = sorted(seconds), dict[str, float | str | None]()
    for percent in (50, 95, 99):
        wait = 1000 * ranked[math.ceil(percent * len(ranked) / 100) - 1] if ranked else None
        figures[f"p{percent}_ms"] = "missed" if wait == MISSED else wait
    return figures


def label(name: str) -> str:
    return name.replace("_", " ")


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
    return "-" if value is None else str(value)
