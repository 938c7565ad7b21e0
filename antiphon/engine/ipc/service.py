"""The engine's end of the link to each API worker."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from antiphon.engine.core import Connection, Engine
from antiphon.engine.ipc import messages as m
from antiphon.engine.ipc.channel import Channel

STATUS_SECONDS = 0.5


@contextlib.asynccontextmanager
async def listening(engine: Engine, socket: str) -> AsyncIterator[None]:
    """Serve on a Unix socket. It takes no credential, so its folder must be private."""
    workers: dict[Channel[m.Request], Connection] = {}

    def opened(channel: Channel[m.Request]) -> Callable[[m.Request], None]:
        workers[channel] = Connection(engine, channel.send)
        channel.closed.add_done_callback(lambda _: workers.pop(channel).close())
        return workers[channel].handle

    async def report() -> None:
        while True:
            await asyncio.sleep(STATUS_SECONDS)
            status = engine.status()
            for channel in workers:
                channel.send(status)

    server = await asyncio.get_running_loop().create_unix_server(lambda: Channel(m.Request, opened), socket)
    reporting = asyncio.create_task(report())
    try:
        yield
    finally:
        server.close()
        reporting.cancel()
        for channel in workers:
            channel.close()
        await asyncio.gather(reporting, *(channel.closed for channel in workers), return_exceptions=True)
