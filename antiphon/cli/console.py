"""What commands tell the user besides their result. It goes to stderr, leaving stdout to the result."""

import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from pythonjsonlogger.json import JsonFormatter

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


def set_up_process(json_logs: bool = False) -> None:
    global json_lines
    json_lines = json_logs
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter(
            "%(levelname)s %(name)s %(process)s %(message)s", rename_fields=_FIELD_NAMES, timestamp=True
        )
        if json_logs
        else logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if json_logs:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
