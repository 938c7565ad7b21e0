"""`antiphon bench compare`: two reports of one benchmark, figure by figure."""

from collections.abc import Iterator
from typing import Any

from antiphon.bench.reports.report import Report, label
from antiphon.errors import InvalidInput

# The columns that say what a row measured. The others are its figures.
_NAMING = (
    "system",
    "callers",
    "clients",
    "streams",
    "batch",
    "until",
    "stage",
    "process",
    "error",
    "measure",
)


def compare(before: Report, after: Report) -> Report:
    if before.benchmark != after.benchmark:
        raise InvalidInput(f"One report is of bench {before.benchmark}, and the other of {after.benchmark}.")
    facts = [each.environment | each.settings for each in (before, after)]
    differences = [
        {"setting": label(name), "before": facts[0].get(name), "after": facts[1].get(name)}
        for name in facts[0] | facts[1]
        if facts[0].get(name) != facts[1].get(name)
    ]
    tables = {"differences": differences} | {
        title: list(_changes(before.tables.get(title, []), after.tables.get(title, [])))
        for title in before.tables | after.tables
    }
    sides = {"before": before, "after": after}
    return Report(
        f"{after.benchmark}, compared",
        dict(_shared(before.environment, after.environment)),
        dict(_shared(before.settings, after.settings)),
        {title: rows for title, rows in tables.items() if rows},
        [f"{side.capitalize()}: {note}" for side, each in sides.items() for note in each.notes],
        {f"{name}, {side}": turns for side, each in sides.items() for name, turns in each.samples.items()},
    )


def _shared(before: dict[str, Any], after: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((name, value) for name, value in after.items() if before.get(name) == value)


def _changes(before: list[dict[str, Any]], after: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    old, new = _figures(before), _figures(after)
    for naming, figure in old | new:
        was, now = old.get((naming, figure)), new.get((naming, figure))
        if was or now:
            change = 100 * (now / was - 1) if was and _is_number(was) and _is_number(now) else None
            yield {
                **dict(naming),
                "figure": label(figure),
                "before": was,
                "after": now,
                "change_percent": change,
            }


def _figures(rows: list[dict[str, Any]]) -> dict[Any, Any]:
    return {
        (tuple((name, row[name]) for name in row if name in _NAMING), figure): value
        for row in rows
        for figure, value in row.items()
        if figure not in _NAMING
    }


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)
