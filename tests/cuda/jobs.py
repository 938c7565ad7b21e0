"""Runs commands under time limits, and saves each line and each outcome as it comes."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field

from tests.cuda.paths import ROOT

GRACE_SECONDS = 4  # between Ctrl-C, on which pytest prints the failures so far, and the kill
LOG_BYTES = 15 * 2**20  # of one step's log, shared equally by its jobs


@dataclass(frozen=True)
class Job:
    step: str  # whose log it writes to
    name: str
    command: list
    environment: dict = field(default_factory=dict)
    prints_result: bool = False  # its standard output goes to ours, and not to the log


class Results:
    """A folder with summary.txt, which has a line for each job, and a log for each step."""

    def __init__(self, folder):
        self.folder, self.failed, self.summary = folder, 0, []
        self._lock, self._cancelled = threading.Lock(), threading.Event()

    def cancel(self, *_):
        """Stop the running jobs and start no more. Ctrl-C does not reach them by itself."""
        self._cancelled.set()

    def say(self, line):
        self.summary.append(line)
        self._append("summary.txt", f"{line}\n")
        print(line, file=sys.stderr, flush=True)

    def run(self, job, seconds, log_bytes=LOG_BYTES):
        began, last_lines = time.monotonic(), [""]
        if seconds <= GRACE_SECONDS or self._cancelled.is_set():
            return self._finish(job, "NOT RUN", began, "no time was left")
        # A process group of its own lets us stop what it starts, too.
        process = subprocess.Popen(
            list(map(str, job.command)),
            cwd=ROOT,
            env=os.environ | job.environment,
            stdin=subprocess.DEVNULL,
            stdout=None if job.prints_result else subprocess.PIPE,
            stderr=subprocess.PIPE if job.prints_result else subprocess.STDOUT,
            errors="replace",
            process_group=0,
        )
        output = process.stdout or process.stderr
        reader = threading.Thread(target=self._log, args=(job, output, log_bytes, last_lines), daemon=True)
        reader.start()
        while process.poll() is None and time.monotonic() < began + seconds - GRACE_SECONDS:
            if self._cancelled.wait(0.1):
                break
        outcome = {None: "CUT OFF", 0: "ok"}.get(process.poll(), "FAILED")
        _stop(process)
        reader.join(1)
        return self._finish(job, outcome, began, last_lines[0])

    def _finish(self, job, outcome, began, detail):
        with self._lock:
            self.failed += outcome != "ok"
        self.say(f"{outcome:9} {time.monotonic() - began:3.0f} s  {job.step} {job.name}: {detail[:160]}")

    def _log(self, job, output, room, last_lines):
        with output:
            for line in output:
                last_lines[0] = line.strip("= \n") or last_lines[0]
                line = f"[{job.name}] {line.rstrip()}\n"
                if (room := room - len(line.encode())) >= 0:
                    self._append(f"{job.step}.log", line)

    def _append(self, name, text):
        with self._lock, (self.folder / name).open("a", encoding="utf-8") as file:
            file.write(text)


def _stop(process):
    with contextlib.suppress(ProcessLookupError):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    # A process that is stuck in the GPU's driver outlives a kill.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(1)
