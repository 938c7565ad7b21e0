"""Maps one authenticated /v1/conversation socket, or gRPC Converse call, onto a conversation."""

import asyncio
import contextlib
import math
import time
import uuid
from collections.abc import Mapping
from typing import Any, Protocol

from antiphon.api.protocols.channel import NORMAL
from antiphon.api.protocols.ticket import wire
from antiphon.control.calls.application_tools import ApplicationTools
from antiphon.control.calls.assembly import Assembly, Pools, voicing_of
from antiphon.control.errors import TooLarge
from antiphon.control.services import Services
from antiphon.control.sessions import Session
from antiphon.conversation import Conversation, ToolRequest, events
from antiphon.errors import AntiphonError, Overloaded
from antiphon.models.catalog import choose_voice

# The network can bring two turns closer together than the client sent them.
GAP_TOLERANCE = 0.8


class Inlet(Protocol):
    async def receive(self) -> Mapping[str, Any]:
        """The next ASGI WebSocket message."""


class Outlet(Protocol):
    def send(self, message: dict[str, Any]) -> None: ...
    def close(self, code: int, reason: str) -> None: ...


class TicketCall:
    _conversation: Conversation

    def __init__(self, services: Services, pools: Pools, session: Session, channel: Outlet) -> None:
        self.turn = ""
        self._session = session
        self._channel = channel
        self._limits = services.limits
        self._assembly = Assembly(services, pools, session, channel.send)
        self._tools = ApplicationTools(services, session.id, self._deliver)
        self._context: dict[str, Any] = {}
        self._began_at = self._heard_at = time.monotonic()
        self._turn_began_at = -math.inf
        self._unclaimed_bytes = 0

    @property
    def replying(self) -> bool:
        return self._conversation.replying

    async def run(self, socket: Inlet, connections: contextlib.AsyncExitStack) -> None:
        """Until the client leaves or this is cancelled. Raises an AntiphonError for a breach of protocol."""
        assembly = self._assembly
        tools = assembly.application_tools(self._tools.run) + assembly.webhook_tools()
        self._conversation = assembly.conversation(
            tools + await assembly.mcp_tools(connections), self._forward
        )
        self._send("ready", sessionId=self._session.id, expiresIn=self._session.config.session.max_seconds)
        clock = asyncio.create_task(self._watch_clock())
        try:
            while (received := await socket.receive())["type"] == "websocket.receive":
                self._heard_at = time.monotonic()
                if (pcm := received.get("bytes")) is not None:
                    self._hear(pcm)
                else:
                    await self._handle(wire.read_message(received["text"], self._limits))
        finally:
            clock.cancel()
            self._conversation.interrupt()

    def _hear(self, pcm: bytes) -> None:
        wire.check_frame(pcm, self._limits)
        if self._conversation.recording:
            self._conversation.hear(pcm)
            return
        # Frames that were on their way when a turn ended are harmless. A stream of them is a fault.
        self._unclaimed_bytes += len(pcm)
        if self._unclaimed_bytes > self._limits.input_queue_bytes:
            raise TooLarge(
                f"Over {self._limits.input_queue_bytes:,} bytes of audio came outside a recording."
            )

    async def _handle(self, message: wire.Message) -> None:
        """A well-formed message that cannot be acted on gets an error event, and the socket stays open."""
        try:
            match message:
                case wire.Start():
                    self._start(message)
                case wire.Stop():
                    self._conversation.submit(self._context if message.context is None else message.context)
                case wire.Text():
                    self._begin_turn()
                    self.turn = str(uuid.uuid4())
                    self._conversation.reply_to(self.turn, message.text, message.context or {})
                case wire.Cancel():
                    self._conversation.interrupt()
                    await self._tools.withdrawn()
                    self._send("cancelled")
                case wire.ToolResult():
                    await self._tools.accept(message.receipt)
                case wire.Ping():
                    self._send("pong")
        except AntiphonError as error:
            turn = message.turn if isinstance(message, wire.Start) else self.turn
            self._channel.send(wire.error(turn, str(error)))

    def _start(self, message: wire.Start) -> None:
        self._unclaimed_bytes = 0
        usual = self._session.config.tts.choice
        speed = usual.speed if message.speed is None else message.speed
        try:
            voice = choose_voice([usual.spec.id], voice=message.voice or usual.name, speed=speed)
            self._begin_turn()
        except AntiphonError:
            # The client has moved on, and the audio that follows must not join an earlier recording.
            self._conversation.interrupt()
            raise
        self.turn, self._context = message.turn, message.context or {}
        self._conversation.listen(self.turn, voicing_of(voice))
        if self._conversation.recording:
            self._send("listening")

    def _begin_turn(self) -> None:
        gap = self._limits.turn_gap_seconds
        if self._heard_at - self._turn_began_at < gap * GAP_TOLERANCE:
            raise Overloaded(f"Turns must begin at least {gap * 1000:g} ms apart.")
        self._turn_began_at = self._heard_at

    async def _watch_clock(self) -> None:
        expires_at = self._began_at + self._session.config.session.max_seconds
        while (now := time.monotonic()) < expires_at:
            # Waiting for a reply and listening to it are not idleness.
            busy_until = now if self._conversation.replying else self._conversation.plays_until
            idle_at = max(self._heard_at, busy_until) + self._limits.idle_seconds
            if now >= idle_at:
                self._channel.close(NORMAL, "The session was idle.")
                return
            await asyncio.sleep(min(idle_at, expires_at) - now)
        self._channel.close(NORMAL, "The session expired.")

    def _forward(self, event: events.Event) -> None:
        if message := wire.to_wire(event):
            self._channel.send(message)

    def _deliver(self, request: ToolRequest, proof: str) -> None:
        self._send(
            "tool", turn=request.turn, id=request.id, name=request.name, args=request.arguments, proof=proof
        )

    def _send(self, kind: str, **fields: Any) -> None:
        self._channel.send({"type": kind, "turn": self.turn, **fields})
