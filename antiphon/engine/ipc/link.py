"""The worker's end of the gRPC link to each engine."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence

import grpc
import msgspec

from antiphon.engine.ipc import messages as m
from antiphon.engine.ipc.client import EngineClient, Link
from antiphon.engine.ipc.outbox import Outbox

log = logging.getLogger(__name__)

RECONNECT_MS = 100
# The most messages on their way to an engine. Further requests wait and travel together, because a small
# message costs a busy engine as much as a large one, and gRPC would buffer megabytes of them.
UNREAD_MESSAGES = 2
_OPTIONS = (
    *m.CHANNEL_OPTIONS,
    ("grpc.initial_reconnect_backoff_ms", RECONNECT_MS),
    ("grpc.max_reconnect_backoff_ms", RECONNECT_MS),
    ("grpc.enable_http_proxy", 0),
)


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


async def _paced(outbox: Outbox[m.Request], room: asyncio.Semaphore) -> AsyncIterator[list[m.Request]]:
    await room.acquire()
    async for requests in outbox:
        yield requests
        await room.acquire()


async def _keep(link: Link, path: str) -> None:
    async with grpc.aio.insecure_channel(f"unix:{path}", _OPTIONS) as channel:
        method = channel.stream_stream(
            m.METHOD, msgspec.msgpack.encode, msgspec.msgpack.Decoder(list[m.Event]).decode
        )
        while True:
            outbox, room = Outbox[m.Request](), asyncio.Semaphore(UNREAD_MESSAGES)
            link.send = outbox.put
            try:
                async for events in method(_paced(outbox, room), wait_for_ready=True):
                    for event in events:
                        if isinstance(event, m.Read):
                            room.release()
                        else:
                            link.receive(event)
            except grpc.aio.AioRpcError as error:
                log.warning("Lost the link to an engine: %s", error.code().name)
            finally:
                link.lost()
            await asyncio.sleep(RECONNECT_MS / 1000)
