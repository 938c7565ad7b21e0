"""Runs as a trace in Chrome's JSON format, which Perfetto opens: a track for each lane and each caller."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from antiphon.bench.conversation.runs import Run
from antiphon.bench.conversation.turns import Turn
from antiphon.engine.ipc.messages import BatchRecord


class _Slice(NamedTuple):
    start: float
    end: float
    name: str
    details: dict[str, Any]


def encode(runs: Sequence[Run]) -> bytes:
    events: list[dict[str, Any]] = []
    ids, origin = itertools.count(1), runs[0].plan.joins_from
    for run in runs:
        for group, tracks in _groups(run).items():
            pid, title = next(ids), f"{run.system}, {run.callers} at once: {group}"
            events.append({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": title}})
            for track, slices in tracks.items():
                place = {"pid": pid, "tid": next(ids)}
                events.append({"ph": "M", **place, "name": "thread_name", "args": {"name": track}})
                events += (place | event for event in _in_turn(slices, origin))
    return msgspec.json.encode({"traceEvents": events, "displayTimeUnit": "ms"})


def _groups(run: Run) -> dict[str, dict[str, list[_Slice]]]:
    groups: defaultdict[str, dict[str, list[_Slice]]] = defaultdict(lambda: defaultdict(list))
    for engine, batches in run.batches.items():
        for batch in batches.values():
            groups[f"engine {engine}"][f"{batch.lane} lane"].append(_batch(batch))
    for turn in sorted(run.turns, key=lambda turn: turn.caller):
        groups["callers"][f"caller {turn.caller}"] += _phases(turn)
    return groups


def _batch(batch: BatchRecord) -> _Slice:
    details = {
        "rows": batch.rows,
        "size": batch.size,
        "missed": batch.missed,
        "waited_ms": 1000 * batch.waited,
    }
    slack = {} if batch.slack is None else {"slack_ms": 1000 * batch.slack}
    return _Slice(batch.start, batch.start + batch.seconds, batch.stage, details | slack)


def _phases(turn: Turn) -> Iterator[_Slice]:
    if turn.spoke_until < math.inf:
        yield _Slice(turn.began_at, turn.spoke_until, "speaks", {})
    if turn.error:
        moment = turn.began_at if turn.spoke_until == math.inf else turn.spoke_until
        yield _Slice(moment, moment, "fails", {"error": turn.error})
    elif audible_at := turn.playback.audible_at:
        yield _Slice(turn.spoke_until, audible_at, "waits", turn.server_ms)
        yield _Slice(
            audible_at, turn.playback.until, "listens", {"late_ms": 1000 * turn.playback.late_seconds}
        )


def _in_turn(slices: list[_Slice], origin: float) -> Iterator[dict[str, Any]]:
    """Perfetto drops a slice that overlaps another, so each ends where the next begins, at the latest."""
    slices.sort(key=lambda each: each.start)
    for each, following in zip(slices, [*(each.start for each in slices[1:]), math.inf], strict=True):
        start, end = (round(1e6 * (moment - origin)) for moment in (each.start, min(each.end, following)))
        yield {"ph": "X", "name": each.name, "ts": start, "dur": max(end - start, 0), "args": each.details}
