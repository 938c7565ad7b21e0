"""Every CUDA check, the headline figures and a profile, in limited time. Other flags go to `bench suite`."""

# This starts before the bundle's wheels are unpacked, so it imports only the standard library.
import argparse
import json
import os
import signal
import sys
import tempfile
import time
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.cuda import steps
from tests.cuda.jobs import LOG_BYTES, Results
from tests.cuda.paths import BUNDLE, ROOT

CHECKS = {"tests": steps.tests, "recordings": steps.recordings, "sanitizer": steps.sanitizer}
STEPS = (*CHECKS, "suite", "profile")
OUTPUTS = ("summary.txt", "suite.json", "host.log", *(f"{step}.log" for step in STEPS))
NO_JOBS = {
    "sanitizer": "it needs a GPU and compute-sanitizer",
    "recordings": "there are none; ./run cuda-bundle makes them",
}


def parse(argv):
    parser = argparse.ArgumentParser(prog="./run cuda", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--out", type=Path, default=ROOT / "build" / "cuda-results", help="Default: build/cuda-results.")
    add("--steps", nargs="+", choices=STEPS, default=STEPS, help="Default: all.")
    add("--minutes", type=float, default=9.5, help="For the whole run. Default: 9.5.")
    add("--profile", nargs="+", default=steps.PROFILED, metavar="MODEL", help="The models to profile.")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu rehearses the run.")
    add("--bundle", type=Path, default=BUNDLE, help="The folder of parts. Default: build/cuda-bundle.")
    args, args.suite_flags = parser.parse_known_args(argv)
    args.out, args.bundle = args.out.resolve(), args.bundle.resolve()
    return args


def unpack(bundle, site):
    """Make the checkout, and the bundle's wheels for this Python, importable by the jobs."""
    wheels = sorted(bundle.glob("*/wheels-{}.{}/*.whl".format(*sys.version_info)))
    for path in wheels:
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(site)
    # Antiphon reads its version from an installed package's metadata.
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    (site / "antiphon.dist-info").mkdir()
    (site / "antiphon.dist-info" / "METADATA").write_text(f"Name: antiphon\nVersion: {version}\n")
    paths = [str(ROOT), str(site), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ.update(PYTHONPATH=os.pathsep.join(paths), PYTHONUNBUFFERED="1", PYTHONUTF8="1")
    if wheels:  # a bundle is for a host with no network, where each download would wait and retry
        os.environ.setdefault("HF_HUB_OFFLINE", "1")


def run_checks(args, results, seconds):
    """Side by side, since they spend most of their time compiling and on the CPU."""
    end, waiting = time.monotonic() + seconds, []
    for step in (step for step in CHECKS if step in args.steps):
        if not (jobs := CHECKS[step](args)):
            results.say(f"skipped          {step}: {NO_JOBS[step]}")
        waiting += [(job, LOG_BYTES // len(jobs)) for job in jobs]
    if "tests" in args.steps:
        for path, package in steps.lacking().items():
            results.say(f"skipped          {path}: it needs {package}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda each: results.run(each[0], end - time.monotonic(), each[1]), waiting))


def run_suite(args, results, seconds):
    results.run(steps.suite(args, seconds), seconds)
    if (saved := args.out / "suite.json").exists():
        for row in json.loads(saved.read_bytes())["tables"]["headlines"]:
            figure = f"{row['figure']:,.1f}" if isinstance(row["figure"], float) else row["figure"]
            target = f" (target: {row['target']})" if row.get("target") else ""
            results.say(f"    {row['measure']}: {'not measured' if figure is None else figure}{target}")


def run_profile(args, results, seconds):
    """One model at a time. None gets over half of the time, so one that hangs leaves some for the rest."""
    end, jobs = time.monotonic() + seconds, steps.profile(args)
    for job in jobs:
        results.run(job, min(end - time.monotonic(), seconds / min(len(jobs), 2)), LOG_BYTES // len(jobs))


def main(argv):
    args = parse(argv)
    end = time.monotonic() + 60 * args.minutes
    args.out.mkdir(parents=True, exist_ok=True)
    for name in OUTPUTS:
        (args.out / name).unlink(missing_ok=True)
    results = Results(args.out)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, results.cancel)
    # Each phase has its steps and its share of the time. What it leaves goes to the later ones.
    phases = [(run_checks, CHECKS, 27), (run_suite, ["suite"], 58), (run_profile, ["profile"], 15)]
    phases = [(run, share) for run, names, share in phases if set(names) & set(args.steps)]
    with tempfile.TemporaryDirectory(prefix="antiphon-") as site:
        unpack(args.bundle, Path(site))
        results.run(steps.host(args), end - time.monotonic())
        if results.failed:
            return 1
        for index, (run, share) in enumerate(phases):
            run(args, results, (end - time.monotonic()) * share / sum(each for _, each in phases[index:]))
    results.say(f"Jobs that did not pass: {results.failed}. The results are in {args.out}.")
    if "suite" in args.steps:  # whose tables have pushed the first lines out of sight
        print("\nSummary", *results.summary, sep="\n", file=sys.stderr)
    return int(results.failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
