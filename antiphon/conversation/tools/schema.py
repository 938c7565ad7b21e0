"""JSON Schema for tool arguments.

Schemas come from tenants, pages and MCP servers, and a few patterns or references can make one take
hours to apply. Nothing can stop that inside a process, so child processes do the work.
"""

import asyncio
import contextlib
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from antiphon.errors import InvalidInput

MAX_PROBLEM_CHARACTERS = 300
# By path, so that it starts without importing this package. It exits when its input closes.
_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("schema_checker.py")))
_threads = ThreadPoolExecutor(2, "schema")
_local = threading.local()  # each thread has its own child


def _ask(schema: dict[str, Any], instances: list[Any]) -> str | None:
    child = getattr(_local, "child", None)
    if child is None or child.poll() is not None:
        pipe = subprocess.PIPE
        # Its tracebacks could quote tool data, and Ctrl-C is for the server.
        child = _local.child = subprocess.Popen(
            _COMMAND, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, start_new_session=True
        )
    assert child.stdin and child.stdout
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps([schema, instances]), file=child.stdin, flush=True)
    if answer := child.stdout.readline():
        problem = json.loads(answer)
        return problem and problem[:MAX_PROBLEM_CHARACTERS]
    child.communicate()
    return "the schema is too costly to apply"


def check_schema(schema: dict[str, Any]) -> None:
    """Raise InvalidInput unless `schema` is a JSON Schema that refers to nothing outside itself. Blocks."""
    if problem := _threads.submit(_ask, schema, []).result():
        raise InvalidInput(f"not a usable JSON Schema: {problem}")


async def find_problem(schema: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    """Why `arguments` do not fit `schema`, if they do not."""
    return await asyncio.get_running_loop().run_in_executor(_threads, _ask, schema, [arguments])
