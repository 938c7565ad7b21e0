"""A socket's way out: a bounded queue of JSON messages, and one decision to close."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Coroutine
from typing import Any, TypeVar

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from antiphon.control.errors import TooLarge, log_unexpected
from antiphon.errors import AntiphonError, Overloaded, Unavailable

Result = TypeVar("Result")

NORMAL, GOING_AWAY, REFUSED, TOO_LARGE, UNAVAILABLE, TOO_SLOW = (1000, 1001, 1008, 1009, 1011, 1013)
FAREWELL_SECONDS = 10  # for a client to take what is still queued
REASON_BYTES = 123  # what a close frame can hold

_encode = msgspec.json.Encoder().encode


def closing_for(error: Exception) -> tuple[int, str]:
    """The close code, and a reason that is fit to show."""
    if isinstance(error, TooLarge):
        return TOO_LARGE, str(error)
    if isinstance(error, Unavailable | Overloaded):
        return UNAVAILABLE, str(error)
    if isinstance(error, AntiphonError):
        return REFUSED, str(error)
    log_unexpected(error)
    return UNAVAILABLE, "The call failed inside the server."


class Channel:
    def __init__(self, socket: WebSocket, max_queued_bytes: int) -> None:
        self.closing: asyncio.Future[tuple[int, str]] = asyncio.get_running_loop().create_future()
        self._socket = socket
        self._room = max_queued_bytes
        self._queue: deque[bytes] = deque()
        self._filled = asyncio.Event()
        self._writer = asyncio.create_task(self._write())

    def send(self, message: dict[str, Any]) -> None:
        """Never waits. Bytes in `message` go out as base64."""
        if self.closing.done():
            return
        data = _encode(message)
        self._room -= len(data)
        if self._room < 0:
            self._queue.clear()
            self.close(TOO_SLOW, "The client is not reading fast enough.")
        else:
            self._queue.append(data)
            self._filled.set()

    def close(self, code: int, reason: str) -> None:
        """Decide to close. The first decision stands, and `finish` carries it out."""
        if not self.closing.done():
            self.closing.set_result((code, reason))
            self._filled.set()

    async def run(self, work: Coroutine[Any, Any, Result], *stops: asyncio.Future[Any]) -> Result | None:
        """The result of `work`, or None if the decision to close or one of `stops` came first."""
        running = asyncio.create_task(work)
        causes: list[asyncio.Future[Any]] = [running, self.closing, *stops]
        try:
            await asyncio.wait(causes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            running.cancel()
            await asyncio.wait([running])
        return None if running.cancelled() else running.result()

    async def finish(self) -> None:
        self.close(NORMAL, "")
        code, reason = self.closing.result()
        with contextlib.suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
            async with asyncio.timeout(FAREWELL_SECONDS):
                await self._writer
                await self._socket.close(code, reason.encode()[:REASON_BYTES].decode(errors="ignore"))

    async def _write(self) -> None:
        try:
            while self._queue or not self.closing.done():
                await self._filled.wait()
                self._filled.clear()
                while self._queue:
                    data = self._queue.popleft()
                    self._room += len(data)
                    await self._socket.send({"type": "websocket.send", "text": data.decode()})
        except (WebSocketDisconnect, RuntimeError):  # the latter when the server itself has closed it
            self.close(NORMAL, "")
