"""A client of the gRPC API."""

import asyncio
import contextlib
import socket

import grpc
import pytest

from antiphon.api.protocols.grpc.messages import pb
from tests.api.support import API_KEY
from tests.conversation.support import PATIENCE

rpc = grpc.services("antiphon/api/rpc/antiphon.proto")
DIRECT = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


@contextlib.contextmanager
def reserved_port():
    """A port that nothing else can be given, and that workers can still share."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Stream:
    def __init__(self, channel, method, key=API_KEY):
        self.call = getattr(rpc.VoiceStub(channel), method)(metadata=[("authorization", f"Bearer {key}")])
        self.seen = []
        self._request = getattr(pb, f"{method}Request")

    @classmethod
    async def open(cls, channel, method, key=API_KEY, **config):
        stream = cls(channel, method, key)
        await stream.send(config=config)
        return stream

    async def send(self, **fields):
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):  # reading tells why it ended
            await self.call.write(self._request(**fields))

    async def record(self, pcm, size=3200):
        for start in range(0, len(pcm), size):
            await self.send(audio=pcm[start : start + size])

    async def read(self):
        return await asyncio.wait_for(self.call.read(), PATIENCE)

    async def next(self, kind):
        """Reads on to a Converse event of this kind. An error on the way fails the test."""
        while True:
            self.seen.append(event := await self.read())
            if event.WhichOneof("kind") == kind:
                return getattr(event, kind)
            assert not event.HasField("error"), event

    async def rest(self):
        """Closes the request stream, and reads to the end."""
        await self.call.done_writing()
        return await self._to_the_end()

    async def refusal(self):
        """The name of the status that the call fails with, and its message."""
        with pytest.raises(grpc.RpcError) as failure:
            await self._to_the_end()
        return f"{failure.value.code().name} {failure.value.details()}"

    async def _to_the_end(self):
        messages = []
        while (message := await self.read()) is not grpc.aio.EOF:
            messages.append(message)
        return messages
