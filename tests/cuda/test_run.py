"""`./run cuda`, rehearsed on the CPU as on a bare host: no model files, and only its packages."""

import json
import os
import subprocess
import sys
import threading

import psutil
import pytest

from tests.cuda import bundle, jobs, packages, replay, run, steps
from tests.cuda.jobs import Job, Results
from tests.cuda.paths import ROOT

# The bundle brings these for the served parts of the suite, and nothing else may need them.
SERVER_ONLY = ("sqlalchemy", "alembic", "cryptography", "authlib", "mcp", "jsonschema-rs", "fastapi")


def bare_host(folder, without=SERVER_ONLY):
    packages.hide_all_but(packages.everything(), folder, without)
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "HF_HUB_OFFLINE": "1"}
    environment |= {"PYTHON": sys.executable, "PYTHONPATH": str(folder), "OMP_NUM_THREADS": "1"}

    def command(*words):
        return subprocess.run(
            list(map(str, words)), cwd=ROOT, env=environment, capture_output=True, text=True
        )

    return command


def test_the_rehearsal_really_hides_packages(tmp_path):
    script = "import sys, importlib.util as u; print(*filter(u.find_spec, sys.argv[1:]))"
    names = "av ctranslate2 sqlalchemy alembic psycopg cryptography authlib mcp jsonschema_rs grpc_tools"
    found = bare_host(tmp_path)(sys.executable, "-c", script, *names.split(), "fastapi", "jiwer", "soxr")
    assert found.stdout.split() == ["soxr"]


def test_the_checks_and_the_profile_run(tmp_path):
    replay.record(tmp_path / "bundle" / "part1" / "recordings", ["silero"])
    flags = ["--steps", "tests", "sanitizer", "recordings", "profile", "--profile", "piper", "variants"]
    flags += ["--minutes", 20]
    folders = ["--bundle", tmp_path / "bundle", "--out", out := tmp_path / "out"]
    done = bare_host(tmp_path)(ROOT / "run", "cuda", "--device", "cpu", *flags, *folders)
    assert done.returncode == 0, done.stderr + (out / "tests.log").read_text()[-4000:]
    assert (out / "summary.txt").read_text() == done.stderr
    assert "test_conv_kernel_equals_twin" in (out / "tests.log").read_text()
    assert "[silero-whole] relative error" in (out / "recordings.log").read_text()
    assert "piper.vocode, batch of 1" in (out / "profile.log").read_text()
    assert "lstm_triton.PROGRAMS" in (out / "profile.log").read_text()
    assert {path.name for path in out.iterdir()} <= set(run.OUTPUTS) and len(run.OUTPUTS) <= 8


def test_the_suites_in_process_parts_import_only_what_the_host_has(tmp_path):
    script = """
import importlib
from antiphon.bench.stt import clips
from antiphon.models import catalog
assert clips.bundled(1)
for name in ("cli.main", "cli.bench", "cli.offline", "bench.stt.command", "bench.tts.command"):
    importlib.import_module(f"antiphon.{name}")
for name in (*catalog.PREFERRED["tts"], catalog.PREFERRED["stt"][0], "moonshine"):
    importlib.import_module(f"antiphon.models.{catalog.find(None, name).module}")
"""
    done = bare_host(tmp_path)(sys.executable, "-c", script)
    assert done.returncode == 0, done.stderr


def test_the_server_imports_only_what_the_bundle_brings(tmp_path):
    done = bare_host(tmp_path, without=())(sys.executable, "-c", "import antiphon.api.server")
    assert done.returncode == 0, done.stderr


def test_every_familys_replay_imports_only_what_each_part_brings(tmp_path):
    packages.hide_all_but(packages.REPLAY, tmp_path)
    script = "; ".join(f"import tests.cuda.families.{family}" for family in replay.FAMILIES)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)


def test_without_a_gpu_the_run_says_so_and_stops(tmp_path):
    done = bare_host(tmp_path)("env", "CUDA_VISIBLE_DEVICES=", ROOT / "run", "cuda", "--out", tmp_path)
    assert done.returncode == 1 and "sees no GPU" in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_job_that_hangs_or_floods_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "GRACE_SECONDS", 0.5)
    results = Results(tmp_path)
    results.run(Job("step", "hangs", ["sh", "-c", "trap '' INT; sleep 600 & echo $!; wait"]), 3)
    results.run(Job("step", "floods", ["sh", "-c", "seq 10000; exit 1"]), 600, log_bytes=100)
    results.run(Job("step", "late", ["true"]), 0)
    results.run(Job("step", "passes", ["echo", "done"]), 600)
    outcomes = [line[:9].strip() for line in (tmp_path / "summary.txt").read_text().splitlines()]
    assert outcomes == ["CUT OFF", "FAILED", "NOT RUN", "ok"] and results.failed == 3
    log = (tmp_path / "step.log").read_text()
    assert len(log) < 200 and log.endswith("[passes] done\n")
    sleeper = int(log.split()[1])
    assert not psutil.pid_exists(sleeper) or psutil.Process(sleeper).status() == psutil.STATUS_ZOMBIE


def test_cancelling_stops_the_running_job_and_starts_no_more(tmp_path):
    results = Results(tmp_path)
    threading.Timer(0.2, results.cancel).start()
    for name in ("first", "second"):
        results.run(Job("step", name, ["sleep", "600"]), 600)
    assert results.failed == 2 and results.summary[1].startswith("NOT RUN")


@pytest.mark.slow
def test_the_whole_run_gives_every_figure_of_ours(tmp_path):
    replay.record(recordings := tmp_path / "bundle" / "part1" / "recordings")
    assert max(map(bundle.size, recordings.iterdir())) < 56 * bundle.MIB
    flags = ["--device", "cpu", "--minutes", 30, "--bundle", tmp_path / "bundle", "--out", tmp_path]
    done = bare_host(tmp_path, without=())(ROOT / "run", "cuda", *flags)
    assert done.returncode == 0, done.stderr
    rows = json.loads((tmp_path / "suite.json").read_text())["tables"]["headlines"]
    assert [row["measure"] for row in rows if row["figure"] is None and "peer" not in row["measure"]] == []


def test_only_a_cuda_test_is_skipped_for_a_missing_model_or_runtime(tmp_path):
    (tmp_path / "test_example.py").write_text("""
import pytest, torch
from tests import support
torch.cuda.is_available = lambda: True
@pytest.fixture
def files():
    support.host().file("example/model", "weights.bin")
@pytest.mark.cuda
def test_skipped_for_files(files): pass
@pytest.mark.cuda
def test_skipped_for_a_runtime(): import pocket_tts
@pytest.mark.cuda
def test_fails_for_another_package(): import fastapi
def test_fails_without_the_mark(): import pocket_tts
""")
    done = bare_host(tmp_path)(*steps.PYTEST, "-p", "tests.conftest", "-c", "pyproject.toml", tmp_path)
    assert "2 failed, 2 skipped" in done.stdout and "test_skipped" not in done.stdout, done.stdout
