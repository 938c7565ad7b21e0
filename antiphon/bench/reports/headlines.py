"""Picks the suite's headline figures out of its parts' reports."""

from collections.abc import Mapping
from typing import Any

from antiphon.bench.reports.report import Report


def table(parts: Mapping[str, Report], device: str) -> list[dict[str, Any]]:
    """A figure whose part failed or was left out is None. The targets are for one H100."""

    def rows(part: str, title: str, ours: bool = True) -> list[dict[str, Any]]:
        every = parts[part].tables.get(title, []) if part in parts else []
        return [row for row in every if (row.get("system", "Antiphon") == "Antiphon") == ours]

    def pick(part: str, title: str, column: str, index: int = -1, ours: bool = True) -> Any:
        return found[index][column] if (found := rows(part, title, ours)) else None

    def fastest(part: str, title: str = "throughput", ours: bool = True) -> Any:
        return max((row["x_real_time"] for row in rows(part, title, ours)), default=None)

    def live_streams(measure: str, part: str, target: str) -> list[tuple[str, Any, str]]:
        return [
            (measure, pick(part, "finals", "streams"), target),
            ("  their finals, p95 ms", pick(part, "finals", "final_p95_ms"), "at most 50"),
            ("  their partials on time, percent", pick(part, "partials", "on_time_percent"), "at least 99"),
            ("  their utterances refused", pick(part, "finals", "refused"), "0"),
        ]

    ready = next((rows(part, "start")[0]["ready_seconds"] for part in parts if rows(part, "start")), None)
    # A measure that is indented is about the one above it.
    figures = (
        ("Synthesis in process, x real time", fastest("tts"), "at least 3,800"),
        ("  its peer", fastest("tts", ours=False), None),
        ("Synthesis from text over HTTP, x real time", fastest("speech"), "at least 2,000"),
        ("Text to first audible sample, p50 ms", pick("tts", "first_sound", "audible_p50_ms"), None),
        ("  its peer", pick("tts", "first_sound", "audible_p50_ms", ours=False), None),
        ("Text to first audio, p50 ms", pick("tts", "first_sound", "ready_p50_ms"), "at most 14"),
        ("End of audio to final, one caller, p50 ms", pick("stt", "finals", "final_p50_ms", 0), "at most 10"),
        ("  its peer", pick("stt", "finals", "final_p50_ms", ours=False), None),
        *live_streams("Live transcription streams run", "stt", "1,500"),
        ("Transcription of files, x real time", fastest("stt", "files"), "at least 15,000"),
        *live_streams("Moonshine streams run", "moonshine", "4,800"),
        (
            "Stop to first audio, one caller, p50 ms",
            pick("one_caller", "first_audio", "p50_ms"),
            "at most 30",
        ),
        ("Conversations run", pick("many_callers", "first_audio", "callers"), "1,000"),
        ("  their first audio, p95 ms", pick("many_callers", "first_audio", "p95_ms"), "at most 150"),
        (
            "  their audio on time, percent",
            pick("many_callers", "first_audio", "on_time_percent"),
            "at least 99.9",
        ),
        ("Start to ready, seconds", ready, "at most 30"),
    )
    made, above = [], ""
    for measure, figure, target in figures:
        above = above if measure.startswith(" ") else measure
        name = f"{above.partition(',')[0]}: {measure.strip()}" if measure.startswith(" ") else measure
        made.append({"measure": name, "figure": figure} | ({"target": target} if device == "cuda" else {}))
    return made
