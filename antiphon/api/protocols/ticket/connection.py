"""One /v1/conversation socket: its ticket, and its events."""

import asyncio

from antiphon.api.protocols.ticket import messages
from antiphon.api.protocols.websocket import (
    NORMAL,
    TRY_LATER,
    Json,
    SocketConnection,
    close_code,
    close_socket,
    metrics_of,
)
from antiphon.control.calls import sessions
from antiphon.control.calls.client_tools import ClientToolCall, accept_receipt
from antiphon.control.errors import Unauthorized
from antiphon.conversation import commands, events
from antiphon.conversation.call import Call
from antiphon.errors import AntiphonError


class TicketConnection(SocketConnection):
    client_tools = "proof"
    _session: sessions.Session
    _call: Call | None = None

    async def authenticate(self) -> sessions.Session:
        limits = self.services.limits
        try:
            async with asyncio.timeout(limits.handshake_seconds):
                first = await self.socket.receive()
        except TimeoutError:
            raise Unauthorized(f"No ticket came within {limits.handshake_seconds:g} s.") from None
        token = messages.read_token(first.get("text"), limits)
        self._session = await sessions.redeem(self.services, token, self.socket.headers.get("origin"))
        return self._session

    async def read(self, call: Call) -> None:
        self._call, limits = call, self.services.limits
        while (received := await self.socket.receive())["type"] == "websocket.receive":
            if (pcm := received.get("bytes")) is not None:
                await call.handle(messages.checked(commands.Audio(pcm), limits))
            elif isinstance(message := messages.read(received["text"], limits), messages.Receipt):
                await accept_receipt(self.services, self._session.id, call, message.receipt)
            else:
                await call.handle(messages.checked(message, limits))

    def serialize(self, event: events.Event) -> list[Json]:
        def message(kind: str, **fields: object) -> list[Json]:
            return [{"type": kind, "turn": event.turn, **fields}]

        match event:
            case events.Audio():
                return message("audio", pcm=event.data, sampleRate=self.output_format.rate)
            case events.Text():
                return message("text", delta=event.delta)
            case events.Transcript():
                return message("transcript", text=event.text, final=event.final)
            case events.Ready():
                seconds = self._session.config.session.max_seconds
                return message("ready", sessionId=self._session.id, expiresIn=seconds)
            case events.Listening():
                return message("listening")
            case ClientToolCall(request=request):
                return message(
                    "tool", id=request.id, name=request.name, args=request.arguments, proof=event.proof
                )
            case events.Done():
                return message("done", metrics=metrics_of(event.metrics))
            case events.Failed() | events.Refused():
                return message("error", message=event.message)
            case events.CancelConfirmed():
                return message("cancelled")
            case events.Pong():
                return message("pong")
        return super().serialize(event)

    async def close(self, cause: AntiphonError) -> None:
        code, turn = close_code(cause), self._call.turn_id if self._call else ""
        error = {"type": "error", "turn": turn, "message": str(cause)}
        await close_socket(self.socket, None if code in (NORMAL, TRY_LATER) else error, code, str(cause))
