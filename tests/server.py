"""The real `antiphon serve`, as a subprocess."""

import contextlib
import os
import re
import subprocess
import sys
import threading
from dataclasses import dataclass, field

import httpx
import psutil

from antiphon.engine.ipc import link
from tests import support
from tests.api.protocols.ticket.client import Client

API_KEY = "a-key-that-only-the-tests-use-0123456789"
SMALL_MODELS = ("--stt", "whisper/tiny", "--tts", "piper/ljspeech-medium")
COMMAND = (sys.executable, "-m", "antiphon")


@dataclass
class Server:
    process: subprocess.Popen
    lines: list[str] = field(default_factory=list)  # of stdout and stderr so far
    url: str = ""

    @property
    def output(self):
        return "".join(self.lines)

    def client(self):
        """An async HTTP client with the default project's key."""
        return httpx.AsyncClient(
            base_url=self.url, headers={"Authorization": f"Bearer {API_KEY}"}, timeout=120
        )

    def engines(self):
        """The children that have torch loaded."""
        children = psutil.Process(self.process.pid).children()
        return [each for each in children if any("libtorch" in area.path for area in each.memory_maps())]

    def workers(self):
        """The children that hold the listening socket."""
        port, children = httpx.URL(self.url).port, psutil.Process(self.process.pid).children()
        return [each for each in children if any(c.laddr.port == port for c in each.net_connections("tcp"))]

    def worker_of(self, client):
        """The worker at the other end of this client's socket."""
        address = client.socket.local_address
        (worker,) = (w for w in self.workers() if any(c.raddr == address for c in w.net_connections("tcp")))
        return worker

    def engine_sockets(self):
        return sorted({c.laddr for each in self.engines() for c in each.net_connections("unix") if c.laddr})

    async def stage_totals(self):
        """What the first engine's stages have run so far, by stage name."""
        async with link.connect(self.engine_sockets()[:1]) as engine:
            await support.until(lambda: engine.ready)
            return (await engine.inspect())[0].stages

    async def dial(self, **config):
        """A client of /v1/conversation that is ready for its first turn."""
        body = {"subject": "caller", "origin": self.url, "config": {"instructions": "Be brief.", **config}}
        async with self.client() as http:
            ticket = (await http.post("/v1/sessions", json=body)).raise_for_status().json()
        client = await Client.join(ticket, self.url)
        await client.next("ready")
        return client


@contextlib.contextmanager
def serve(data_dir, *flags, env=None):
    """Yields once it is ready. Later flags win, so a test can name its own --models-dir."""
    process = subprocess.Popen(
        [
            *COMMAND,
            "serve",
            "--port",
            "0",
            "--data-dir",
            data_dir,
            "--models-dir",
            support.MODELS_DIR,
            *flags,
        ],
        env={**os.environ, "ANTIPHON_API_KEY": API_KEY, "ANTIPHON_HTTP_RATE_LIMIT": "0", **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    server, settled = Server(process), threading.Event()

    def read():
        for line in process.stdout:
            server.lines.append(line)
            if found := re.search(r'is ready at ([^\s"]+)', line):
                server.url = found[1]
            if "Talk to it" in line:  # the last line of a start
                settled.set()
        settled.set()

    threading.Thread(target=read, daemon=True).start()
    try:
        settled.wait(600)
        assert server.url, server.output
        yield server
    finally:
        process.kill()
        process.wait()
