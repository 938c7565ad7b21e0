"""Converse: the conversation socket's call, with protobuf in place of JSON."""

import asyncio
import contextlib
from collections import deque
from typing import Any

from antiphon.api.protocols.grpc import translation
from antiphon.api.protocols.grpc.call import ORIGIN, Aborted, Call, first_of
from antiphon.api.protocols.ticket import wire
from antiphon.api.protocols.ticket.ticket_call import TicketCall
from antiphon.control import sessions, tool_calls
from antiphon.control.calls.assembly import Pools
from antiphon.control.errors import NotFound
from antiphon.control.shapes import parse, serialize
from antiphon.errors import AntiphonError, InvalidInput, Overloaded


async def converse(pools: Pools, call: Call) -> None:
    services, caller = call.services, call.caller
    wanted = translation.fields_of(await call.config()) | {"origin": ORIGIN}
    request = parse(sessions.NewSession, wanted, services.limits)
    session = await sessions.plan(services, caller.project, request)
    if any(tool.execution.type == "client" for tool in session.config.tools):
        caller.require("tools:write")
    await call.hold(session.id, session.subject, _Bridge(call, pools, session).run)


class _Bridge:
    """A TicketCall's inlet and outlet."""

    def __init__(self, call: Call, pools: Pools, session: sessions.Session) -> None:
        self._call = call
        self._subject = session.subject
        self._limits = call.services.limits
        self._ticket_call = TicketCall(call.services, pools, session, self)
        self._unsent: deque[Any] = deque()
        self._room = self._limits.output_queue_bytes
        self._filled = asyncio.Event()
        self._sent = asyncio.Event()
        self._failed: asyncio.Future[AntiphonError] = asyncio.get_running_loop().create_future()
        self._tool_call_ids: set[str] = set()

    async def run(self) -> None:
        async with contextlib.AsyncExitStack() as connections:
            talking = self._ticket_call.run(self, connections)
            await first_of(talking, self._write(), self._until_failed())

    async def receive(self) -> dict[str, Any]:
        while request := await self._call.read():
            if request.HasField("audio"):
                return {"type": "websocket.receive", "bytes": request.audio}
            if not request.HasField("tool_result"):
                return {"type": "websocket.receive", "text": translation.text_of(request)}
            if receipt := await self._submit(request.tool_result):
                message = {"type": "tool_result", "receipt": receipt}
                return {"type": "websocket.receive", "text": serialize(message)}
        while self._ticket_call.replying or self._unsent:
            self._sent.clear()
            await self._sent.wait()
        return {"type": "websocket.disconnect"}

    def send(self, message: dict[str, Any]) -> None:
        if message["type"] == "tool":
            self._tool_call_ids.add(message["id"])
        event = translation.event_of(message)
        self._room -= event.ByteSize()
        if self._room >= 0:
            self._unsent.append(event)
            self._filled.set()
        elif not self._failed.done():
            self._failed.set_result(Overloaded("The client is not reading fast enough."))

    def close(self, code: int, reason: str) -> None:
        if not self._failed.done():
            self._failed.set_result(Aborted(reason))

    async def _submit(self, answer: Any) -> str | None:
        """The receipt for a tool's result. The caller holds a project key, so it is its own backend."""
        try:
            if answer.id not in self._tool_call_ids:
                raise InvalidInput("id: this call has sent no such tool call.")
            fields = {"subject": self._subject, "result": translation.read_json(answer, "result_json")}
            result = parse(tool_calls.ToolResult, fields, self._limits)
            submitted = await tool_calls.submit(self._call.services, self._call.caller, answer.id, result)
        except NotFound:
            return None  # it crossed an interruption or the time limit
        except AntiphonError as error:
            self.send(wire.error(self._ticket_call.turn, str(error)))
            return None
        return submitted.receipt

    async def _write(self) -> None:
        while await self._filled.wait():
            self._filled.clear()
            while self._unsent:
                await self._call.write(self._unsent[0])
                self._room += self._unsent.popleft().ByteSize()
                self._sent.set()

    async def _until_failed(self) -> None:
        raise await self._failed
