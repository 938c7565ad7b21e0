"""An API worker's process."""

import asyncio
import socket

from antiphon.cli.children import Parent
from antiphon.cli.settings import Settings


async def run(parent: Parent, settings: Settings, listener: socket.socket, engine_sockets: list[str]) -> None:
    from antiphon.api import server
    from antiphon.engine import interpreter
    from antiphon.engine.ipc import link

    async def beat() -> None:
        while True:
            parent.beat()
            await asyncio.sleep(1)

    def ready() -> None:
        interpreter.tune()
        parent.ready()

    beating = asyncio.create_task(beat())
    async with link.connect(engine_sockets) as engine:
        await server.serve(settings, engine, listener, ready)
    beating.cancel()
