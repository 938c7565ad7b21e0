"""What commands tell the user besides their result. It goes to stderr, leaving stdout to the result."""

import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from pythonjsonlogger.json import JsonFormatter

from antiphon.call_context import CALL_ID

log = logging.getLogger("antiphon")

json_lines = False

_FIELD_NAMES = {"levelname": "level", "name": "logger"}


def progress(line: str) -> None:
    log.info(line)


def announce(line: str) -> None:
    """For a line that scripts wait for. It goes to stdout, unless all output is JSON logs."""
    if json_lines:
        progress(line)
    else:
        print(line, flush=True)


def show_secret(label: str, secret: str, path: Path) -> None:
    """Only a terminal gets the secret. Captured output is kept and shared, so it gets a file's path."""
    if sys.stdout.isatty() and not json_lines:
        return announce(f"{label}: {secret}")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            # A new file, since one that is already at `path` may be readable by others.
            private = Path(folder, path.name)
            private.touch(0o600)
            private.write_text(f"{secret}\n")
            private.replace(path)
    except OSError as error:
        return announce(f"{label}: cannot write {path}: {error.strerror}. `antiphon admin` makes another.")
    return announce(f"{label}: see {path}")


def fail(reason: str) -> NoReturn:
    if json_lines:
        log.critical(reason)
    sys.exit(1 if json_lines else f"antiphon: {reason}")


class _JsonLines(JsonFormatter):
    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        return log_data | {"session_id": call_id} if (call_id := CALL_ID.get()) else log_data


class _TextLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        call = f"[{call_id}] " if (call_id := CALL_ID.get()) else ""
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname} {call}{record.message}"


def formatter(json_logs: bool) -> logging.Formatter:
    """It adds the id of the call that is being served, so it must run in the task that logs."""
    fields = "%(levelname)s %(name)s %(process)s %(message)s"
    return _JsonLines(fields, rename_fields=_FIELD_NAMES, timestamp=True) if json_logs else _TextLines()


def set_up_process(json_logs: bool = False) -> None:
    global json_lines
    json_lines = json_logs
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(json_logs))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    # FastAPI cannot be imported while this names a propagator that is not installed. Only one is used.
    if propagators := os.environ.get("OTEL_PROPAGATORS"):
        os.environ["OTEL_PROPAGATORS"] = "tracecontext" if "tracecontext" in propagators.lower() else "none"
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if json_logs:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
