"""/v1/conversation: the ticket handshake, and every way that the socket closes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from fastapi import APIRouter, FastAPI, WebSocket

from antiphon.api.protocols.channel import GOING_AWAY, NORMAL, REFUSED, UNAVAILABLE, Channel, closing_for
from antiphon.api.protocols.ticket import wire
from antiphon.api.protocols.ticket.ticket_call import TicketCall
from antiphon.api.state import services_of
from antiphon.control import sessions
from antiphon.control.calls.assembly import open_pools
from antiphon.control.errors import Unauthorized
from antiphon.control.services import Services

_ENDINGS = {
    "ended": (NORMAL, "The session was ended."),
    "revoked": (REFUSED, "The session's access was revoked."),
    "unavailable": (UNAVAILABLE, "The server has lost its database."),
    "shutdown": (GOING_AWAY, "The server is shutting down."),
}


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with open_pools(app.state.services.settings) as app.state.pools:
        yield


router = APIRouter(lifespan=_lifespan)


@router.websocket("/v1/conversation")
async def conversation(socket: WebSocket) -> None:
    services = services_of(socket)
    # The session's place is freed first, so a client that sees the close can have it again at once.
    async with contextlib.AsyncExitStack() as connections:
        connections.enter_context(services.speech_queue.busy())  # a drain waits for its ticket too
        await socket.accept()
        channel = Channel(socket, services.limits.output_queue_bytes)
        try:
            await _serve(services, await _authenticate(services, socket), socket, channel, connections)
        except Exception as error:
            _close(channel, "", *closing_for(error))
        finally:
            await channel.finish()


async def _authenticate(services: Services, socket: WebSocket) -> sessions.Session:
    limits = services.limits
    try:
        async with asyncio.timeout(limits.handshake_seconds):
            first = await socket.receive()
    except TimeoutError:
        raise Unauthorized(f"No ticket came within {limits.handshake_seconds:g} s.") from None
    token = wire.read_token(first.get("text"), limits)
    return await sessions.redeem(services, token, socket.headers.get("origin"))


async def _serve(
    services: Services,
    session: sessions.Session,
    socket: WebSocket,
    channel: Channel,
    connections: contextlib.AsyncExitStack,
) -> None:
    async with services.calls.hold(session.id) as ended:
        call = TicketCall(services, socket.app.state.pools, session, channel)
        try:
            await channel.run(call.run(socket, connections), ended)
        except Exception as error:
            _close(channel, call.turn, *closing_for(error))
        if ended.done():
            _close(channel, call.turn, *_ENDINGS[ended.result()])


def _close(channel: Channel, turn: str, code: int, reason: str) -> None:
    if code != NORMAL:
        channel.send(wire.error(turn, reason))
    channel.close(code, reason)
