"""One hands-free socket, from its handshake through warm and live to its close."""

import asyncio
import contextlib
import ipaddress

from starlette.websockets import WebSocket

from antiphon.api.protocols.channel import GOING_AWAY, NORMAL, REFUSED, UNAVAILABLE, Channel, closing_for
from antiphon.api.protocols.handsfree import frames
from antiphon.api.protocols.handsfree.frame_call import FrameCall
from antiphon.api.protocols.handsfree.frames import Ending
from antiphon.api.protocols.handsfree.lobby import Lobby
from antiphon.api.state import services_of
from antiphon.control import public_links as doors
from antiphon.control.public_calls import Admission
from antiphon.errors import Overloaded

ENDINGS = {
    "ended": frames.session_end("ended"),
    "revoked": frames.INACTIVE,
    "unavailable": Ending(frames.error("The server has lost its database."), UNAVAILABLE),
    "shutdown": frames.session_end("shutdown", GOING_AWAY),
}


def visitor_address(host: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose from."""
    with contextlib.suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return host


class Visit:
    _channel: Channel

    def __init__(self, socket: WebSocket, kind: doors.Kind, slug: str) -> None:
        self._socket, self._kind, self._slug = socket, kind, slug
        self._services = services_of(socket)
        self._lobby: Lobby = socket.app.state.lobby
        self._admission: Admission = socket.app.state.admission
        self._reader = frames.Reader(socket, self._services.limits)
        self._address = visitor_address(socket.client.host if socket.client else "")
        self._origin = socket.headers.get("origin")

    async def serve(self) -> None:
        if not await self._lobby.allows(self._kind, self._slug, self._origin):
            await self._socket.close(REFUSED)
            return
        await self._socket.accept()
        self._channel = channel = Channel(self._socket, self._services.limits.output_queue_bytes)
        async with contextlib.AsyncExitStack() as connections:
            try:
                if await self._wait_warm() and (ending := await self._call(connections)):
                    ending.end(channel)
            except Overloaded:
                frames.BUSY.end(channel)
            except Exception as error:
                code, reason = closing_for(error)
                Ending(frames.error(reason), code, reason).end(channel)
            finally:
                await channel.finish()

    async def _wait_warm(self) -> bool:
        """Whether the visitor wants to talk."""
        channel = self._channel

        async def talk_start() -> bool:
            async for frame in self._reader:
                if isinstance(frame, frames.TalkStart | frames.Audio):
                    return True
            return False

        door, limits = f"{self._kind}/{self._slug}", self._services.limits
        expiry = asyncio.get_running_loop().call_later(limits.warm_seconds, channel.close, NORMAL, "idle")
        try:
            with self._lobby.seat(self._address, door, lambda: channel.close(frames.EVICTED, "evicted")):
                return bool(await channel.run(talk_start())) and not channel.closing.done()
        finally:
            expiry.cancel()

    async def _call(self, connections: contextlib.AsyncExitStack) -> Ending | None:
        door = await doors.find(self._services, self._kind, self._slug)
        session = await self._admission.admit(door, self._address, self._origin or "")
        if isinstance(session, Ending):
            return session
        async with self._services.calls.hold(session.id) as ended:
            with self._admission.metered(door) as vetoed:
                call = FrameCall(self._socket, door, session, self._channel)
                await self._channel.run(call.run(self._reader, connections), ended, vetoed)
        if vetoed.done():
            return vetoed.result()
        return ENDINGS[ended.result()] if ended.done() else None
