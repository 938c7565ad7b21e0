"""One API worker as a process of its own, so that tests can race it, signal it and kill it."""

import contextlib
import json
import socket
import subprocess
import sys

import uvloop

from antiphon.api import server
from antiphon.control.settings import ApiSettings
from antiphon.control.tenancy import bootstrap
from antiphon.engine.ipc.link import connect
from tests.support import ROOT


@contextlib.contextmanager
def worker_process(engine_socket, **settings):
    """Yields the process and its URL at once: requests wait until it listens. It prints a line when ready."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        plan = json.dumps([str(engine_socket), fd, settings | {"port": port}], default=str)
        command = [sys.executable, "-m", __spec__.name, plan]
        process = subprocess.Popen(command, cwd=ROOT, pass_fds=[fd], stdout=subprocess.PIPE)
    with process:
        try:
            yield process, f"http://127.0.0.1:{port}"
        finally:
            process.kill()


async def _serve(engine_socket, fd, settings):
    async with connect([engine_socket]) as engine:
        await server.serve(settings, engine, socket.socket(fileno=fd), lambda: print("ready", flush=True))


if __name__ == "__main__":
    engine_socket, fd, chosen = json.loads(sys.argv[1])
    bootstrap.prepare(ApiSettings(**chosen))
    uvloop.run(_serve(engine_socket, fd, ApiSettings(**chosen)))
