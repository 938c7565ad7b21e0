"""The served benchmarks, run as a user runs them. How fast anything was is never checked."""

import json
import os
import socket
import subprocess

import pytest

from antiphon.bench import interfaces, speech, suite
from antiphon.bench.conversation import command
from antiphon.bench.stt import command as stt
from antiphon.bench.tts import command as tts
from antiphon.models import checks
from tests import server, support

MODELS = (*server.SMALL_MODELS, "--device", "cpu")
ONE_TURN = ("--audio", checks.CLIP, "--seconds", 3.5, "--ramp", 0, "--timeout", 300)


def bench(*flags, key=server.API_KEY):
    return subprocess.run(
        [*server.COMMAND, "bench", *map(str, flags)],
        env={**os.environ, "ANTIPHON_API_KEY": key, "ANTIPHON_MODELS_DIR": str(support.MODELS_DIR)},
        capture_output=True,
        text=True,
        timeout=900,
    )


def measured(*flags):
    done = bench(*flags, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def replies(tmp_path):
    (path := tmp_path / "replies.txt").write_text("Okay.")
    return path


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A server that admits one hands-free call from an address, and the port at which it seeks its LLM."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ("--llm-base-url", f"http://127.0.0.1:{port}/v1", "--limit", "live_per_address=1")
    with server.serve(tmp_path_factory.mktemp("data"), *MODELS, *flags) as served:
        yield served.url, port


def test_a_private_server_is_timed_beside_each_baseline(tmp_path, replies):
    outputs = ("--trace", tmp_path / "trace.json", "--html", tmp_path / "report.html")
    flags = ("--replies", replies, "--llm-first-token-ms", 200, "--baselines", *outputs)
    made = measured("conversation", *MODELS, *ONE_TURN, *flags)

    rows = made["tables"]["first_audio"]
    assert [row["system"] for row in rows] == ["Antiphon", *command.BASELINES]
    assert {(row["turns"], row["failed"], row["refused"]) for row in rows} == {(1, 0, 0)}
    waits = {row["until"]: row["p50_ms"] for row in made["tables"]["waits"] if row["system"] == "Antiphon"}
    assert waits["server: final transcript"] + 190 < waits["server: first text"]
    assert waits["server: first audio sent"] < waits["first sound, gaps or not"]
    assert made["settings"]["weights"] == "real" and "max_load=0" in made["settings"]["raised_limits"]
    slices = {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    assert {"whisper/tiny", "piper.vocode", "speaks", "waits", "listens"} <= slices
    assert "usual-stack" in (tmp_path / "report.html").read_text()


def test_hands_free_callers_from_two_processes_count_a_refusal(running, replies):
    url, port = running
    flags = ("--url", url, "--llm-port", port, "--replies", replies, "--protocol", "frames")
    made = measured("conversation", *flags, *ONE_TURN, "--callers", 2, "--generators", 2)
    [row] = made["tables"]["first_audio"]
    assert row["refused"] == 1 and row["failed"] == 0 and row["p95_ms"] == "missed"
    assert "(live_per_address)" in made["tables"]["errors"][0]["error"]
    assert made["settings"]["stt"] == "whisper/tiny"


def test_phone_callers_are_timed_and_share_no_cap_on_their_address(running, replies):
    url, port = running
    flags = ("--url", url, "--llm-port", port, "--replies", replies, "--protocol", "twilio")
    tables = measured("conversation", *flags, *ONE_TURN, "--callers", 2)["tables"]
    [row], waits = tables["first_audio"], {row["until"]: row for row in tables["waits"]}
    assert (row["turns"], row["refused"], row["failed"]) == (2, 0, 0)
    assert "final transcript" not in waits and waits["call ready"]["count"] == 2


def test_realtime_callers_are_timed(running, replies):
    url, port = running
    flags = ("--url", url, "--llm-port", port, "--replies", replies, "--protocol", "realtime")
    tables = measured("conversation", *flags, *ONE_TURN, "--callers", 1)["tables"]
    [row], waits = tables["first_audio"], {row["until"]: row for row in tables["waits"]}
    assert (row["turns"], row["refused"], row["failed"]) == (1, 0, 0)
    assert waits["final transcript"]["count"] == 1


def test_speech_is_timed_over_http(running):
    [row] = measured("speech", "--url", running[0], "--clients", 2, "--seconds", 1)["tables"]["throughput"]
    assert row["requests"] >= 2 and row["failed"] == 0 and row["x_real_time"] > 0


@pytest.mark.slow
def test_speech_is_timed_in_turns_with_the_peer():
    made = measured("speech", *MODELS, "--peer", "--clients", 2, "--seconds", 1)
    ours, theirs = made["tables"]["beside_peer"]
    assert (ours["system"], theirs["system"]) == ("Antiphon", "ONNX Runtime") and ours["sentences"] >= 2
    assert ours["times_the_peer"] == pytest.approx(ours["x_real_time"] / theirs["x_real_time"], rel=0.01)


def test_a_peer_needs_a_real_model():
    refused = bench("speech", "--peer", "--stand-in")
    assert refused.returncode == 1 and "needs real weights" in refused.stderr


def test_a_wrong_key_is_named_before_any_load(running):
    done = bench("conversation", "--url", running[0], key="not-the-key")
    assert done.returncode == 1 and "answered 401" in done.stderr


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--audio", __file__), "test_commands.py"),
        (("--html", "no/such/folder/report.html"), "folder that exists"),
        (("--stand-in", "--tts", "piper"), "no stand-in for piper"),
        (("--protocol", "frames", "--baselines", "usual-stack"), "--protocol ticket"),
    ],
)
def test_bad_input_is_refused_before_a_server_starts(flags, reason):
    done = bench("conversation", *flags)
    assert done.returncode == 1 and reason in done.stderr and "Loading" not in done.stderr


def test_the_suite_goes_on_past_a_failing_part_and_says_so(tmp_path):
    flags = ("--only", "tts", "stt", "--minutes", 0.2, "--save", tmp_path / "so-far.json")
    done = bench("suite", "--seeded", *flags, "--json")
    notes = json.loads(done.stdout)["notes"]
    assert [note.partition(" after")[0] for note in notes] == [
        f"The {part} part failed: it was cut off" for part in ("tts", "stt")
    ]
    assert json.loads((tmp_path / "so-far.json").read_text())["notes"] == notes
    assert done.returncode == 1 and "These parts failed: tts, stt" in done.stderr


@pytest.mark.parametrize("device", suite.PARTS)
def test_every_part_has_flags_that_its_benchmark_takes(device):
    for name, flags in suite.PARTS[device].items():
        suite._parse(
            {"tts": tts, "stt": stt, "moonshine": stt, "speech": speech}.get(name, command), flags.split()
        )


@pytest.mark.slow
def test_the_whole_suite_gives_every_figure_of_ours():
    rows = measured("suite", "--seeded", "--minutes", 14)["tables"]["headlines"]
    assert [row["measure"] for row in rows if row["figure"] is None and "peer" not in row["measure"]] == []


def test_every_interface_answers_through_the_stand_in():
    made = measured("interfaces", "--stand-in", "--scale", 0.02, "--seconds", 0, "--clients", 2)
    rows = made["tables"]["requests"]
    assert [row["interface"] for row in rows[::2]] == [*interfaces.SPEAKERS, *interfaces.LISTENERS]
    assert {(row["requests"], row["failed"]) for row in rows} == {(2, 0)}
    assert made["settings"]["weights"] == "none" and "are estimates" in made["notes"][0]
