"""One end of a link: lists of messages in MessagePack, each after its length, on a Unix socket."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import msgspec

from antiphon.engine.ipc.messages import Cancel, Done, Event, Failed, Message
from antiphon.errors import InvalidInput, Unavailable

Incoming = TypeVar("Incoming")

_HEADER = 4  # bytes
# The usual buffer holds only 2 ms of the audio of 3,000 callers. The system may grant less than this.
_SEND_BUFFER = 4 << 20
_RECEIVE_BUFFER = 1 << 20  # at first
_ENCODING_ERRORS = TypeError, ValueError, OverflowError


class Channel(asyncio.BufferedProtocol, Generic[Incoming]):
    """Writes all that one pass of the event loop has sent as one list, with no timer, or at a `Done`."""

    _transport: asyncio.Transport

    def __init__(self, incoming: Any, opened: Callable[["Channel[Incoming]"], Callable[[Incoming], None]]):
        """`incoming` is the type of what arrives. `opened` returns the function that is given each."""
        self._loop = asyncio.get_running_loop()
        self.closed = self._loop.create_future()
        self._decode, self._opened = msgspec.msgpack.Decoder(list[incoming]).decode, opened
        self._unsent: list[Message] = []
        self._buffer = memoryview(bytearray(_RECEIVE_BUFFER))
        self._filled = 0  # bytes of it that have been received and not yet decoded

    def send(self, message: Message) -> None:
        if not self._unsent:
            self._loop.call_soon(self._write)
        self._unsent.append(message)
        if type(message) is Done:  # a listener waits for it, and a busy loop takes long to come round
            self._write()

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        self._receive = self._opened(self)

    def connection_lost(self, error: Exception | None) -> None:
        if not self.closed.cancelled():
            self.closed.set_result(None)

    def get_buffer(self, sizehint: int) -> memoryview:
        if self._filled == len(self._buffer):  # one list is longer than the buffer
            self._buffer = memoryview(bytearray(self._buffer) + bytes(self._filled))
        return self._buffer[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        buffer, start, filled = self._buffer, 0, self._filled + nbytes
        while (end := start + _HEADER + int.from_bytes(buffer[start : start + _HEADER])) <= filled:
            for message in self._decode(buffer[start + _HEADER : end]):
                self._receive(message)
            start = end
        self._filled = filled - start
        if start:
            buffer[: self._filled] = buffer[start:filled]

    def _write(self) -> None:
        if not (messages := self._unsent):
            return
        self._unsent = []
        try:
            data = msgspec.msgpack.encode(messages)
        except _ENCODING_ERRORS:
            data = msgspec.msgpack.encode([self._encodable(message) for message in messages])
        if not self._transport.is_closing():
            self._transport.writelines([len(data).to_bytes(_HEADER), data])

    def _encodable(self, message: Message) -> Message:
        """The message, or if it cannot be encoded, one that ends its stream. This end is then told too."""
        try:
            msgspec.msgpack.encode(message)
        except _ENCODING_ERRORS:
            from_engine = isinstance(message, Event)
            reason = "holds a value that cannot be encoded, such as text that is not valid Unicode."
            error = (
                Unavailable(f"The output {reason}") if from_engine else InvalidInput(f"The input {reason}")
            )
            cancel, failed = Cancel(message.stream), Failed.of(message.stream, error)
            self._loop.call_soon(self._receive, cast(Incoming, cancel if from_engine else failed))
            return failed if from_engine else cancel
        return message
