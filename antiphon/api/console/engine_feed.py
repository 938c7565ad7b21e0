"""The engine page's feed. It is a socket, so that watching does not use up an address's HTTP requests."""

import asyncio
import contextlib
import time
from typing import Any

from fastapi import APIRouter, WebSocket
from msgspec import structs

from antiphon.api.console.viewers import super_admin
from antiphon.api.protocols.websocket import GONE, close_code, close_socket, send_json
from antiphon.api.state import services_of
from antiphon.engine.ipc.messages import BatchRecord, Status
from antiphon.errors import AntiphonError, Unavailable

REPORT_SECONDS = 1
SHOWN_SECONDS = 60

router = APIRouter()


@router.websocket("/engine")
async def watch(socket: WebSocket) -> None:
    await socket.accept()
    try:
        await _report(socket)
    except AntiphonError as error:
        await close_socket(socket, None, close_code(error), str(error))
    except GONE:
        pass


async def _report(socket: WebSocket) -> None:
    """After the first, the page asks for each report, so a hidden or paused one costs nothing."""
    services = services_of(socket)
    while True:
        await super_admin(socket)
        statuses = []
        with contextlib.suppress(Unavailable):  # one is restarting
            statuses = await services.engine.inspect(batches=True)
        now = time.monotonic()  # the engines are on this host
        engines = [_describe(status, now) for status in statuses]
        report = {"now": now, "engines": engines, "expected": len(services.engine.links)}
        await send_json(socket, report | {"columns": BatchRecord.__struct_fields__})  # a batch is an array
        await asyncio.sleep(REPORT_SECONDS)
        if (await socket.receive())["type"] != "websocket.receive":
            return


def _describe(status: Status, now: float) -> dict[str, Any]:
    recent = [batch for batch in status.batches if batch.start > now - SHOWN_SECONDS]
    return structs.asdict(status) | {"batches": recent}
