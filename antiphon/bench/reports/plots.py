"""The plots that a report's figures allow, as SVG."""

import functools
import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from antiphon.bench.reports.report import Report, Samples, cell

Rows: TypeAlias = list[dict[str, Any]]

_STYLE: Any = {
    **{"font.size": 9, "text.parse_math": False, "legend.frameon": False, "legend.fontsize": 8},
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True},
    **{"axes.grid": True, "grid.color": "#e5e7eb", "axes.edgecolor": "#9ca3af"},
}
_MOST_DOTS = 1000  # of one run, which bounds the page's size


def draw(report: Report) -> dict[str, bytes]:
    """By caption."""
    drawn = {}
    with matplotlib.rc_context(_STYLE):
        for caption, plot in _choose(report):
            figure, svg = Figure((6, 3.8), layout="constrained"), io.BytesIO()
            plot(axes := figure.subplots())
            if axes.get_legend_handles_labels()[0]:
                figure.legend(loc="outside lower center", ncols=3)
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
            drawn[caption] = svg.getvalue()
    return drawn


def _choose(report: Report) -> Iterator[tuple[str, Callable[[Axes], None]]]:
    samples = {name: turns for name, turns in report.samples.items() if turns}
    if any(wait is not None for turns in samples.values() for _, wait in turns):
        yield (
            "Turns heard within a time. A line that stops short of 100% has missed turns.",
            functools.partial(_shares, samples),
        )
        yield (
            "First audio of each turn. Crosses along the top are missed turns.",
            functools.partial(_timeline, samples),
        )
    for title, rows in report.tables.items():
        columns = rows[0].keys()
        if (
            columns >= {"system", "callers", "ran_dry", "p95_ms"}
            and len({row["callers"] for row in rows}) > 1
        ):
            yield "First audio by load, at p95. A cross is a missed p95.", functools.partial(_by_load, rows)
        if columns >= {"system", "callers", "until", "p50_ms"}:
            yield "Where the median wait goes, from the end of speech.", functools.partial(_breakdown, rows)
        for figure, unit in (("x_real_time", "x real time"), ("final_p95_ms", "ms to the final, at p95")):
            if figure in columns:
                yield f"{title.replace('_', ' ').capitalize()}.", functools.partial(_bars, rows, figure, unit)


def _log_scale(axis: Any, label: str) -> None:
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(NullFormatter())
    axis.set_label_text(label)
    low, high = axis.get_view_interval()
    axis.set_view_interval(low / 1.6, high * 1.6)  # so that a narrow range still holds a tick


def _shares(samples: Samples, axes: Axes) -> None:
    for name, turns in samples.items():
        waits = sorted(max(wait, 1) for _, wait in turns if wait is not None)
        shares = 100 * np.arange(len(waits) + 1) / len(turns)
        axes.step(waits[:1] + waits, shares if waits else [], where="post", label=name)
    _log_scale(axes.xaxis, "ms from the end of speech to first audio")
    axes.set(ylim=(0, 102), ylabel="% of turns")


def _timeline(samples: Samples, axes: Axes) -> None:
    for name, turns in samples.items():
        shown = turns[:: -(-len(turns) // _MOST_DOTS)]
        heard = np.array([(at, max(wait, 1)) for at, wait in shown if wait is not None]).reshape(-1, 2)
        [dots] = axes.plot(*heard.T, "o", markersize=2 if len(shown) > 100 else 4, alpha=0.8, label=name)
        _mark_missed(axes, [at for at, wait in shown if wait is None], dots.get_color())
    _log_scale(axes.yaxis, "ms to first audio")
    axes.set(xlabel="second of the run in which the turn began", xlim=(-1, axes.get_xlim()[1] + 1))


def _by_load(rows: Rows, axes: Axes) -> None:
    for system in dict.fromkeys(row["system"] for row in rows):
        runs = sorted((row for row in rows if row["system"] == system), key=lambda row: row["callers"])
        waits = [row["p95_ms"] if isinstance(row["p95_ms"], float) else np.nan for row in runs]
        [line] = axes.plot([row["callers"] for row in runs], waits, "o-", label=system)
        _mark_missed(axes, [row["callers"] for row in runs if row["p95_ms"] == "missed"], line.get_color())
    axes.set(xlabel="callers", ylabel="ms to first audio", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _mark_missed(axes: Axes, places: list[float], colour: Any) -> None:
    axes.plot(places, [0.98] * len(places), "x", color=colour, transform=axes.get_xaxis_transform())


def _breakdown(rows: Rows, axes: Axes) -> None:
    medians: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if isinstance(row["p50_ms"], float):
            medians[f"{row['system']}, {row['callers']}"][row["until"]] = row["p50_ms"]
    steps = {
        "to the final transcript": "final transcript",
        "to the first text": "server: first text",
        "to the first audio sent": "server: first audio sent",
        "to the first sound": "first sound, gaps or not",
    }
    # Only the server's own steps are known to come in this order, so each is capped by the whole.
    whole = np.array([each.get(steps["to the first sound"], 0) for each in medians.values()])
    reached = np.zeros(len(medians))
    for name, until in steps.items():
        ends = np.clip([each.get(until, 0) for each in medians.values()], reached, whole)
        axes.barh(list(medians), ends - reached, 0.6, left=reached, label=name)
        reached = ends
    axes.invert_yaxis()
    axes.set_xlabel("ms")


def _bars(rows: Rows, figure: str, unit: str, axes: Axes) -> None:
    names = [", ".join(f"{k} {v}".removeprefix("system ") for k, v in list(row.items())[:2]) for row in rows]
    values = [row[figure] for row in rows]
    axes.bar_label(
        axes.barh(names, [value or 0 for value in values], 0.6), list(map(cell, values)), padding=3
    )
    axes.invert_yaxis()
    axes.set_xlabel(unit)
