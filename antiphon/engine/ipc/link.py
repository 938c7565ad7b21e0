"""The worker's end of the link to each engine."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Sequence

from antiphon.engine.ipc import messages as m
from antiphon.engine.ipc.channel import Channel
from antiphon.engine.ipc.client import EngineClient, Link

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 0.1


@contextlib.asynccontextmanager
async def connect(sockets: Sequence[str]) -> AsyncIterator[EngineClient]:
    """A client that keeps a link to the engine behind each Unix socket. It is not `ready` at once."""
    links = [Link() for _ in sockets]
    tasks = [asyncio.create_task(_keep(link, path)) for link, path in zip(links, sockets, strict=True)]
    try:
        yield EngineClient(links)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _keep(link: Link, path: str) -> None:
    def opened(channel: Channel[m.Event]) -> Callable[[m.Event], None]:
        link.send = channel.send
        return link.receive

    loop = asyncio.get_running_loop()
    while True:
        try:
            with contextlib.suppress(OSError):  # the engine is not listening yet
                _, channel = await loop.create_unix_connection(lambda: Channel(m.Event, opened), path)
                with contextlib.closing(channel):
                    await channel.closed
                log.warning("Lost the link to an engine.")
        finally:
            link.lost()
        await asyncio.sleep(RECONNECT_SECONDS)
