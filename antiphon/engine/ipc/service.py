"""The engine's end of the gRPC link: one bidirectional call per API worker."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial

import grpc
import msgspec

from antiphon.engine.core import Connection, Engine
from antiphon.engine.ipc import messages as m
from antiphon.engine.ipc.outbox import Outbox

STATUS_SECONDS = 0.5


@contextlib.asynccontextmanager
async def listening(engine: Engine, socket: str) -> AsyncIterator[None]:
    """Serve on a Unix socket. It takes no credential, so its folder must be private."""
    service, method = m.METHOD.strip("/").split("/")
    handler = grpc.stream_stream_rpc_method_handler(
        partial(_link, engine), msgspec.msgpack.Decoder(list[m.Request]).decode, msgspec.msgpack.encode
    )
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(service, {method: handler})], options=m.CHANNEL_OPTIONS
    )
    server.add_insecure_port(f"unix:{socket}")
    await server.start()
    try:
        yield
    finally:
        await server.stop(None)


async def _link(
    engine: Engine, incoming: AsyncIterator[list[m.Request]], context: grpc.aio.ServicerContext
) -> None:
    outbox = Outbox[m.Event]()

    async def write() -> None:
        async for events in outbox:
            await context.write(events)

    async def report() -> None:
        while True:
            await asyncio.sleep(STATUS_SECONDS)
            outbox.put(engine.status())

    tasks = [asyncio.create_task(write()), asyncio.create_task(report())]
    try:
        with contextlib.closing(Connection(engine, outbox.put)) as connection:
            async for requests in incoming:
                for request in requests:
                    connection.handle(request)
                outbox.put(m.Read(0))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
