import base64
import dataclasses
import json
import re

import pytest

from antiphon.bench.reports import headlines, page
from antiphon.bench.reports.compare import compare
from antiphon.bench.reports.report import Report
from antiphon.errors import InvalidInput


def report(*runs, system="Antiphon", **settings):
    rows = [{"system": system, "callers": callers, "ran_dry": 0, "p95_ms": p95} for callers, p95 in runs]
    samples = {system: [(0.0, 40.0), (1.0, None)]}
    return Report("conversation", {"device": "cpu"}, settings, {"first_audio": rows}, [], samples)


def test_a_comparison_matches_rows_by_what_they_measured():
    before = report((1, 40.0), (8, 100.0), (16, "missed"), weights="real")
    after = report((16, 300.0), (8, 75.0), (32, 900.0), weights="seeded")
    tables = compare(before, after).tables
    assert tables["differences"] == [{"setting": "weights", "before": "real", "after": "seeded"}]
    changes = {
        row["callers"]: (row["before"], row["after"], row["change_percent"]) for row in tables["first_audio"]
    }
    assert changes == {
        1: (40, None, None),
        8: (100, 75, -25),
        16: ("missed", 300, None),
        32: (None, 900, None),
    }


def test_different_benchmarks_are_not_compared():
    with pytest.raises(InvalidInput, match="bench conversation, and the other of tts"):
        compare(report(), Report("tts", {}, {}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_report_is_read_back_whole(encoding):
    saved = report((1, 40.0), (2, "missed"))
    assert Report.decode(json.dumps(dataclasses.asdict(saved)).encode(encoding), "a.json") == saved


@pytest.mark.parametrize("saved", [b"", b"[]", b'{"benchmark": 1}', b"\xff"])
def test_another_file_is_refused_by_name(saved):
    with pytest.raises(InvalidInput, match=r"a\.json is not"):
        Report.decode(saved, "a.json")


def test_the_page_holds_its_plots_and_keeps_text_as_text():
    html = page.render(report((1, 40.0), (2, "missed"), system="<b>$_$</b>", weights="seeded"))
    assert "<b>" not in html and "&lt;b&gt;$_$" in html and "weights were seeded" in html
    sources = re.findall(r'(?:src|href)="([^"]*)"', html)
    assert len(sources) == 3
    assert all(
        b"<svg" in base64.b64decode(each.removeprefix("data:image/svg+xml;base64,")) for each in sources
    )


def test_headlines_take_our_rows_and_leave_missing_parts_empty():
    speeds = [("kokoro", 90.0), ("Antiphon", 30.0), ("Antiphon", 50.0)]
    tts = Report("tts", {}, {}, {"throughput": [{"system": s, "x_real_time": x} for s, x in speeds]})
    rows = headlines.table({"tts": tts}, "cuda")
    assert [row["figure"] for row in rows[:2]] == [50, 90]
    assert all(row["figure"] is None for row in rows[2:])
    assert "target" in rows[0] and "target" not in headlines.table({}, "cpu")[0]
