"""What sets a call from the console's playground apart: mock tools, and traces of what happened."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

from antiphon.api.protocols.ticket import wire
from antiphon.control.sessions import Rehearsal
from antiphon.conversation import Tool, ToolRequest, events
from antiphon.errors import InvalidInput

Send = Callable[[dict[str, Any]], None]


class Rehearser:
    def __init__(self, rehearsal: Rehearsal, send: Send) -> None:
        self._rehearsal = rehearsal
        self._send = send
        self._mocked: set[str] = set()
        self._timed_turn = ""
        self._started_at: dict[str, float] = {}

    def stand_in(self, tool: Tool, *, remote: bool) -> Tool:
        """`remote`: it is a webhook or an MCP tool, which the tester may have asked to run for real."""
        if remote and self._rehearsal.real_webhooks:
            return tool
        self._mocked.add(tool.name)
        return dataclasses.replace(tool, run=self._mock)

    def trace(self, event: events.Event, metrics: events.Metrics) -> None:
        """`metrics` are the turn's so far. They go out with its first audio, since it may be cut off."""
        match event:
            case events.ToolStarted(request=request):
                self._started_at[request.id] = time.monotonic()
                self._send_tool(request)
            case events.ToolFinished(request=request):
                ms = round((time.monotonic() - self._started_at.pop(request.id)) * 1000, 1)
                self._send_tool(request, result=event.result, success=event.success, ms=ms)
            case events.Audio() if event.turn != self._timed_turn:
                self._timed_turn = event.turn
                self._send({"type": "turn_trace", "turn": event.turn, "metrics": wire.metrics_of(metrics)})

    async def _mock(self, request: ToolRequest) -> dict[str, Any]:
        if request.name not in self._rehearsal.mocks:
            raise InvalidInput(f"The playground has no mock result for {request.name}.")
        return self._rehearsal.mocks[request.name]

    def _send_tool(self, request: ToolRequest, **outcome: Any) -> None:
        call = {"id": request.id, "name": request.name, "args": request.arguments}
        mocked = request.name in self._mocked
        self._send({"type": "tool_trace", "turn": request.turn, **call, "mocked": mocked, **outcome})
