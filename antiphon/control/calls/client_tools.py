"""An agent's `client` tools, which the manual calls application tools: the client gets them answered."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from antiphon.control.calls import tool_calls
from antiphon.control.services import Services
from antiphon.conversation import commands, events
from antiphon.conversation.call import Call
from antiphon.conversation.tools.interface import ToolRequest
from antiphon.errors import InvalidInput, Unavailable

# A browser is not trusted with results: it carries a proof to its backend, and brings a receipt back.
# A client that holds a project key answers directly.
Delivery: TypeAlias = Literal["proof", "direct"]


class ClientToolCall(events.Event):
    request: ToolRequest
    proof: str  # empty if the client answers directly


@dataclass(frozen=True)
class ClientTools:
    services: Services
    session_id: str
    call: Call
    delivery: Delivery

    async def run(self, request: ToolRequest) -> Any:
        services, seconds = self.services, self.services.limits.tool_call_seconds
        with self.call.client_results.expect(request.id) as result:
            try:
                async with asyncio.timeout(seconds):
                    proof = ""
                    if self.delivery == "proof":
                        fields = (request.id, request.name, request.arguments)
                        proof = await tool_calls.open_call(services, self.session_id, *fields)
                    self.call.emit(ClientToolCall(request.turn, request, proof))
                    return await result
            except TimeoutError:
                raise Unavailable(
                    f"The tool did not answer in {seconds:g} s. It may have taken effect."
                ) from None
            except asyncio.CancelledError:
                if self.delivery == "proof":
                    with contextlib.suppress(Unavailable):  # the proof then expires by itself
                        await tool_calls.cancel(services, request.id)
                raise


async def accept_receipt(services: Services, session_id: str, call: Call, receipt: str) -> None:
    """Give the call the result that a receipt stands for. With nothing pending it is late, and is ignored."""
    if call.client_results.empty.is_set():
        return
    try:
        collected = await tool_calls.collect(services, session_id, receipt)
        if collected is None:
            raise InvalidInput("receipt: it answers no pending tool call of this session.")
    except (InvalidInput, Unavailable) as error:
        call.emit(events.Refused(call.turn_id, str(error)))
    else:
        await call.handle(commands.ToolResult(*collected))
